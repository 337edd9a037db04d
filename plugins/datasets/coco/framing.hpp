// Whether annotations were drawn on a photo as it is shown, or as it is stored. COCO does not say, and tools differ.
#pragma once

#include "annotations.hpp"
#include "images/decode.hpp"
#include "images/notice.hpp"

namespace coco {

inline constexpr sluice::Option orientation_option{
    "orientation",
    SLUICE_VALUE_STRING,
    R"("auto")",
    "Whether annotations are for a photo turned upright by its EXIF data, or as it is stored; auto goes by their sizes",
    0,
    0,
    "auto|upright|stored"};

class Framing {
 public:
  explicit Framing(const sluice::Context& context);

  /// Sets the orientation in which `decoded` suits its annotations. Refuses an image of another size than is stated.
  void settle(images::Decoded& decoded, const std::string& file, images::Size stated,
              std::span<const Annotation> annotations) const;

 private:
  bool looks_upright(const images::Decoded& decoded, const std::string& file, images::Size stated,
                     std::span<const Annotation> annotations) const;

  std::string choice_;
  bool has_first_rules_;
  images::Notice unsure_;
  images::Notice overhang_;
};

}  // namespace coco
