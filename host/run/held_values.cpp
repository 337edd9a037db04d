#include "run/held_values.hpp"

#include <sluice/functions.hpp>

namespace sluice {

void HeldValues::add(std::string_view name, const Tensor& values) {
  const Tensor dense = contiguous(values);
  const sluice_tensor_info info = dense.info();
  const std::span row_shape(info.shape + 1, info.rank - 1);
  auto named = std::ranges::find(named_, name, &Named::name);
  if (named == named_.end())
    named = named_.insert(named,
                          Named{Column{{std::string(name), info.dtype, {row_shape.begin(), row_shape.end()}}, {}}, {}});
  if (named->dtype != info.dtype || !std::ranges::equal(named->row_shape, row_shape)) {
    throw Error('"', name, "\" was held as ", dtype_name(named->dtype), named->row_shape, " per sample, and now as ",
                dtype_name(info.dtype), row_shape);
  }
  bytes_ += info.shape[0] * named->row_bytes();
  if (info.device.type == SLUICE_CPU) {
    named->append(info.data, info.shape[0]);
    return;
  }
  named->parts.push_back(info.requires_grad != 0 ? detach(dense) : dense);
  is_on_device_ = true;
  ++parts_;
}

Outputs HeldValues::take(int64_t rows) {
  Outputs joined;
  for (Named& named : named_) {
    Shape shape = named.row_shape;
    shape.insert(shape.begin(), named.bytes.empty() ? 0 : named.rows());
    const std::vector<Tensor> parts = std::exchange(named.parts, {});
    const Tensor all = parts.empty() ? Tensor::copy_of(named.bytes.data(), shape, named.dtype) : cat(parts);
    named.bytes.clear();
    if (all.size(0) != rows) throw Error('"', named.name, "\" must be held once for every batch that has any held");
    joined.set(named.name.c_str(), all.get());
  }
  bytes_ = 0;
  parts_ = 0;
  return joined;
}

}  // namespace sluice
