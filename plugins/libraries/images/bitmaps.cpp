// BMP, PGM and PPM, through TurboJPEG's loader of uncompressed images.
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <limits>
#include <sstream>
#include <system_error>

#include "formats.hpp"
#include "turbo.hpp"

namespace images {
namespace {

/// Bytes under a path, which is all that the loader takes.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) : descriptor_(memfd_create("image", MFD_CLOEXEC)) {
    if (descriptor_ >= 0 && write(descriptor_, bytes.data(), bytes.size()) == std::ssize(bytes)) return;
    const std::string reason = std::generic_category().message(errno);
    if (descriptor_ >= 0) close(descriptor_);
    throw sluice::Error("it cannot be held in memory (", reason, ')');
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  std::string path() const { return sluice::text("/proc/self/fd/", descriptor_); }

 private:
  int descriptor_;
};

struct Bitmap {
  const char* kind;
  int format;
  bool is_deep = false;
  bool is_flipped = false;
};

Decoded load_bitmap(std::string_view file, Bitmap bitmap) {
  const Turbo turbo(TJINIT_COMPRESS);
  turbo.set(TJPARAM_MAXPIXELS, max_pixels);
  turbo.set(TJPARAM_BOTTOMUP, bitmap.is_flipped ? 1 : 0);
  const MemoryFile memory(file);
  const int64_t channels = tjPixelSize[bitmap.format];
  int width = 0;
  int height = 0;
  const auto load_with = [&](auto loader) {
    auto* values = loader(turbo.handle(), memory.path().c_str(), &width, 1, &height, &bitmap.format);
    // The loader does not pass on its reason.
    if (values == nullptr) throw BadInput("it is a damaged ", bitmap.kind, ", or ends early");
    return std::unique_ptr<std::remove_pointer_t<decltype(values)>, decltype(&tj3Free)>(values, tj3Free);
  };
  if (bitmap.is_deep) {
    const auto values = load_with(tj3LoadImage16);
    return {fractions(values.get(), {height, width}, channels, 16), {height, width}};
  }
  const auto values = load_with(tj3LoadImage8);
  return {Tensor::copy_of(values.get(), {height, width, channels}, SLUICE_UINT8), {height, width}};
}

/// A BMP restated in the form that the loader knows: a header of 40 bytes, and whole bytes for each pixel.
class PlainBmp {
 public:
  explicit PlainBmp(std::string_view file) : bytes_(file) {
    const size_t header = field(header_size_at);
    if (header > longest_header || header_size_at + header > bytes_.size()) throw BadInput("it is a damaged BMP");
    const bool is_os2 = header == os2_header;
    bits_ = field(is_os2 ? os2_bits_at : bits_at, 2);
    const bool is_packed = !is_os2 && (bits_ == 1 || bits_ == 4);
    if (!is_packed && bits_ != 8 && bits_ != 24 && bits_ != 32)
      throw BadInput("it is a ", bits_, "-bit BMP of a kind that Sluice does not read; convert it to PNG");
    if (header < plain_header) return;
    const bool has_usual_masks =
        field(masks_at) == 0xff0000 && field(masks_at + 4) == 0xff00 && field(masks_at + 8) == 0xff;
    if (field(compression_at) == bit_masks && has_usual_masks) set_field(compression_at, 0);
    if (field(compression_at) != 0)
      throw BadInput("it is a compressed BMP, or has its colours in an unusual order; convert it to PNG");
    const int64_t height = static_cast<int32_t>(field(height_at));
    const Size size{std::abs(height), static_cast<int32_t>(field(width_at))};
    require_within_limit(size);
    if (field(pixels_offset_at) < header_size_at + header) throw BadInput("it is a damaged BMP");
    if (is_packed) widen_to_bytes(size);
    is_top_down_ = height < 0;
    set_field(height_at, size.height);
    set_field(header_size_at, plain_header);
    set_field(pixels_offset_at, field(pixels_offset_at) - (header - plain_header));
    bytes_.erase(header_size_at + plain_header, header - plain_header);
  }

