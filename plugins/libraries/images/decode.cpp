#include "decode.hpp"

#include <png.h>
#include <turbojpeg.h>
#include <webp/demux.h>

#include <algorithm>
#include <memory>

namespace images {
namespace {

using sluice::BadInput;
using sluice::Tensor;

const uint8_t* bytes_of(std::string_view file) { return reinterpret_cast<const uint8_t*>(file.data()); }

void require_within_limit(Size size) {
  if (size.height < 1 || size.width < 1 || size.height > max_pixels / size.width) {
    throw BadInput("it is ", size.width, 'x', size.height, " pixels, and the limit is ", max_pixels, " in all");
  }
}

Tensor rgb_image(Size size) { return Tensor::empty({size.height, size.width, 3}, SLUICE_UINT8); }

Decoded decode_jpeg(std::string_view file, Size least) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> decoder(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  const auto check = [&](int status) {
    if (status == 0) return;
    const std::string_view reason = tj3GetErrorStr(decoder.get());
    // Stray bytes between segments are common and harmless. A file that ends early is neither.
    if (tj3GetErrorCode(decoder.get()) == TJERR_FATAL || reason.find("remature end") != std::string_view::npos) {
      throw BadInput("it is a damaged JPEG (", reason, ')');
    }
  };
  tj3Set(decoder.get(), TJPARAM_SCANLIMIT, 500);
  tj3Set(decoder.get(), TJPARAM_SAVEMARKERS, 0);
  check(tj3DecompressHeader(decoder.get(), bytes_of(file), file.size()));
  Decoded image{{},
                {tj3Get(decoder.get(), TJPARAM_JPEGHEIGHT), tj3Get(decoder.get(), TJPARAM_JPEGWIDTH)},
                exif_orientation(jpeg_exif(file))};
  require_within_limit(image.stored);
  if (image.is_sideways()) least = least.turned();
  int divisor = 1;
  while (least.width > 0 && divisor < 8 && image.stored.height >= least.height * divisor * 2 &&
         image.stored.width >= least.width * divisor * 2)
    divisor *= 2;
  check(tj3SetScalingFactor(decoder.get(), {1, divisor}));
  image.pixels =
      rgb_image({(image.stored.height + divisor - 1) / divisor, (image.stored.width + divisor - 1) / divisor});
  auto* rgb = image.pixels.data<uint8_t>();
  const int colours = tj3Get(decoder.get(), TJPARAM_COLORSPACE);
  if (colours != TJCS_CMYK && colours != TJCS_YCCK) {
    check(tj3Decompress8(decoder.get(), bytes_of(file), file.size(), rgb, 0, TJPF_RGB));
    return image;
  }
  std::vector<uint8_t> inks(image.pixels.numel() / 3 * 4);  // stored inverted, so 255 is no ink
  check(tj3Decompress8(decoder.get(), bytes_of(file), file.size(), inks.data(), 0, TJPF_CMYK));
  for (size_t at = 0; at < inks.size(); at += 4) {
    for (size_t c = 0; c < 3; ++c) *rgb++ = static_cast<uint8_t>(((inks[at + c] * inks[at + 3]) + 127) / 255);
  }
  return image;
}

class PngReader {
 public:
  explicit PngReader(std::string_view file) : rest_(file) {
    png_set_read_fn(png_, this, [](png_structp png, png_bytep into, size_t count) {
      std::string_view& rest = static_cast<PngReader*>(png_get_io_ptr(png))->rest_;
      if (count > rest.size()) png_error(png, "it ends early");
      std::memcpy(into, rest.data(), count);
      rest.remove_prefix(count);
    });
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Decoded read() {
    int passes = 0;
    attempt([&] {
      png_read_info(png_, info_);
      png_set_expand(png_);
      png_set_strip_16(png_);
      png_set_strip_alpha(png_);
      png_set_gray_to_rgb(png_);
      passes = png_set_interlace_handling(png_);
    });
    Decoded image{{}, {png_get_image_height(png_, info_), png_get_image_width(png_, info_)}};
    require_within_limit(image.stored);
    image.pixels = rgb_image(image.stored);
    auto* rgb = image.pixels.data<uint8_t>();
    attempt([&] {
      png_read_update_info(png_, info_);
      for (int64_t row = 0; row < passes * image.stored.height; ++row)
        png_read_row(png_, rgb + (row % image.stored.height * image.stored.width * 3), nullptr);
    });
    png_bytep exif = nullptr;
    if (png_uint_32 size = 0; png_get_eXIf_1(png_, info_, &size, &exif) != 0)
      image.orientation = exif_orientation({reinterpret_cast<char*>(exif), size});
    return image;
  }

 private:
  /// libpng reports errors by jumping, so `work` must hold nothing that needs destroying.
  void attempt(const auto& work) {
    if (setjmp(png_jmpbuf(png_)) != 0)
      throw BadInput("it is a damaged PNG (", reason_, ')');  // NOLINT(*-setjmp-longjmp)
    work();
  }
  static void on_error(png_structp png, const char* reason) {
    static_cast<PngReader*>(png_get_error_ptr(png))->reason_ = reason;
    png_longjmp(png, 1);
  }

  std::string_view rest_;
  std::string reason_;
  png_structp png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error,
                                            [](png_structp /*png*/, const char* /*warning*/) {});
  png_infop info_ = png_create_info_struct(png_);
};

/// The animation decoder also reads stills, and gives an animation's first frame.
Decoded decode_webp(std::string_view file) {
  Decoded image;
  int width = 0;
  int height = 0;
  if (WebPGetInfo(bytes_of(file), file.size(), &width, &height) == 0) throw BadInput("it is a damaged WebP file");
  image.stored = {height, width};
  require_within_limit(image.stored);
  const WebPData data{bytes_of(file), file.size()};
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(WebPAnimDecoderNew(&data, nullptr),
                                                                                   WebPAnimDecoderDelete);
  uint8_t* rgba = nullptr;
  int time = 0;
  if (!decoder || WebPAnimDecoderGetNext(decoder.get(), &rgba, &time) == 0) throw BadInput("it is a damaged WebP file");
  image.pixels = rgb_image(image.stored);
  auto* rgb = image.pixels.data<uint8_t>();
  for (int64_t pixel = 0; pixel < int64_t{height} * width; ++pixel)
    std::copy_n(rgba + (4 * pixel), 3, rgb + (3 * pixel));
  if (WebPChunkIterator exif; WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(decoder.get()), "EXIF", 1, &exif) != 0) {
    image.orientation = exif_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
    WebPDemuxReleaseChunkIterator(&exif);
  }
  return image;
}

}  // namespace

Decoded decode(std::string_view file, Size least) {
  if (file.starts_with("\xff\xd8")) return decode_jpeg(file, least);
  if (file.starts_with("\x89PNG")) return PngReader(file).read();
  if (file.starts_with("RIFF") && file.size() > 12 && file.substr(8, 4) == "WEBP") return decode_webp(file);
  throw BadInput(file.empty() ? "the file is empty" : "it is not a JPEG, PNG or WebP image; convert it to one");
}

}  // namespace images
