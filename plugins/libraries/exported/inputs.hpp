// Matches the inputs that a module was exported with to those that the data has.
#pragma once

#include "graph.hpp"
#include "padding.hpp"

namespace exported {

sluice::Shape without_ones(sluice::Shape shape);

class Inputs {
 public:
  /// Refuses data that the module could not take. `described` is model.json's "inputs".
  Inputs(const Json& described, const sluice_run& run);

  /// For each of the module's inputs.
  std::vector<bool> is_targets() const;
  std::vector<InputType> types() const;
  /// The batch's tensors, in the module's order and with its types, shapes and padding.
  std::vector<sluice::Tensor> of(const sluice::Pass& pass) const;
  /// An embedding for each token, with each where the batch's first input has it.
  sluice::Tensor as_in_batch(const sluice::Tensor& embedding, const sluice::Pass& pass) const;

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
    bool is_made_mask = false;  ///< the data lacks it, so it is 1 for each token of `source`
    Padding padding;            ///< if it varies

    void fit(const sluice_array& data);
    /// With as many rows as the module was exported with.
    sluice::Tensor padded_boxes(const sluice::Pass& pass) const;
    void check_length(int64_t length) const;
    sluice::Tensor convert(const sluice::Tensor& batch) const;
  };

  std::vector<Input> inputs_;
  sluice::Device device_;
  const sluice_data_view& data_;
  mutable batches::Uploads uploads_{device_};
};

}  // namespace exported
