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
    const std::string encoding = sluice::encoding_of(original, encoding_);
    const std::optional<std::string> same = encoded(contents_, encoding);
    const size_t start = same ? original.find(*same) : std::string::npos;
    if (start == std::string::npos)
      throw sluice::BadInput(path_, ": its text cannot be written back to the same bytes; save it as UTF-8");
    const std::optional<std::string> bytes = encoded(edited(), encoding);
    if (!bytes) throw sluice::BadInput(path_, ": a new label cannot be spelt in ", encoding, "; save it as UTF-8");
    write_bytes(file, original.substr(0, start) + *bytes + original.substr(start + same->size()));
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
    if (encoding == "UTF-8") return text;
    std::string_view rest = text;
    std::string bytes = sluice::detail::Converter("UTF-8", encoding).convert(rest);
    return rest.empty() ? std::optional(std::move(bytes)) : std::nullopt;
  }

  std::string path_;
  std::string encoding_;
  std::string contents_;
  std::map<size_t, std::pair<size_t, std::string>> replacements_;  ///< from the start to the length and the new text
};

}  // namespace copying
