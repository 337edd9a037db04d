#include <cmath>

#include "tiff_file.hpp"

namespace images {
namespace {

/// The value at `index` in a row of whole machine numbers, which libtiff has put in this machine's byte order.
template <class Value>
Value value_at(const uint8_t* row, int64_t index) {
  Value value{};
  std::memcpy(&value, row + (index * sizeof(Value)), sizeof(Value));
  return value;
}

class TiffReader {
 public:
  explicit TiffReader(const TiffFile& file)
      : file_(file),
        size_{file.tag<uint32_t>(TIFFTAG_IMAGELENGTH), file.tag<uint32_t>(TIFFTAG_IMAGEWIDTH)},
        channels_(file.tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL)),
        bits_(file.tag<uint16_t>(TIFFTAG_BITSPERSAMPLE)),
        numbers_(file.tag<uint16_t>(TIFFTAG_SAMPLEFORMAT)),
        meaning_(file.tag<uint16_t>(TIFFTAG_PHOTOMETRIC, channels_ >= 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK)) {}

  bool is_deep() const { return meaning_ != PHOTOMETRIC_PALETTE && (bits_ > 8 || numbers_ == SAMPLEFORMAT_INT); }

  Decoded read() const {
    require_within_limit(size_);
    if (TIFFIsCODECConfigured(file_.tag<uint16_t>(TIFFTAG_COMPRESSION)) == 0)
      throw BadInput("it is a TIFF with a compression that Sluice does not read; save it with LZW or ZIP");
    const int64_t colours = colour_count();
    if (channels_ < colours) file_.refuse();
    if (channels_ > colours + 1 || (meaning_ == PHOTOMETRIC_SEPARATED && is_deep() && channels_ > colours)) {
      throw BadInput("it is a TIFF of ", channels_, " channels, of which ", colours,
                     " would be used; save it as grey or RGB, or keep every channel in an hdf5 dataset");
    }
    const int orientation = file_.tag<uint16_t>(TIFFTAG_ORIENTATION);
    Decoded image{.stored = size_, .orientation = orientation >= 1 && orientation <= 8 ? orientation : 1};
    const bool is_plain = is_grey() || meaning_ == PHOTOMETRIC_RGB;
    if (is_deep() && meaning_ == PHOTOMETRIC_SEPARATED) {
      image.pixels = from_inks(read_reals());
    } else if (is_deep()) {
      if (!is_plain) throw BadInput("it is a ", bits_, "-bit TIFF that is not grey, RGB or CMYK; convert it to RGB");
      image.pixels = read_reals();
    } else if (is_plain && bits_ == 8) {
      image.pixels = read_values<uint8_t>(value_at<uint8_t>, 255);
    } else {
      image.pixels = read_as_rgba();
      image.is_premultiplied = true;
    }
    image.is_premultiplied |= extra_channel() == EXTRASAMPLE_ASSOCALPHA;
    if (image.pixels.size(2) % 2 == 0 && extra_channel() == EXTRASAMPLE_UNSPECIFIED)
      image.left_out.channel = drop_last_channel(image.pixels);
    image.left_out.pages = finds_another_page();
    return image;
  }

 private:
  bool is_grey() const { return meaning_ == PHOTOMETRIC_MINISBLACK || meaning_ == PHOTOMETRIC_MINISWHITE; }

  int64_t colour_count() const {
    if (is_grey() || meaning_ == PHOTOMETRIC_PALETTE) return 1;
    return meaning_ == PHOTOMETRIC_SEPARATED ? 4 : 3;
  }

