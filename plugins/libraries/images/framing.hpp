// Whether annotations were drawn on a photo as it is shown, or as it is stored. Their files do not say, and tools
// differ.
#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "decode.hpp"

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
  struct Photo {
    std::string file;
    Size stated;  ///< zero if the annotations do not say
    /// Whether all of its annotations lie within that size. Empty if it has none.
    std::function<bool(Size)> fits;
  };
  using Photos = std::function<Photo(int64_t index)>;

  explicit Framing(const sluice::Context& context);

  /// Sets the orientation in which the photo at `index` of `count` suits its annotations. Where neither it nor the
  /// others show that, it returns the question for the user; else "". Refuses an image of another size than is stated.
  std::string settle(Decoded& decoded, int64_t index, int64_t count, const Photos& photo_at) const;

 private:
  std::string choice_;
  mutable std::once_flag surveyed_;
  mutable std::optional<bool> are_upright_;
};

}  // namespace images
