// A static model's forward pass, recorded once and then replayed with its batch norms fused.
#pragma once

#include <list>
#include <map>
#include <set>
#include <sluice/optimization.hpp>

#include "kernel.hpp"

namespace fusion {

class Recording {
 public:
  /// `declared` are the model's own tensors, the only ones from outside that a replayable pass may write to.
  Recording(const sluice_batch& batch, std::set<sluice_tensor*> declared, BatchNormKernel& kernel);

  /// Runs the call and notes it.
  void add(const sluice::KernelCall& call);
  void add_output(const char* name, sluice_tensor* tensor);
  /// Ends the recording, and undoes its writes to tensors from outside. False if there is nothing to gain from
  /// replaying it, or it would not be safe.
  bool finish();

  void replay(const sluice_pass& pass) const;

 private:
  /// Tensors are numbered as they appear. An operator that writes in place gives its tensor a new number.
  using Id = size_t;
  static constexpr Id no_tensor = SIZE_MAX;

  struct Step {
    const sluice_operator_info* op;
    sluice_kernel kernel;
    bool grad_mode;
    std::vector<sluice_value> arguments;
    std::vector<Id> reads;  ///< every tensor among the arguments, lists included, in order
    std::vector<Id> results;
    bool can_lead = false;        ///< a batch norm that the fused kernel takes
    bool has_one_layout = false;  ///< its images and its result are all row-major, or all channels-last
    bool absorbed = false;
    std::optional<Tail> tail;
    std::vector<Id> last_reads;
  };

  Id id_of(sluice_tensor* tensor);
  Id define(sluice_tensor* tensor);
  sluice_value own_copy(sluice_value argument);
  /// Call it before writing to `target`, which may be a view of a tensor from outside.
  void prepare_write(const sluice::Tensor& target);
  bool has_one_layout(const Step& step) const;
  /// Whether `step` may move down past `between`: that must not change what it reads, nor read what it changes.
  bool can_pass(const Step& step, const Step& between) const;
  /// The one step that reads the result of `step`, if nothing else needs that result; else null.
  Step* only_reader(const Step& step);
  bool absorb_sum(const Step& last, const Step& next, Step& fused) const;
  void fuse(Step& lead);
  void run(const Step& step, std::vector<sluice::Tensor>& values) const;

  std::set<sluice_tensor*> declared_;
  BatchNormKernel* kernel_;
  bool is_safe_ = true;
  std::vector<Step> steps_;
  std::vector<std::pair<std::string, Id>> outputs_;
  /// By id. While recording, every tensor, so that no handle is reused; afterwards only those from outside.
  std::vector<sluice::Tensor> tensors_;
  std::set<Id> from_outside_;
  std::map<Id, sluice::Tensor> values_before_writing_;
  std::map<sluice_tensor*, Id> ids_;
  std::list<std::vector<int64_t>> integer_lists_;
  std::list<std::vector<double>> real_lists_;
  std::list<std::string> strings_;
};

}  // namespace fusion
