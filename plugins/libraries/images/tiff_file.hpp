// An open TIFF file, whose library reports to it and not to the terminal.
#pragma once

#include <tiffio.h>

#include <cstdio>
#include <memory>

#include "formats.hpp"

namespace images {

class TiffFile {
 public:
  struct Path {
    const std::string& name;
  };

  explicit TiffFile(std::string_view bytes) : bytes_(bytes) {
    const auto read = [](thandle_t self, void* into, tmsize_t count) {
      TiffFile& file = *static_cast<TiffFile*>(self);
      if (file.position_ >= file.bytes_.size()) return tmsize_t{0};
      const size_t taken = file.bytes_.copy(static_cast<char*>(into), count, file.position_);
      file.position_ += taken;
      return static_cast<tmsize_t>(taken);
    };
    const auto write = [](thandle_t /*self*/, void* /*from*/, tmsize_t /*count*/) { return tmsize_t{-1}; };
    const auto seek = [](thandle_t self, toff_t offset, int origin) {
      TiffFile& file = *static_cast<TiffFile*>(self);
      if (origin == SEEK_CUR) offset += file.position_;
      if (origin == SEEK_END) offset += file.bytes_.size();
      return file.position_ = offset;
    };
    const auto close = [](thandle_t /*self*/) { return 0; };
    const auto size = [](thandle_t self) { return toff_t{static_cast<TiffFile*>(self)->bytes_.size()}; };
    tiff_.reset(TIFFClientOpenExt("", "rm", this, read, write, seek, close, size, nullptr, nullptr, options().get()));
  }
  /// Reads no more of the file than is asked for.
  explicit TiffFile(Path path) { tiff_.reset(TIFFOpenExt(path.name.c_str(), "rmO", options().get())); }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile() = default;

  /// Null if the file could not be opened.
  TIFF* get() const { return tiff_.get(); }

  /// A tag of the current page. `Value` must be the type that libtiff documents for it.
  template <class Value>
  Value tag(uint32_t name, Value fallback = 0) const {
    TIFFGetFieldDefaulted(get(), name, &fallback);
    return fallback;
  }

  [[noreturn]] void refuse() const {
    std::string_view reason = reason_;
    if (reason.starts_with(": ")) reason.remove_prefix(2);  // where libtiff would put the file's name
    throw BadInput("it is a damaged TIFF", reason.empty() ? "" : sluice::text(" (", reason, ')'));
  }

  static constexpr tmsize_t max_block_bytes = tmsize_t{1} << 31U;

 private:
  std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options() {
    std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> all(TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    if (!all) throw std::bad_alloc();
    TIFFOpenOptionsSetMaxSingleMemAlloc(all.get(), max_block_bytes);
    TIFFOpenOptionsSetErrorHandlerExtR(all.get(), keep_reason, &reason_);
    TIFFOpenOptionsSetWarningHandlerExtR(all.get(), keep_reason, nullptr);
    return all;
  }

  [[gnu::format(printf, 4, 0)]] static int keep_reason(TIFF* /*tiff*/, void* reason, const char* /*function*/,
                                                       const char* format, va_list arguments) {
    std::array<char, 200> message{};
    if (reason != nullptr && std::vsnprintf(message.data(), message.size(), format, arguments) > 0)
      *static_cast<std::string*>(reason) = message.data();
    return 1;  // handled
  }

  std::string_view bytes_;
  toff_t position_ = 0;
  std::string reason_;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

}  // namespace images
