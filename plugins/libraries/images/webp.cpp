#include <webp/demux.h>

#include <memory>

#include "formats.hpp"

namespace images {

/// The animation decoder also reads stills, and gives an animation's first frame.
Decoded decode_webp(std::string_view file) {
  int width = 0;
  int height = 0;
  if (WebPGetInfo(unsigned_bytes(file), file.size(), &width, &height) == 0) throw BadInput("it is a damaged WebP file");
  Decoded image{.stored = {height, width}};
  require_within_limit(image.stored);
  const WebPData data{unsigned_bytes(file), file.size()};
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(WebPAnimDecoderNew(&data, nullptr),
                                                                                   WebPAnimDecoderDelete);
  uint8_t* rgba = nullptr;
  int time = 0;
  if (!decoder || WebPAnimDecoderGetNext(decoder.get(), &rgba, &time) == 0) throw BadInput("it is a damaged WebP file");
  image.pixels = Tensor::copy_of(rgba, {height, width, 4}, SLUICE_UINT8);
  image.left_out.frames = WebPAnimDecoderHasMoreFrames(decoder.get()) != 0;
  if (WebPChunkIterator exif; WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(decoder.get()), "EXIF", 1, &exif) != 0) {
    image.orientation = exif_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
    WebPDemuxReleaseChunkIterator(&exif);
  }
  return image;
}

}  // namespace images
