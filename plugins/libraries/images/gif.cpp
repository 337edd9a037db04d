#include <gif_lib.h>

#include "formats.hpp"

namespace images {
namespace {

/// Reads record by record, since giflib's one-call reader would unpack every frame of an animation.
class GifReader {
 public:
  explicit GifReader(std::string_view file) : rest_(file) {
    const auto take = [](GifFileType* gif, GifByteType* into, int count) {
      std::string_view& rest = *static_cast<std::string_view*>(gif->UserData);
      const size_t taken = rest.copy(reinterpret_cast<char*>(into), count);
      rest.remove_prefix(taken);
      return static_cast<int>(taken);
    };
    int error = 0;
    gif_ = DGifOpen(&rest_, take, &error);
    if (gif_ == nullptr) refuse(error);
  }
  GifReader(const GifReader&) = delete;
  GifReader& operator=(const GifReader&) = delete;
  ~GifReader() { DGifCloseFile(gif_, nullptr); }

  Decoded read() {
    if (!find_frame() || DGifGetImageDesc(gif_) == GIF_ERROR) refuse(gif_->Error);
    const GifImageDesc& frame = gif_->Image;
    require_within_limit({frame.Height, frame.Width});
    Decoded image{.stored = {std::max(gif_->SHeight, frame.Top + frame.Height),
                             std::max(gif_->SWidth, frame.Left + frame.Width)}};
    require_within_limit(image.stored);
    const std::vector<uint8_t> indices = read_indices(image.stored);
    const ColorMapObject* palette = frame.ColorMap != nullptr ? frame.ColorMap : gif_->SColorMap;
    if (palette == nullptr) refuse(D_GIF_ERR_NO_COLOR_MAP);
    const bool has_alpha = control_.TransparentColor != NO_TRANSPARENT_COLOR;
    image.pixels = blank_pixels(image.stored, has_alpha ? 4 : 3);
    auto* out = image.pixels.data<uint8_t>();
    for (const uint8_t index : indices) {
      const GifColorType colour = index < palette->ColorCount ? palette->Colors[index] : GifColorType{};
      for (const uint8_t value : {colour.Red, colour.Green, colour.Blue}) *out++ = value;
      if (has_alpha) *out++ = index == control_.TransparentColor ? 0 : 255;
    }
    image.left_out.frames = find_frame();
    return image;
  }

 private:
  [[noreturn]] static void refuse(int error) {
    const char* reason = GifErrorString(error);
    throw BadInput("it is a damaged GIF (", reason != nullptr ? reason : "it has no picture", ')');
  }

  /// Passes over extensions. False at the end of the file, or at damage.
  bool find_frame() {
    GifRecordType record = UNDEFINED_RECORD_TYPE;
    while (DGifGetRecordType(gif_, &record) == GIF_OK && record == EXTENSION_RECORD_TYPE) {
      int code = 0;
      GifByteType* block = nullptr;  // its length, then its bytes
      if (DGifGetExtension(gif_, &code, &block) == GIF_ERROR) return false;
      if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr) DGifExtensionToGCB(block[0], block + 1, &control_);
      while (block != nullptr) {
        if (DGifGetExtensionNext(gif_, &block) == GIF_ERROR) return false;
      }
    }
    return record == IMAGE_DESC_RECORD_TYPE;
  }

  /// The frame's places in the palette, on a canvas of `size`.
  std::vector<uint8_t> read_indices(Size size) const {
    const GifImageDesc& frame = gif_->Image;
    std::vector<uint8_t> indices(size.pixels(), static_cast<uint8_t>(std::max(control_.TransparentColor, 0)));
    const auto read_rows = [&](int first, int step) {
      for (int y = first; y < frame.Height; y += step) {
        if (DGifGetLine(gif_, &indices[((frame.Top + y) * size.width) + frame.Left], frame.Width) == GIF_ERROR)
          refuse(gif_->Error);
      }
    };
    if (frame.Interlace) {
      for (const auto& [first, step] : {std::pair{0, 8}, {4, 8}, {2, 4}, {1, 2}}) read_rows(first, step);
    } else {
      read_rows(0, 1);
    }
    return indices;
  }

  std::string_view rest_;
  GifFileType* gif_ = nullptr;
  GraphicsControlBlock control_{.TransparentColor = NO_TRANSPARENT_COLOR};
};

}  // namespace

Decoded decode_gif(std::string_view file) { return GifReader(file).read(); }

}  // namespace images
