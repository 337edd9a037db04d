// A copy of a model's graph that takes samples end to end in one row.
#pragma once

#include "batches/uploads.hpp"
#include "layout.hpp"
#include "proof.hpp"

namespace packing {

class PackedGraph {
 public:
  PackedGraph(const sluice::GraphView& original, const Proof& proof, const sluice_run& run, bool shares_prefixes);

  /// Nodes of the original: the inputs that it reads, the tensors that train, and what the outputs are.
  const std::vector<int64_t>& inputs() const { return inputs_; }
  const std::vector<int64_t>& trained() const { return trained_; }
  const std::vector<int64_t>& results() const { return results_; }

  /// `inputs` and the results are padded, as in the original. `trained` may stand in for the model's own tensors.
  std::vector<sluice::Tensor> run(const std::vector<sluice::Tensor>& inputs, const std::vector<int64_t>& lengths,
                                  const std::vector<sluice::Tensor>& trained, uint32_t flags);

  /// The one that is running, which on its first run comes through the seam like any other graph.
  static PackedGraph* running() { return running_; }
  void fuse_attentions();

 private:
  enum class Input : uint8_t { given, counter, trained };

  void copy_nodes(const sluice::GraphView& original, const Proof& proof);
  Layout lay_out(const std::vector<sluice::Tensor>& inputs, const std::vector<int64_t>& lengths) const;
  sluice::Tensor attend(const sluice_value* arguments, int64_t window);
  void collect(const char* /*name*/, sluice_tensor* tensor) { outputs_.push_back(sluice::Tensor::borrow(tensor)); }

  static inline thread_local PackedGraph* running_ = nullptr;
  const sluice_run& run_;
  batches::Uploads uploads_{run_.device};
  bool shares_prefixes_;
  sluice::Graph graph_;
  std::vector<Input> kinds_;            ///< of the copy's inputs
  std::map<int64_t, int64_t> windows_;  ///< of its attentions
  std::vector<int64_t> inputs_;
  std::vector<int64_t> trained_;
  std::vector<int64_t> results_;
  // Of the run that is under way.
  std::shared_ptr<const Layout> layout_;
  size_t attended_ = 0;
  std::vector<sluice::Tensor> outputs_;
};

}  // namespace packing
