#include "formats.hpp"

namespace images {
namespace {

constexpr std::string_view exif_mark{"Exif\0\0", 6};

}  // namespace

int exif_orientation(std::string_view exif) {
  constexpr size_t orientation_tag = 0x112;
  constexpr size_t entry_bytes = 12;
  constexpr size_t long_type = 4;
  if (exif.starts_with(exif_mark)) exif.remove_prefix(exif_mark.size());
  const bool big_endian = exif.starts_with("MM");
  if (!big_endian && !exif.starts_with("II")) return 1;
  const auto number = [&](size_t at, size_t width) { return number_at(exif, at, width, big_endian); };
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + (i * entry_bytes);
    if (number(entry, 2) != orientation_tag) continue;
    const size_t value = number(entry + 8, number(entry + 2, 2) == long_type ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

std::string_view jpeg_exif(std::string_view file) {
  constexpr size_t app1 = 0xffe1;
  constexpr size_t start_of_scan = 0xffda;
  for (size_t at = 2; at + 4 <= file.size() && file[at] == '\xff';) {
    const size_t marker = number_at(file, at, 2, true);
    const size_t length = number_at(file, at + 2, 2, true);
    if (marker == start_of_scan || length < 2) break;
    const std::string_view segment = file.substr(at + 4, length - 2);
    if (marker == app1 && segment.starts_with(exif_mark)) return segment;
    at += marker == 0xffff ? 1 : 2 + length;
  }
  return {};
}

}  // namespace images
