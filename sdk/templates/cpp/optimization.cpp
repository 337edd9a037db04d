// An optimization that puts a kernel of its own, forward and backward, in front of one of ATen's.
#include <sluice/sluice.hpp>

using namespace sluice;

struct Example : Kernels {
  // What they count goes into the run's summary.json.
  Counter taken;
  Counter unsuitable;

  explicit Example(const Context& context)
      : taken(Counter::of_taken(context)), unsuitable(Counter::of_passed_on(context, "not small, dense float32")) {
    if (!needs_cpu(context)) substitute(context, "aten::relu", [this](const KernelCall& call) { rectify(call); });
  }

  // A copy of `values` that is zero wherever `x` is not positive.
  static Tensor where_positive(const Tensor& x, const Tensor& values) {
    Tensor result = Tensor::empty(x.shape());
    const float* gate = x.data<float>();
    const float* from = values.data<float>();
    for (float& value : std::span(result.data<float>(), x.numel())) {
      value = *gate++ <= 0 ? 0 : *from;
      ++from;
    }
    return result;
  }

  void rectify(const KernelCall& call) const {
    const Tensor x = call.tensor(0);
    if (x.dtype() != SLUICE_FLOAT32 || !x.is_contiguous() || x.numel() > 4096) {
      unsuitable.add();
      call.fall_back();
      return;
    }
    taken.add();
    Tensor y = where_positive(x, x);
    attach_backward(std::array{x}, y, [x](const Tensor& gradient, const uint8_t* /*wanted*/) {
      return std::array{where_positive(x, contiguous(gradient))};
    });
    call.results[0] = result_of(std::move(y));
  }
};

SLUICE_PLUGIN(Example, .name = "example", .help = "ReLU for small tensors", .accuracy = SLUICE_IDENTICAL)
