#include "image.hpp"

#include <sluice/functions.hpp>
#include <sluice/text_file.hpp>

namespace images {

using namespace sluice;

namespace {

constexpr size_t max_file_bytes = size_t{1} << 30U;

/// `pixels` is [height, width, channels].
Tensor upright(Tensor pixels, int orientation) {
  constexpr std::array flips_rows{false, false, false, true, true, false, false, true, true};
  constexpr std::array flips_columns{false, false, true, true, false, false, true, true, false};
  if (orientation >= 5) pixels = call<"aten::transpose.int">(pixels, 0, 1);
  if (flips_rows.at(orientation)) pixels = call<"aten::flip">(pixels, Shape{0});
  if (flips_columns.at(orientation)) pixels = call<"aten::flip">(pixels, Shape{1});
  return contiguous(pixels);
}

Tensor to_grey(const Tensor& pixels) {
  Tensor grey = Tensor::empty({pixels.size(0), pixels.size(1), 1}, SLUICE_UINT8);
  const auto* rgb = pixels.data<uint8_t>();
  for (uint8_t& level : std::span(grey.data<uint8_t>(), grey.numel())) {
    level =
        static_cast<uint8_t>(((rgb[0] * 19595U) + (rgb[1] * 38470U) + (rgb[2] * 7471U) + 32768U) >> 16U);  // ITU-R 601
    rgb += 3;
  }
  return grey;
}

}  // namespace

Size read_size(const Context& context, const char* name) {
  const std::vector<int64_t> size = context.integers(name);
  if (context.has(name) && (size.empty() || size.size() > 2))
    throw BadInput('"', name, "\" must be [height, width], not ", size);
  return size.empty() ? Size{} : Size{size.front(), size.back()};
}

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

std::vector<Option> Reader::options(std::vector<Option> own) {
  own.insert(own.end(), {size_option,
                         {"grey", SLUICE_VALUE_BOOL, "false", "One channel instead of red, green and blue"},
                         {"reduce", SLUICE_VALUE_BOOL, "true",
                          "Decode a large JPEG at a fraction of its size before resizing, which is much faster"},
                         {"cache_mb", SLUICE_VALUE_INT, "0", "Memory in which to keep decoded images", 0, 1e7}});
  return own;
}

Reader::Reader(const Context& context)
    : size_(read_size(context)),
      grey_(context.flag("grey")),
      reduce_(context.flag("reduce")),
      cache_room_(context.integer("cache_mb") << 20) {}

Reader::Cached Reader::load(const std::string& path, Size expected) const {
  const std::string file = read_file(path, max_file_bytes);
  return within(path, [&]() -> Cached {
    Decoded image = decode(file, reduce_ ? size_ : Size{});
    const auto original = [&] { return image.is_sideways() ? image.stored.turned() : image.stored; };
    if (expected != Size{} && expected != original() && expected == image.stored) image.orientation = 1;
    if (expected != Size{} && expected != original()) {
      throw BadInput("it is ", original().width, 'x', original().height, " pixels, but its annotations are for ",
                     expected.width, 'x', expected.height);
    }
    const Tensor pixels = upright(grey_ ? to_grey(image.pixels) : image.pixels, image.orientation);
    const Tensor planes = call<"aten::permute">(pixels, Shape{2, 0, 1});
    return {contiguous(size_ == Size{} ? planes : resized(planes, size_)), original()};
  });
}

Size Reader::read(const std::string& path, sluice_sample& sample, Size expected) const {
  std::unique_lock lock(mutex_);
  Cached image = cache_.contains(sample.index) ? cache_[sample.index] : Cached{};
  if (!image.planes) {
    lock.unlock();
    image = load(path, expected);
    lock.lock();
    // Every image is wanted once an epoch, so keeping the first that fit is as good as any other choice.
    if (image.planes.numel() <= cache_room_ && cache_.emplace(sample.index, image).second)
      cache_room_ -= image.planes.numel();
  }
  lock.unlock();
  const Shape shape = image.planes.shape();
  std::memcpy(allocate<uint8_t>(sample, sample.input, {shape[0], shape[1], shape[2]}), image.planes.data(),
              image.planes.bytes());
  return image.original;
}

}  // namespace images
