// Writing a model: declare parameters in the constructor, compute in `void forward(const Pass&)`.
#pragma once

#include "batch.hpp"
#include "plugin.hpp"

namespace sluice {

/// Registers a parameter or buffer and returns it on the run's device.
inline Tensor declare(const Context& context, const std::string& name, const Tensor& initial,
                      int32_t role = SLUICE_TRAINABLE) {
  const sluice_model_builder& builder = *context.raw().model;
  sluice_tensor* declared = nullptr;
  check(builder.declare(builder.self, name.c_str(), role, initial.get(), &declared));
  return Tensor::borrow(declared);
}

/// The shape of one sample's input.
inline Shape input_shape(const sluice_run& run) {
  return {run.data->input.shape, run.data->input.shape + run.data->input.rank};
}

class Pass {
 public:
  explicit Pass(const sluice_pass& raw) : raw_(&raw) {}
  bool training() const { return (raw_->flags & SLUICE_PASS_TRAINING) != 0; }
  Tensor inputs() const { return slot(*raw_->batch, SLUICE_INPUTS); }
  /// Empty when predicting without labels.
  Tensor targets() const { return slot(*raw_->batch, SLUICE_TARGETS); }
  void output(const char* name, const Tensor& tensor) const { check(raw_->output(raw_->self, name, tensor.get())); }
  /// Shows `activation` to any signal that is listening, and returns it.
  Tensor layer(const std::string& name, Tensor activation) const {
    if (raw_->layer != nullptr) check(raw_->layer(raw_->self, name.c_str(), activation.get()));
    return activation;
  }

 private:
  const sluice_pass* raw_;
};

struct Model {
  static constexpr int32_t kind = SLUICE_KIND_MODEL;
  using Table = sluice_model;

  const char* loss_name = "custom";
  /// See SLUICE_MODEL_STATIC.
  bool is_static = false;

  template <class Plugin>
  static Table make_table(const Model& model) {
    const auto forward = [](void* self, const sluice_pass* pass) {
      return guard([&] { static_cast<Plugin*>(self)->forward(Pass(*pass)); });
    };
    return sized<Table>(model.is_static ? uint32_t{SLUICE_MODEL_STATIC} : 0U, model.loss_name, +forward);
  }
};

}  // namespace sluice
