#include <png.h>

#include <bit>

#include "formats.hpp"

namespace images {
namespace {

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
    require([&] {
      // Of the optional chunks, only two matter. They are kept as they are stored, and the others are not unpacked.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_ALWAYS, reinterpret_cast<png_const_bytep>("eXIf\0acTL"), 2);
      png_read_info(png_, info_);
    });
    Decoded image{.stored = {png_get_image_height(png_, info_), png_get_image_width(png_, info_)}};
    require_within_limit(image.stored);
    image.pixels = read_pixels(image.stored);
    // eXIf may follow the pixels. They are whole by now, so damage from here on does not refuse the image.
    attempt([&] { png_read_end(png_, info_); });
    png_unknown_chunkp chunks = nullptr;
    const int count = png_get_unknown_chunks(png_, info_, &chunks);
    for (const png_unknown_chunk& chunk : std::span(chunks, count)) {
      const std::string_view name = reinterpret_cast<const char*>(chunk.name);
      const std::string_view contents(reinterpret_cast<const char*>(chunk.data), chunk.size);
      if (name == "eXIf") image.orientation = exif_orientation(contents);
      if (name == "acTL") image.left_out.frames = number_at(contents, 0, 4, true) > 1;
    }
    return image;
  }

 private:
  Tensor read_pixels(Size size) {
    int passes = 0;
    require([&] {
      png_set_expand(png_);
      if constexpr (std::endian::native == std::endian::little) png_set_swap(png_);
      passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    const int64_t channels = png_get_channels(png_, info_);
    const auto read_rows = [&](auto* values) {
      require([&] {
        for (int64_t row = 0; row < passes * size.height; ++row)
          png_read_row(png_, reinterpret_cast<png_bytep>(values + (row % size.height * size.width * channels)),
                       nullptr);
      });
    };
    if (png_get_bit_depth(png_, info_) == 16) {
      std::vector<uint16_t> values(size.pixels() * channels);
      read_rows(values.data());
      return fractions(values.data(), size, channels, 16);
    }
    Tensor pixels = blank_pixels(size, channels);
    read_rows(pixels.data<uint8_t>());
    return pixels;
  }

  /// Whether `work` met no error. libpng reports one by jumping, so `work` must hold nothing that needs destroying.
  bool attempt(const auto& work) {
    if (setjmp(png_jmpbuf(png_)) != 0) return false;  // NOLINT(*-setjmp-longjmp)
    work();
    return true;
  }
  void require(const auto& work) {
    if (!attempt(work)) throw BadInput("it is a damaged PNG (", reason_, ')');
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

}  // namespace

Decoded decode_png(std::string_view file) { return PngReader(file).read(); }

bool is_deep_png(std::string_view start) {
  constexpr size_t place_of_bit_depth = 24;
  return number_at(start, place_of_bit_depth, 1, true) == 16;
}

}  // namespace images
