#include "resizing.hpp"

#include <sluice/operator.hpp>

namespace images {

using namespace sluice;

Tensor resized(const Tensor& planes, Size size) {
  if (Size{planes.size(1), planes.size(2)} == size) return planes;
  // With these strides ATen sees interleaved pixels as channels-last, which has its fast path.
  Shape strides = planes.strides();
  strides.insert(strides.begin(), planes.numel());
  const Tensor batch =
      call<"aten::as_strided">(planes, Shape{1, planes.size(0), planes.size(1), planes.size(2)}, strides);
  return call<"aten::select.int">(call<"aten::_upsample_bilinear2d_aa">(batch, Shape{size.height, size.width}, false),
                                  0, 0);
}

void resize_mask(const uint8_t* from, Size from_size, uint8_t* into, Size size) {
  std::vector<int64_t> columns(size.width);
  for (int64_t x = 0; x < size.width; ++x) columns[x] = nearest(x, size.width, from_size.width);
  uint8_t* out = into;
  for (int64_t y = 0; y < size.height; ++y) {
    const uint8_t* row = from + (nearest(y, size.height, from_size.height) * from_size.width);
    for (const int64_t column : columns) *out++ = row[column];
  }
  if (std::memchr(into, 1, out - into) != nullptr) return;
  if (const void* first = std::memchr(from, 1, from_size.height * from_size.width)) {
    const int64_t at = static_cast<const uint8_t*>(first) - from;
    into[(nearest(at / from_size.width, from_size.height, size.height) * size.width) +
         nearest(at % from_size.width, from_size.width, size.width)] = 1;
  }
}

}  // namespace images