  int extra_channel() const {
    uint16_t count = 0;
    const uint16_t* kinds = nullptr;
    TIFFGetField(file_.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
    return count > 0 ? kinds[0] : EXTRASAMPLE_UNSPECIFIED;
  }

  /// Masks, thumbnails and the levels of a pyramid are not pages, even if unmarked. This moves on from the first page.
  bool finds_another_page() const {
    while (TIFFLastDirectory(file_.get()) == 0 && TIFFReadDirectory(file_.get()) != 0) {
      const bool is_small = file_.tag<uint32_t>(TIFFTAG_IMAGELENGTH) <= (size_.height + 1) / 2 &&
                            file_.tag<uint32_t>(TIFFTAG_IMAGEWIDTH) <= (size_.width + 1) / 2;
      if (!is_small && (file_.tag<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0)
        return true;
    }
    return false;
  }

  /// libtiff's own conversion of palettes, inks, YCbCr and the like. It gives 8 bits, premultiplied by the alpha.
  Tensor read_as_rgba() const {
    std::array<char, 1024> unsupported{};
    if (TIFFRGBAImageOK(file_.get(), unsupported.data()) == 0)
      throw BadInput("it is a kind of TIFF that Sluice does not read; convert it to grey or RGB");
    std::vector<uint32_t> packed(size_.pixels());
    // Asking for the file's own orientation leaves the rows as they are stored.
    if (TIFFReadRGBAImageOriented(file_.get(), size_.width, size_.height, packed.data(),
                                  file_.tag<uint16_t>(TIFFTAG_ORIENTATION), 1) == 0)
      file_.refuse();
    Tensor pixels = blank_pixels(size_, 4);
    auto* out = pixels.data<uint8_t>();
    for (const uint32_t pixel : packed) {
      for (const uint32_t value : {TIFFGetR(pixel), TIFFGetG(pixel), TIFFGetB(pixel), TIFFGetA(pixel)})
        *out++ = static_cast<uint8_t>(value);
    }
    return pixels;
  }

  /// Whole numbers of up to 16 bits become fractions. Wider ones are counts with no natural range, and stay as they
  /// are.
  Tensor read_reals() const {
    const auto as = [&]<class Value>(Value /*type*/, float full) {
      return read_values<float>(
          [full](const uint8_t* row, int64_t index) { return static_cast<float>(value_at<Value>(row, index)) / full; },
          1);
    };
    const bool is_unsigned = numbers_ == SAMPLEFORMAT_UINT || numbers_ == SAMPLEFORMAT_VOID;
    if (is_unsigned && bits_ < 16) {
      const auto full = static_cast<float>((1 << bits_) - 1);
      return read_values<float>(
          [&](const uint8_t* row, int64_t index) { return static_cast<float>(packed_at(row, index, bits_)) / full; },
          1);
    }
    if (is_unsigned && bits_ == 16) return as(uint16_t{}, 65535);
    if (is_unsigned && bits_ == 32) return as(uint32_t{}, 1);
    if (numbers_ == SAMPLEFORMAT_INT && bits_ == 8) return as(int8_t{}, 255);
    if (numbers_ == SAMPLEFORMAT_INT && bits_ == 16) return as(int16_t{}, 65535);
    if (numbers_ == SAMPLEFORMAT_INT && bits_ == 32) return as(int32_t{}, 1);
    if (numbers_ == SAMPLEFORMAT_IEEEFP && bits_ == 32) return finite(as(float{}, 1));
    if (numbers_ == SAMPLEFORMAT_IEEEFP && bits_ == 64) return finite(as(double{}, 1));
    throw BadInput("it is a TIFF of ", bits_,
                   "-bit numbers of a kind that Sluice does not read; save it as 32-bit floats");
  }

  Tensor finite(Tensor pixels) const {
    const std::span values(pixels.data<float>(), pixels.numel());
    const auto found = std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
    if (found == values.end()) return pixels;
    const int64_t pixel = (found - values.begin()) / channels_;
    throw BadInput("its pixel at x ", pixel % size_.width, ", y ", pixel / size_.width, " is ", *found,
                   "; replace such values with numbers");
  }

  Tensor from_inks(const Tensor& inks) const {
    Tensor pixels = blank_pixels(size_, 3, SLUICE_FLOAT32);
    const auto* ink = inks.data<float>();
    auto* rgb = pixels.data<float>();
    for (int64_t pixel = 0; pixel < size_.pixels(); ++pixel, ink += 4) {
      for (size_t c = 0; c < 3; ++c) *rgb++ = (1 - ink[c]) * (1 - ink[3]);
    }
    return pixels;
  }

  /// Gathers strips or tiles, with their channels together or apart, into [height, width, channels].
  template <class Value>
  Tensor read_values(const auto& value_in_row, Value white) const {
    TIFF* tiff = file_.get();
    const bool is_tiled = TIFFIsTiled(tiff) != 0;
    const Size block = is_tiled ? Size{file_.tag<uint32_t>(TIFFTAG_TILELENGTH), file_.tag<uint32_t>(TIFFTAG_TILEWIDTH)}
                                : Size{file_.tag<uint32_t>(TIFFTAG_ROWSPERSTRIP), size_.width};
    const tmsize_t block_bytes = is_tiled ? TIFFTileSize(tiff) : TIFFStripSize(tiff);
    if (block.height < 1 || block.width < 1 || block_bytes < 1 || block_bytes > TiffFile::max_block_bytes)
      file_.refuse();
    const int64_t together = file_.tag<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? 1 : channels_;
    const int64_t row_bytes = ((block.width * together * bits_) + 7) / 8;
    std::vector<uint8_t> bytes(block_bytes);
    Tensor pixels = blank_pixels(size_, channels_, sluice::dtype_of<Value>);
    auto* values = pixels.data<Value>();

    const auto read_block = [&](int64_t top, int64_t left, uint16_t first_channel) {
      const tmsize_t got =
          is_tiled
              ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, first_channel), bytes.data(), block_bytes)
              : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, first_channel), bytes.data(), block_bytes);
      const Size inside{std::min(block.height, size_.height - top), std::min(block.width, size_.width - left)};
      if (got < inside.height * row_bytes) file_.refuse();
      for (int64_t y = 0; y < inside.height; ++y) {
        const uint8_t* row = &bytes[y * row_bytes];
        Value* out = values + ((((top + y) * size_.width) + left) * channels_) + first_channel;
        const int64_t step = channels_ / together;
        for (int64_t i = 0; i < inside.width * together; ++i) out[i * step] = value_in_row(row, i);
      }
    };
    for (int64_t channel = 0; channel < channels_; channel += together) {
      for (int64_t top = 0; top < size_.height; top += block.height) {
        for (int64_t left = 0; left < size_.width; left += block.width) read_block(top, left, channel);
      }
    }
    if (meaning_ == PHOTOMETRIC_MINISWHITE) {
      for (int64_t i = 0; i < pixels.numel(); i += channels_) values[i] = white - values[i];
    }
    return pixels;
  }

  const TiffFile& file_;
  Size size_;
  int64_t channels_;
  int bits_;
  int numbers_;
  int meaning_;
};

}  // namespace

Decoded decode_tiff(std::string_view file) {
  const TiffFile tiff(file);
  if (tiff.get() == nullptr) tiff.refuse();
  return TiffReader(tiff).read();
}

bool is_deep_tiff(const std::string& path) {
  const TiffFile tiff(TiffFile::Path{path});
  return tiff.get() != nullptr && TiffReader(tiff).is_deep();
}

}  // namespace images
