#include "framing.hpp"

#include <sluice/text_file.hpp>

namespace images {
namespace {

/// Tools that count from 1, or that round, misstate a size by this much.
bool is_about(Size stated, Size size) {
  return std::abs(stated.height - size.height) <= 2 && std::abs(stated.width - size.width) <= 2;
}

/// Whether the annotations are for the upright photo, where that shows. A tool that states the upright size has read
/// the EXIF data. One that states the stored size may yet have let a browser show the photo upright.
std::optional<bool> shown_upright(const Decoded& decoded, const Framing::Photo& photo) {
  const Size turned = decoded.upright_size();
  if (is_about(photo.stated, turned) && !is_about(photo.stated, decoded.stored)) return true;
  if (photo.fits && photo.fits(turned) != photo.fits(decoded.stored)) return photo.fits(turned);
  return std::nullopt;
}

/// What the dataset's sideways photos show, if they agree.
std::optional<bool> shown_by_all(int64_t count, const Framing::Photos& photo_at) {
  constexpr size_t enough = 20;
  constexpr size_t exif_bytes = size_t{1} << 14U;
  int64_t whole_files_left = 200;  // only a JPEG tells its orientation at its start
  std::vector<bool> shown;
  for (int64_t index = 0; index < count && shown.size() < enough; ++index) {
    const Framing::Photo photo = photo_at(index);
    const std::string start = start_of(photo.file, exif_bytes);
    if (format_of(start) == Format::jpeg ? exif_orientation(jpeg_exif(start)) < 5 : --whole_files_left < 0) continue;
    sluice::guard([&] {  // a damaged file is reported in its turn
      const Decoded decoded = decode(sluice::read_file(photo.file, max_file_bytes), {1, 1});
      if (const std::optional<bool> upright = shown_upright(decoded, photo)) shown.push_back(*upright);
    });
  }
  if (shown.empty() || std::count(shown.begin(), shown.end(), !shown[0]) > 0) return std::nullopt;
  return shown[0];
}

}  // namespace

Framing::Framing(const sluice::Context& context) : choice_(context.string("orientation")) {}

std::string Framing::settle(Decoded& decoded, int64_t index, int64_t count, const Photos& photo_at) const {
  const Photo photo = photo_at(index);
  const Size turned = decoded.upright_size();
  if (photo.fits && photo.stated != Size{} && !is_about(photo.stated, decoded.stored) &&
      !is_about(photo.stated, turned)) {
    throw sluice::BadInput("it is ", turned, " pixels, but its annotations are for ", photo.stated,
                           "; put back the image that they were drawn on, or scale them and their stated size");
  }
  if (decoded.orientation == 1) return "";
  std::optional<bool> upright = choice_ == "auto" ? shown_upright(decoded, photo) : choice_ == "upright";
  if (!upright && photo.fits) {
    std::call_once(surveyed_, [&] { are_upright_ = shown_by_all(count, photo_at); });
    upright = are_upright_;
  }
  if (!upright.value_or(turned == decoded.stored || photo.stated != decoded.stored)) decoded.orientation = 1;
  if (upright || !photo.fits) return "";
  return R"(its EXIF data turns it, and its annotations fit either way; give the dataset "orientation": "upright" if )"
         R"(they were drawn on it as a photo viewer shows it, or else "stored")";
}

}  // namespace images