  Decoded read() const {
    Decoded image =
        load_bitmap(bytes_, {.kind = "BMP", .format = bits_ == 32 ? TJPF_RGBA : TJPF_RGB, .is_flipped = is_top_down_});
    // The fourth byte is as often unused as it is alpha.
    if (Tensor colours = image.pixels; bits_ == 32 && !drop_last_channel(colours)) image.pixels = colours;
    return image;
  }

 private:
  static constexpr size_t pixels_offset_at = 10;
  static constexpr size_t header_size_at = 14;
  static constexpr size_t width_at = 18;
  static constexpr size_t height_at = 22;
  static constexpr size_t os2_bits_at = 24;
  static constexpr size_t bits_at = 28;
  static constexpr size_t compression_at = 30;
  static constexpr size_t palette_size_at = 46;
  static constexpr size_t masks_at = 54;
  static constexpr size_t os2_header = 12;
  static constexpr size_t plain_header = 40;
  static constexpr size_t longest_header = 124;
  static constexpr size_t bit_masks = 3;

  size_t field(size_t at, size_t width = 4) const { return number_at(bytes_, at, width, false); }
  void set_field(size_t at, size_t value, size_t width = 4) {
    for (size_t i = 0; i < width; ++i) bytes_[at + i] = static_cast<char>(value >> (8 * i));
  }

  void widen_to_bytes(Size size) {
    const auto row_bytes = [&](size_t bits) { return ((size.width * bits) + 31) / 32 * 4; };
    const size_t start = field(pixels_offset_at);
    if (start + (size.height * row_bytes(bits_)) > bytes_.size()) throw BadInput("it is a damaged BMP, or ends early");
    std::string wide(size.height * row_bytes(8), '\0');
    for (int64_t y = 0; y < size.height; ++y) {
      const uint8_t* row = unsigned_bytes(bytes_) + start + (y * row_bytes(bits_));
      for (int64_t x = 0; x < size.width; ++x)
        wide[(y * row_bytes(8)) + x] = static_cast<char>(packed_at(row, x, static_cast<int>(bits_)));
    }
    bytes_.replace(start, std::string::npos, wide);
    if (field(palette_size_at) == 0) set_field(palette_size_at, size_t{1} << bits_);
    bits_ = 8;
    set_field(bits_at, bits_, 2);
  }

  std::string bytes_;
  size_t bits_ = 0;
  bool is_top_down_ = false;
};

/// The loader does not tell a file's depth, so that is read here.
struct PnmHeader {
  Size size;
  int64_t largest = 0;
  int64_t bytes = 0;

  explicit PnmHeader(std::string_view file) {
    constexpr size_t longest = size_t{1} << 16U;
    std::istringstream text(std::string(file.substr(0, longest)));
    text.ignore(2);
    for (int64_t* number : {&size.width, &size.height, &largest}) {
      while ((text >> std::ws).peek() == '#') text.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
      text >> *number;
    }
    bytes = text.tellg();
  }
  bool is_deep() const { return largest > 255; }
};

}  // namespace

Decoded decode_bmp(std::string_view file) { return PlainBmp(file).read(); }

Decoded decode_pnm(std::string_view file) {
  const bool is_grey = file[1] == '2' || file[1] == '5';
  const bool is_binary = file[1] >= '5';
  const char* kind = is_grey ? "PGM" : "PPM";
  const PnmHeader header(file);
  if (header.bytes < 0) throw BadInput("it is a damaged ", kind, " (its header is incomplete)");
  require_within_limit(header.size);
  Decoded image =
      load_bitmap(file, {.kind = kind, .format = is_grey ? TJPF_GRAY : TJPF_RGB, .is_deep = header.is_deep()});
  const size_t end = header.bytes + 1 + (image.pixels.numel() * (header.is_deep() ? 2 : 1));
  image.left_out.pages = is_binary && end < file.size() && format_of(file.substr(end)) == Format::pnm;
  return image;
}

bool is_deep_pnm(std::string_view start) { return PnmHeader(start).is_deep(); }

}  // namespace images
