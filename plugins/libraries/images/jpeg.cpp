#include "formats.hpp"
#include "turbo.hpp"

namespace images {
namespace {

class JpegReader {
 public:
  explicit JpegReader(std::string_view file) : file_(file) {
    turbo_.set(TJPARAM_SCANLIMIT, 500);
    turbo_.set(TJPARAM_SAVEMARKERS, 0);
  }

  bool is_deep() const { return read_header() == 0 && turbo_.get(TJPARAM_PRECISION) > 8; }

  Decoded read(Size least) const {
    check(read_header());
    Decoded image{.stored = {turbo_.get(TJPARAM_JPEGHEIGHT), turbo_.get(TJPARAM_JPEGWIDTH)},
                  .orientation = exif_orientation(jpeg_exif(file_))};
    require_within_limit(image.stored);
    const Size size = reduce(image.stored, image.upright_size() == image.stored ? least : least.turned());
    const int colours = turbo_.get(TJPARAM_COLORSPACE);
    if (colours == TJCS_CMYK || colours == TJCS_YCCK) {
      image.pixels = read_inks(size);
    } else {
      image.pixels = read_pixels(size, colours == TJCS_GRAY ? TJPF_GRAY : TJPF_RGB);
    }
    return image;
  }

 private:
  int read_header() const { return tj3DecompressHeader(turbo_.handle(), unsigned_bytes(file_), file_.size()); }

  void check(int status) const {
    if (status == 0) return;
    const bool is_fatal = tj3GetErrorCode(turbo_.handle()) == TJERR_FATAL;
    const std::string_view reason = turbo_.reason();
    // Stray bytes between segments are common and harmless. A file that ends early is neither.
    if (is_fatal || reason.find("remature end") != std::string_view::npos)
      throw BadInput("it is a damaged JPEG (", reason, ')');
  }

  /// Chooses the smallest scale that covers `least`, and returns the size at that scale.
  Size reduce(Size stored, Size least) const {
    if (least == Size{} || turbo_.get(TJPARAM_LOSSLESS) == 1) return stored;
    int divisor = 1;
    while (divisor < 8 && stored.height >= least.height * divisor * 2 && stored.width >= least.width * divisor * 2)
      divisor *= 2;
    check(tj3SetScalingFactor(turbo_.handle(), {1, divisor}));
    return {(stored.height + divisor - 1) / divisor, (stored.width + divisor - 1) / divisor};
  }

  Tensor read_pixels(Size size, TJPF format) const {
    const int64_t channels = tjPixelSize[format];
    const int bits = turbo_.get(TJPARAM_PRECISION);
    const auto into = [&](auto decompress, auto* values) {
      check(decompress(turbo_.handle(), unsigned_bytes(file_), file_.size(), values, 0, format));
    };
    if (bits <= 8) {
      Tensor pixels = blank_pixels(size, channels);
      const std::span values(pixels.data<uint8_t>(), pixels.numel());
      into(tj3Decompress8, values.data());
      if (bits < 8) {
        for (uint8_t& value : values) value = static_cast<uint8_t>(value * 255 / ((1 << bits) - 1));
      }
      return pixels;
    }
    std::vector<uint16_t> values(size.pixels() * channels);
    if (bits <= 12) {
      into(tj3Decompress12, reinterpret_cast<int16_t*>(values.data()));
    } else {
      into(tj3Decompress16, values.data());
    }
    return fractions(values.data(), size, channels, bits);
  }

  Tensor read_inks(Size size) const {
    if (turbo_.get(TJPARAM_PRECISION) != 8) throw BadInput("it is a CMYK JPEG of other than 8 bits; convert it to RGB");
    const Tensor inks = read_pixels(size, TJPF_CMYK);  // stored inverted, so 255 is no ink
    Tensor pixels = blank_pixels(size, 3);
    const auto* ink = inks.data<uint8_t>();
    auto* rgb = pixels.data<uint8_t>();
    for (int64_t pixel = 0; pixel < size.pixels(); ++pixel, ink += 4) {
      for (size_t c = 0; c < 3; ++c) *rgb++ = static_cast<uint8_t>(((ink[c] * ink[3]) + 127) / 255);
    }
    return pixels;
  }

  std::string_view file_;
  Turbo turbo_{TJINIT_DECOMPRESS};
};

}  // namespace

Decoded decode_jpeg(std::string_view file, Size least) { return JpegReader(file).read(least); }

bool is_deep_jpeg(std::string_view start) { return JpegReader(start).is_deep(); }

}  // namespace images
