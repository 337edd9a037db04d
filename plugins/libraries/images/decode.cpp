#include <fstream>

#include "formats.hpp"

namespace images {
namespace {

using namespace std::string_view_literals;

bool has_at(std::string_view file, size_t at, std::string_view mark) {
  return file.size() >= at && file.substr(at).starts_with(mark);
}

template <class Value, int Kept>
bool copy_without_last(const Value* from, int64_t pixels, Value* into) {
  const Value first = from[Kept];
  bool differs = false;
  // Copying a whole pixel is one move. Its last value is then overwritten by the next pixel.
  for (int64_t pixel = 0; pixel < pixels - 1; ++pixel, from += Kept + 1, into += Kept) {
    std::memcpy(into, from, (Kept + 1) * sizeof(Value));
    differs |= from[Kept] != first;
  }
  std::copy_n(from, Kept, into);
  return differs || from[Kept] != first;
}

}  // namespace

size_t number_at(std::string_view bytes, size_t at, size_t width, bool big_endian) {
  size_t value = 0;
  for (size_t i = 0; at + width <= bytes.size() && i < width; ++i) {
    value = (value << 8U) | static_cast<uint8_t>(bytes[at + (big_endian ? i : width - 1 - i)]);
  }
  return value;
}

void require_within_limit(Size size) {
  if (size.height < 1 || size.width < 1 || size.height > max_pixels / size.width)
    throw BadInput("it is ", size, " pixels, and the limit is ", max_pixels, " in all");
}

bool drop_last_channel(Tensor& pixels) {
  const Size size{pixels.size(0), pixels.size(1)};
  const int64_t kept = pixels.size(2) - 1;
  const Tensor all = std::exchange(pixels, blank_pixels(size, kept, pixels.dtype()));
  const auto copy = [&]<class Value>(Value* into) {
    if (kept == 1) return copy_without_last<Value, 1>(all.data<Value>(), size.pixels(), into);
    return copy_without_last<Value, 3>(all.data<Value>(), size.pixels(), into);
  };
  return all.dtype() == SLUICE_UINT8 ? copy(pixels.data<uint8_t>()) : copy(pixels.data<float>());
}

std::string start_of(const std::string& path, size_t count) {
  std::string start(count, '\0');
  std::ifstream stream(path, std::ios::binary);
  start.resize(stream.read(start.data(), std::ssize(start)).gcount());
  return start;
}

Format format_of(std::string_view file) {
  const auto starts_with_any = [&](std::initializer_list<std::string_view> marks) {
    return std::ranges::any_of(marks, [&](std::string_view mark) { return file.starts_with(mark); });
  };
  if (file.starts_with("\xff\xd8")) return Format::jpeg;
  if (file.starts_with("\x89PNG")) return Format::png;
  if (file.starts_with("RIFF") && has_at(file, 8, "WEBP")) return Format::webp;
  if (starts_with_any({"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv})) return Format::tiff;
  if (starts_with_any({"GIF87a", "GIF89a"})) return Format::gif;
  // Two letters could begin any text, so what follows them must fit too.
  if (file.starts_with("BM") && has_at(file, 15, "\0\0\0"sv)) return Format::bmp;
  if (starts_with_any({"P2", "P3", "P5", "P6"}) && file.find_first_of(" \t\r\n#") == 2) return Format::pnm;
  return Format::unknown;
}

std::string_view unsupported_format(std::string_view file) {
  struct Signature {
    size_t at;
    std::string_view mark;
    std::string_view name;
  };
  constexpr std::array<Signature, 13> signatures{{{128, "DICM", "DICOM"},
                                                  {4, "ftypavi", "AVIF"},
                                                  {4, "ftyphe", "HEIC"},
                                                  {4, "ftypmif1", "HEIF"},
                                                  {4, "JXL ", "JPEG XL"},
                                                  {0, "\xff\x0a", "JPEG XL"},
                                                  {4, "jP  ", "JPEG 2000"},
                                                  {0, "\xff\x4f\xff\x51", "JPEG 2000"},
                                                  {0, "v/1\x01", "OpenEXR"},
                                                  {0, "8BPS", "Photoshop"},
                                                  {0, "P1\n", "PBM"},
                                                  {0, "P4\n", "PBM"},
                                                  {0, "P7\n", "PAM"}}};
  for (const Signature& signature : signatures) {
    if (has_at(file, signature.at, signature.mark)) return signature.name;
  }
  return {};
}

Decoded decode(std::string_view file, Size least) {
  switch (format_of(file)) {
    case Format::jpeg: return decode_jpeg(file, least);
    case Format::png: return decode_png(file);
    case Format::webp: return decode_webp(file);
    case Format::tiff: return decode_tiff(file);
    case Format::gif: return decode_gif(file);
    case Format::bmp: return decode_bmp(file);
    case Format::pnm: return decode_pnm(file);
    case Format::unknown: break;
  }
  if (file.empty()) throw BadInput("the file is empty");
  if (const std::string_view name = unsupported_format(file); !name.empty())
    throw BadInput("it is in the format ", name, ", which Sluice does not read; convert it to PNG or TIFF");
  throw BadInput("it is not a JPEG, PNG, WebP, TIFF, GIF, BMP, PGM or PPM image; convert it to one");
}

bool is_deep(const std::string& path) {
  const std::string start = start_of(path, 4096);
  switch (format_of(start)) {
    case Format::jpeg: return is_deep_jpeg(start);
    case Format::png: return is_deep_png(start);
    case Format::tiff: return is_deep_tiff(path);
    case Format::pnm: return is_deep_pnm(start);
    default: return false;
  }
}

}  // namespace images
