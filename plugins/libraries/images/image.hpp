// From an image file to a sample's input.
#pragma once

#include <mutex>
#include <sluice/data.hpp>
#include <unordered_map>

#include "decode.hpp"

namespace images {

inline constexpr sluice::Option size_option{
    "size", SLUICE_VALUE_INTS, "null", "[height, width] to resize to; by default images stay as they are", 1, 8192};

/// [height, width], or one number for a square. Zero if the option is unset.
Size read_size(const sluice::Context& context, const char* name = "size");

/// Bilinear with antialiasing, as Pillow does it. `planes` is [channels, height, width].
sluice::Tensor resized(const sluice::Tensor& planes, Size size);

/// Which of `from_count` pixels lies under the middle of pixel `at` of `count`.
inline int64_t nearest(int64_t at, int64_t count, int64_t from_count) {
  return ((2 * at) + 1) * from_count / (2 * count);
}

/// Takes the nearest pixel, as Pillow does. A mask too small to be hit keeps one pixel, so its instance is not lost.
void resize_mask(const uint8_t* from, Size from_size, uint8_t* into, Size size);

/// Reads image files, and keeps the decoded bytes of as many as fit its cache.
class Reader {
 public:
  static std::vector<sluice::Option> options(std::vector<sluice::Option> own);
  explicit Reader(const sluice::Context& context);

  /// Sets the sample's input to the upright image. If `expected` is given, the image must have that size, upright or
  /// else as it is stored. Returns the size before resizing.
  Size read(const std::string& path, sluice_sample& sample, Size expected = {}) const;

 private:
  struct Cached {
    sluice::Tensor planes;
    Size original;
  };
  Cached load(const std::string& path, Size expected) const;

  Size size_;
  bool grey_;
  bool reduce_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<int64_t, Cached> cache_;
  mutable int64_t cache_room_;
};

}  // namespace images
