// Whether annotations were drawn on a photo as it is shown, or as it is stored. Their files do not say, and tools
// differ.
#pragma once

#include <functional>

#include "decode.hpp"
#include "notice.hpp"

namespace images {

inline constexpr sluice::Option orientation_option{
    "orientation",
    SLUICE_VALUE_STRING,
    R"("auto")",
    "Whether annotations are for a photo turned upright by its EXIF data, or as it is stored; auto goes by their sizes",
    0,
    0,
    "auto|upright|stored"};

/// With a margin, since hands and tools overshoot an edge.
inline bool is_about_within(double coordinate, int64_t side) {
  const double margin = 2 + (0.05 * static_cast<double>(side));
  return coordinate >= -margin && coordinate <= static_cast<double>(side) + margin;
}

class Framing {
 public:
  /// Whether all of a photo's annotations lie within that size. Empty if it has none.
  using Fits = std::function<bool(Size)>;

  explicit Framing(const sluice::Context& context);

  /// Sets the orientation in which `decoded` suits its annotations. Refuses an image of another size than is stated.
  void settle(Decoded& decoded, const std::string& file, Size stated, const Fits& fits) const;

 private:
  bool looks_upright(const Decoded& decoded, const std::string& file, Size stated, const Fits& fits) const;

  std::string choice_;
  bool has_first_rules_;
  Notice unsure_;
};

}  // namespace images
