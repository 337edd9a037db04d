#include "framing.hpp"

namespace images {

Framing::Framing(const sluice::Context& context)
    : choice_(context.string("orientation")), has_first_rules_(context.run().data_rules == 0) {}

void Framing::settle(Decoded& decoded, const std::string& file, Size stated, const Fits& fits) const {
  if (stated != Size{} && stated != decoded.stored && stated != decoded.upright_size()) {
    throw sluice::BadInput("it is ", decoded.upright_size(), " pixels, but its annotations are for ", stated,
                           "; put back the image that they were drawn on, or scale them and their stated size");
  }
  if (decoded.orientation != 1) {
    const bool upright = choice_ == "auto" ? looks_upright(decoded, file, stated, fits) : choice_ == "upright";
    if (!upright) decoded.orientation = 1;
  }
}

bool Framing::looks_upright(const Decoded& decoded, const std::string& file, Size stated, const Fits& fits) const {
  const Size turned = decoded.upright_size();
  const bool is_sideways = turned != decoded.stored;
  // A tool that states the upright size has read the EXIF data. One that states the stored size may yet have let a
  // browser show the photo upright.
  if (is_sideways && stated == turned) return true;
  bool upright = !is_sideways || stated != decoded.stored;
  if (fits) {
    if (!has_first_rules_ && fits(turned) != fits(decoded.stored)) upright = fits(turned);
    unsure_.about(file,
                  "its EXIF data turns it, and the annotations do not say whether they allow for that; they are taken "
                  "to be for the photo ",
                  upright ? "upright" : "as it is stored",
                  R"(. Look at them in the report, and set "orientation" to "upright" or "stored" for a new run)");
  }
  return upright;
}

}  // namespace images
