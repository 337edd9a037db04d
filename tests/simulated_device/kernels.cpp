// The simulated device's operators: copies and views of its own, and the CPU's kernels for everything else.
#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/native_batch_norm.h>
#include <ATen/ops/view_native.h>
#include <torch/library.h>

#include "device.hpp"

namespace simulated {
namespace {

using at::IntArrayRef;
using at::Tensor;
using std::optional;

constexpr c10::DispatchKeySet keys(c10::DispatchKey::PrivateUse1);

/// The fallback's own copies stand for a kernel's work on the device, and so are not counted.
thread_local bool in_kernel = false;

Tensor on_host(const Tensor& x) {
  finish_uploads();
  if (!x.defined() || x.is_cpu()) return x;
  note_use(x);
  return at::from_blob(x.data_ptr(), x.sizes(), x.strides(), x.scalar_type());
}
Tensor on_host(const optional<Tensor>& x) { return on_host(x.value_or(Tensor())); }

Tensor on_device(const Tensor& x) {
  if (!x.defined()) return x;
  Tensor copy = at::detail::empty_strided_generic(x.sizes(), x.strides(), &device_memory(), keys, x.scalar_type());
  on_host(copy).copy_(x);
  return copy;
}

Tensor empty(IntArrayRef shape, optional<at::ScalarType> type, optional<at::Layout> /*layout*/,
             optional<at::Device> /*device*/, optional<bool> /*pinned*/, optional<at::MemoryFormat> format) {
  TORCH_CHECK(type != at::kBFloat16 || std::getenv("SIMULATED_OLD_CARD") == nullptr, "this card has no bfloat16");
  return at::detail::empty_generic(shape, &device_memory(), keys, type.value_or(at::kFloat), format);
}

Tensor empty_strided(IntArrayRef shape, IntArrayRef strides, optional<at::ScalarType> type,
                     optional<at::Layout> /*layout*/, optional<at::Device> /*device*/, optional<bool> /*pinned*/) {
  return at::detail::empty_strided_generic(shape, strides, &device_memory(), keys, type.value_or(at::kFloat));
}

Tensor scalar_tensor(const at::Scalar& value, optional<at::ScalarType> type, optional<at::Layout> /*layout*/,
                     optional<at::Device> /*device*/, optional<bool> /*pinned*/) {
  ++counters.constants;
  return on_device(at::empty({}, type.value_or(at::kFloat)).fill_(value));
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): the operator's signature
const Tensor& resize(const Tensor& x, IntArrayRef shape, optional<at::MemoryFormat> format) {
  if (x.sizes() == shape) return x;
  const Tensor fresh = empty(shape, x.scalar_type(), {}, {}, {}, format);
  x.unsafeGetTensorImpl()->set_storage_keep_dtype(fresh.storage());
  x.unsafeGetTensorImpl()->set_sizes_and_strides(shape, fresh.strides(), 0);
  return x;
}
// NOLINTEND(bugprone-return-const-ref-from-parameter)

Tensor copy(const Tensor& from, const Tensor& to, bool non_blocking) {
  const bool crosses = !in_kernel && from.is_cpu() != to.is_cpu();
  const bool is_plain = from.scalar_type() == to.scalar_type() && from.sizes() == to.sizes() && from.is_contiguous() &&
                        to.is_contiguous();
  if (crosses && from.is_cpu()) counters.uploaded_bytes += static_cast<int64_t>(from.nbytes());
  if (crosses && non_blocking && is_plain && is_pinned((from.is_cpu() ? from : to).data_ptr())) {
    if (!from.is_cpu()) finish_uploads();
    from.is_cpu() ? queue_upload(from, to) : queue_download(from, to);
    return to;
  }
  if (crosses) from.is_cpu() ? void(++counters.blocking_uploads) : wait_for_stream();
  on_host(to).copy_(on_host(from));
  return to;
}

Tensor copy_and_resize(const Tensor& from, const Tensor& to) { return copy(from, resize(to, from.sizes(), {}), false); }

at::Scalar item(const Tensor& x) {
  wait_for_stream();
  return on_host(x).item();
}

Tensor convolution(const Tensor& x, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
                   IntArrayRef padding, IntArrayRef dilation, bool transposed, IntArrayRef extra, int64_t groups) {
  return on_device(at::convolution(on_host(x), on_host(weight), on_host(bias), stride, padding, dilation, transposed,
                                   extra, groups));
}

using Three = std::tuple<Tensor, Tensor, Tensor>;
Three all_on_device(const Three& all) {
  return std::apply([](const auto&... x) { return Three(on_device(x)...); }, all);
}

Three convolution_backward(const Tensor& gradient, const Tensor& x, const Tensor& weight, IntArrayRef stride,
                           IntArrayRef padding, IntArrayRef dilation, bool transposed, IntArrayRef extra,
                           int64_t groups, std::array<bool, 3> wanted) {
  return all_on_device(at::convolution_backward(on_host(gradient), on_host(x), on_host(weight), {gradient.size(1)},
                                                stride, padding, dilation, transposed, extra, groups, wanted));
}

/// Its schema does not say that it writes the running statistics, so the fallback would lose them.
Three batch_norm(const Tensor& x, const optional<Tensor>& weight, const optional<Tensor>& bias,
                 const optional<Tensor>& mean, const optional<Tensor>& variance, bool training, double momentum,
                 double eps) {
  return all_on_device(at::native_batch_norm(on_host(x), on_host(weight), on_host(bias), on_host(mean),
                                             on_host(variance), training, momentum, eps));
}

void fall_back(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  // Some of the operators that a GPU cannot compute in a fixed order.
  for (const char* name :
       {"adaptive_avg_pool2d_backward", "upsample_bilinear2d_backward", "upsample_bicubic2d_backward"}) {
    if (op.schema().name().ends_with(name)) at::globalContext().alertNotDeterministic(name);
  }
  const char* faulty = std::getenv("SIMULATED_FAULT");
  TORCH_CHECK(faulty == nullptr || op.schema().name() != faulty, "an illegal memory access was encountered");
  ++counters.launches;
  const bool before = std::exchange(in_kernel, true);
  at::native::cpu_fallback(op, stack, true);
  in_kernel = before;
}

}  // namespace

// For tests that load the device into Python.
TORCH_LIBRARY(simulated, library) {
  library.def("syncs", [] { return counters.syncs.load(); });
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  // A GPU takes whole lists in one launch. Unless they are named here, ATen goes through them one tensor at a time.
  for (const char* name : {"_foreach_norm.Scalar", "_foreach_mul_.Tensor", "_foreach_mul_.Scalar"})
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<fall_back>());
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("scalar_tensor", scalar_tensor);
  library.impl("resize_", resize);
  library.impl("_copy_from", copy);
  library.impl("_copy_from_and_resize", copy_and_resize);
  library.impl("_local_scalar_dense", item);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("view", at::native::view);
  library.impl("_reshape_alias", at::native::_reshape_alias);
  library.impl("convolution_overrideable", convolution);
  library.impl("convolution_backward_overrideable", convolution_backward);
  library.impl("native_batch_norm", batch_norm);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<fall_back>());
}

}  // namespace simulated
