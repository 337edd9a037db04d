// The size of a picture, and its limit.
#pragma once

#include <sluice/plugin.hpp>

namespace images {

struct Size {
  int64_t height = 0;
  int64_t width = 0;

  bool operator==(const Size&) const = default;
  Size turned() const { return {width, height}; }
  int64_t pixels() const { return height * width; }
  /// As in "640x480", for messages.
  std::string string() const { return sluice::text(width, 'x', height); }
};

inline constexpr int64_t max_pixels = int64_t{1} << 27U;

/// The option "size": [height, width], or one number for a square. Zero if it is unset.
inline Size read_size(const sluice::Context& context) {
  const std::vector<int64_t> size = context.integers("size");
  if (context.has("size") && (size.empty() || size.size() > 2))
    throw sluice::BadInput("\"size\" must be [height, width], not ", size);
  return size.empty() ? Size{} : Size{size.front(), size.back()};
}

}  // namespace images
