// Matches the inputs that a module was exported with to those that the data has.
#pragma once

#include "graph.hpp"

namespace exported {

sluice::Shape without_ones(sluice::Shape shape);

class Inputs {
 public:
  /// Refuses data that the module could not take. `described` is model.json's "inputs".
  Inputs(const Json& described, const sluice_run& run);

  /// For each of the module's inputs.
  std::vector<bool> is_targets() const;
  /// The batch's tensors, in the module's order and as its types and shapes.
  std::vector<sluice::Tensor> of(const sluice::Pass& pass) const;

 private:
  struct Input {
    std::string name;  ///< empty in format 1
    sluice_dtype dtype;
    sluice::Shape shape;  ///< of one sample
    /// The range of its first dimension, if that may differ from the example's.
    std::optional<std::pair<int64_t, int64_t>> lengths;
    /// The number of the data's input; none for the targets.
    std::optional<int64_t> source;
    bool varies = false;
    bool is_boxes = false;

    void fit(const sluice_array& data);
    /// With as many rows as the module was exported with.
    sluice::Tensor padded_boxes(const sluice::Pass& pass) const;
    void check_length(int64_t length) const;
    sluice::Tensor convert(const sluice::Tensor& batch) const;
  };

  std::vector<Input> inputs_;
  sluice::Device device_;
};

}  // namespace exported
