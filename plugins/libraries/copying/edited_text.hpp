// A text file with some parts replaced, and every other byte as it was.
#pragma once

#include "files.hpp"

namespace copying {

class EditedText {
 public:
  /// `encoding` is as for read_text_file.
  EditedText(std::string path, std::string encoding)
      : path_(std::move(path)),
        encoding_(std::move(encoding)),
        contents_(sluice::read_text_file(path_, SIZE_MAX, encoding_)) {}

  /// The original, as UTF-8.
  std::string_view contents() const { return contents_; }
  /// `part` lies within contents(), and overlaps no other that is replaced.
  void replace(std::string_view part, std::string with) {
    replacements_[part.data() - contents_.data()] = {part.size(), std::move(with)};
  }

  /// In the original's encoding, and with its byte-order mark.
  void write(const fs::path& file) const {
    const std::string original = sluice::read_file(path_);
    const std::string usual = encoding_.empty() ? "UTF-8" : encoding_;
    // The file's encoding is the one that gives its bytes back.
    for (const char* encoding : {usual.c_str(), "UTF-16LE", "UTF-16BE", "WINDOWS-1252", "UTF-32LE", "UTF-32BE"}) {
      const std::optional<std::string> same = encoded(contents_, encoding);
      const size_t start = same ? original.find(*same) : std::string::npos;
      if (start == std::string::npos) continue;
      const std::optional<std::string> bytes = encoded(edited(), encoding);
      if (!bytes) throw sluice::BadInput(path_, ": a new label cannot be spelt in ", encoding, "; save it as UTF-8");
      write_bytes(file, original.substr(0, start) + *bytes + original.substr(start + same->size()));
      return;
    }
    throw sluice::BadInput(path_, ": its text cannot be written back to the same bytes; save it as UTF-8");
  }

 private:
  std::string edited() const {
    std::string text;
    size_t from = 0;
    for (const auto& [start, replacement] : replacements_) {
      text.append(contents_, from, start - from).append(replacement.second);
      from = start + replacement.first;
    }
    return text.append(contents_, from);
  }

  /// Nothing if the encoding lacks a letter.
  static std::optional<std::string> encoded(std::string text, const std::string& encoding) {
    using namespace sluice::detail;
    if (encoding == "UTF-8") return text;
    void* opened = open_converter(encoding.c_str(), "UTF-8");
    if (reinterpret_cast<intptr_t>(opened) == -1) return std::nullopt;
    const auto close = [](void* converter) { close_converter(converter); };
    const std::unique_ptr<void, decltype(close)> converter(opened);
    std::string bytes((4 * text.size()) + 16, '\0');
    char* from = text.data();
    char* to = bytes.data();
    size_t left = text.size();
    size_t room = bytes.size();
    while (run_converter(converter.get(), &from, &left, &to, &room) == SIZE_MAX) {
      if (encoding != "WINDOWS-1252" || *from != '\xc2') return std::nullopt;
      *to++ = from[1];  // one of its undefined bytes, which was read as the control code of that number
      --room;
      from += 2;
      left -= 2;
    }
    run_converter(converter.get(), nullptr, nullptr, &to, &room);
    bytes.resize(bytes.size() - room);
    return bytes;
  }

  std::string path_;
  std::string encoding_;
  std::string contents_;
  std::map<size_t, std::pair<size_t, std::string>> replacements_;  ///< from the start to the length and the new text
};

}  // namespace copying
