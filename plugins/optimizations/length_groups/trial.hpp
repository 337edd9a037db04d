// A trial pass runs without dropout, so that two of them can be compared, and notes what would tell groups apart.
#pragma once

#include <map>
#include <sluice/extent.hpp>
#include <sluice/functions.hpp>
#include <sluice/graph.hpp>
#include <sluice/listener.hpp>

namespace grouping {

class Trial {
 public:
  /// Lasts as long as this object does, on this thread. Weights that start at zero, as an adapter's do, hide what their
  /// branch reads, and still get a gradient from it. With `fills_zeros`, other values stand in for them.
  Trial(const sluice_run& run, bool fills_zeros) : run_(run) {
    if (fills_zeros) make_fillings();
    current_ = this;
  }
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() { current_ = nullptr; }

  /// The kernel for every operator.
  static void call(const sluice::KernelCall& call) {
    Trial* trial = std::exchange(current_, nullptr);  // the calls that kernels make are not the model's
    const sluice_status status = sluice::guard([&] { trial != nullptr ? trial->try_out(call) : call.fall_back(); });
    if (trial != nullptr) current_ = trial;
    sluice::check(status);
  }

  bool has_batch_statistics = false;
  bool changes_state = false;

 private:
  void make_fillings() {
    using namespace sluice;
    for (const sluice_parameter* parameter : parameters(run_)) {
      const Tensor x = Tensor::borrow(parameter->tensor);
      if (parameter->role != SLUICE_TRAINABLE || to_vector<double>(sluice::call<"aten::any">(x))[0] != 0) continue;
      const Tensor wave = sluice::call<"aten::cos">(sluice::call<"aten::arange">(x.numel())) * 0.1;
      fillings_[x.get()] = to(to(reshape(wave, x.shape()), x.dtype()), x.device());
    }
  }

  bool is_models_own(const sluice::Tensor& x) const {
    return std::ranges::any_of(sluice::parameters(run_), [&](const sluice_parameter* parameter) {
      return extent_of(sluice::Tensor::borrow(parameter->tensor)).overlaps(extent_of(x));
    });
  }

  void try_out(const sluice::KernelCall& call) {
    const std::string_view family = sluice::family_of(call.op.name);
    std::vector arguments(call.arguments, call.arguments + call.op.argument_count);
    const auto switch_off = [&](size_t place) {
      if (place < arguments.size() && arguments[place].type == SLUICE_VALUE_FLOAT) arguments[place].as.real = 0;
    };
    if (family.ends_with("dropout")) switch_off(1);
    if (family == "scaled_dot_product_attention") switch_off(4);
    if (family == "lstm" || family == "gru" || family.starts_with("rnn_")) switch_off(5);
    if (family == "batch_norm" && arguments[5].as.integer != 0) has_batch_statistics = true;
    sluice::Tensor stand_in;
    if ((call.op.written & 1U) != 0 && call.tensor(0) && is_models_own(call.tensor(0))) {
      changes_state = true;
      arguments[0] = to_value(stand_in = clone(call.tensor(0)));
    }
    for (sluice_value& argument : arguments) {
      if (argument.type == SLUICE_VALUE_TENSOR && fillings_.contains(argument.as.tensor))
        argument.as.tensor = fillings_[argument.as.tensor].get();
    }
    call.fall_back(arguments.data());
  }

  static inline thread_local Trial* current_ = nullptr;
  const sluice_run& run_;
  std::map<sluice_tensor*, sluice::Tensor> fillings_;
};

}  // namespace grouping
