#include "framing.hpp"

#include <algorithm>

namespace coco {
namespace {

/// With a margin, since hands and tools overshoot an edge.
bool lies_within(const Annotation& annotation, images::Size size) {
  if (!annotation.runs.empty()) return annotation.runs_size == size;
  for (const std::vector<double>& polygon : annotation.polygons) {
    for (size_t i = 0; i < polygon.size(); ++i) {
      const auto side = static_cast<double>(i % 2 == 0 ? size.width : size.height);
      const double margin = 2 + (0.05 * side);
      if (polygon[i] < -margin || polygon[i] > side + margin) return false;
    }
  }
  return true;
}

bool all_lie_within(std::span<const Annotation> annotations, images::Size size) {
  return std::ranges::all_of(annotations, [&](const Annotation& annotation) { return lies_within(annotation, size); });
}

}  // namespace

Framing::Framing(const sluice::Context& context)
    : choice_(context.string("orientation")), has_first_rules_(context.run().data_rules == 0) {}

void Framing::settle(images::Decoded& decoded, const std::string& file, images::Size stated,
                     std::span<const Annotation> annotations) const {
  if (stated != images::Size{} && stated != decoded.stored && stated != decoded.upright_size()) {
    throw sluice::BadInput("it is ", decoded.upright_size(), " pixels, but its annotations are for ", stated,
                           "; put back the image that they were drawn on, or scale them and their stated size");
  }
  if (decoded.orientation != 1) {
    const bool upright = choice_ == "auto" ? looks_upright(decoded, file, stated, annotations) : choice_ == "upright";
    if (!upright) decoded.orientation = 1;
  }
  const images::Size size = decoded.upright_size();
  for (const Annotation& annotation : annotations) {
    if (!annotation.runs.empty() || lies_within(annotation, size)) continue;
    overhang_.about(file, "annotation ", annotation.id, " reaches well outside its ", size,
                    " pixels, and is cut off there; check that it was drawn on this image");
  }
}

bool Framing::looks_upright(const images::Decoded& decoded, const std::string& file, images::Size stated,
                            std::span<const Annotation> annotations) const {
  const images::Size turned = decoded.upright_size();
  const bool is_sideways = turned != decoded.stored;
  // A tool that states the upright size has read the EXIF data. One that states the stored size may yet have let a
  // browser show the photo upright.
  if (is_sideways && stated == turned) return true;
  bool upright = !is_sideways || stated != decoded.stored;
  const bool fit_upright = all_lie_within(annotations, turned);
  if (!has_first_rules_ && fit_upright != all_lie_within(annotations, decoded.stored)) upright = fit_upright;
  if (!annotations.empty()) {
    unsure_.about(file,
                  "its EXIF data turns it, and the annotations do not say whether they allow for that; they are taken "
                  "to be for the photo ",
                  upright ? "upright" : "as it is stored",
                  R"(. Look at the masks in the report, and set "orientation" to "upright" or "stored" for a new run)");
  }
  return upright;
}

}  // namespace coco
