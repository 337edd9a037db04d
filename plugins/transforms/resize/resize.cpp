#include <sluice/functions.hpp>

#include "images/planes.hpp"
#include "images/resizing.hpp"

namespace {

using namespace sluice;

class Resize : public Transform {
 public:
  explicit Resize(const Context& context)
      : size_(images::read_size(context)), shorter_(context.has("shorter") ? context.integer("shorter") : 0) {
    if (context.has("size") == context.has("shorter")) throw BadInput(R"(give it either "size" or "shorter")");
  }

  void apply(sluice_sample& sample, Random& /*random*/, bool /*training*/) const {
    const images::Size from = images::size_of_image(sample);
    const int64_t side = std::min(from.height, from.width);
    const images::Size size =
        shorter_ == 0 ? size_ : images::Size{from.height * shorter_ / side, from.width * shorter_ / side};
    if (size == from) return;
    if (size.height * size.width > images::max_pixels)
      throw BadInput("it would grow past the limit of ", images::max_pixels, " pixels");
    if (images::has_pixel_target(sample)) {
      images::remap(sample, sample.target, nearest(from.height, size.height), nearest(from.width, size.width));
    }
    if (const sluice_array masks = sample.masks; masks.dtype != 0) {
      auto* out = allocate<uint8_t>(sample, sample.masks, {masks.shape[0], size.height, size.width});
      for (int64_t i = 0; i < masks.shape[0]; ++i) {
        images::resize_mask(static_cast<const uint8_t*>(masks.data) + (i * from.height * from.width), from,
                            out + (i * size.height * size.width), size);
      }
    }
    sluice_array& input = sample.input;
    Tensor planes =
        Tensor::copy_of(input.data, {input.rank == 3 ? input.shape[0] : 1, from.height, from.width}, input.dtype);
    planes = contiguous(images::resized(input.dtype == SLUICE_UINT8 ? planes : to(planes, SLUICE_FLOAT32), size));
    void* copied =
        std::memcpy(allocate<char>(sample, static_cast<int64_t>(planes.bytes())), planes.data(), planes.bytes());
    const Shape shape = planes.shape();
    input = make_array(copied, planes.dtype(), std::span(shape).last(input.rank));
  }

 private:
  static std::vector<int64_t> nearest(int64_t from, int64_t count) {
    std::vector<int64_t> all(count);
    for (int64_t i = 0; i < count; ++i) all[i] = images::nearest(i, count, from);
    return all;
  }

  images::Size size_;
  int64_t shorter_;
};

}  // namespace

SLUICE_PLUGIN(Resize, .name = "resize", .help = "Resizes the image smoothly, and its masks to the nearest pixel",
              .options = {{"size", SLUICE_VALUE_INTS, "null", "[height, width]", 1, 8192},
                          {"shorter", SLUICE_VALUE_INT, "null",
                           "The length of the shorter side, keeping the proportions; follow it with crop", 1, 8192}})
