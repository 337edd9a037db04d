// An optimization that puts a kernel of its own, forward and backward, in front of one of ATen's.
#include <sluice/sluice.hpp>

using namespace sluice;

struct Example : Kernels {
  explicit Example(const Context& context) {
    if (!needs_cpu(context)) substitute(context, "aten::relu", rectify);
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

  static void rectify(const KernelCall& call) {
    const Tensor x = call.tensor(0);
    if (x.dtype() != SLUICE_FLOAT32 || !x.is_contiguous() || x.numel() > 4096) {
      call.fall_back();
      return;
    }
    Tensor y = where_positive(x, x);
    attach_backward(std::array{x}, y, [x](const Tensor& gradient, const uint8_t* /*wanted*/) {
      return std::array{where_positive(x, contiguous(gradient))};
    });
    call.results[0] = result_of(std::move(y));
  }
};

SLUICE_PLUGIN(Example, .name = "example", .help = "ReLU for small tensors", .accuracy = SLUICE_IDENTICAL)
