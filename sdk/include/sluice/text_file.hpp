// Reading a file that a person saved, with errors that name it.
#pragma once

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <system_error>

#include "host.hpp"

namespace sluice {

inline std::string last_system_error() { return std::generic_category().message(errno); }

inline std::string read_file(const std::string& path, size_t max_bytes = SIZE_MAX) {
  const auto close = [](std::FILE* open) { static_cast<void>(std::fclose(open)); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw BadInput(path, ": cannot be opened (", last_system_error(), "); check the path");
  std::error_code unknown;
  size_t expected = std::filesystem::file_size(path, unknown);
  if (unknown) expected = 0;  // a pipe has no size
  std::string bytes;
  size_t filled = 0;
  while (filled == bytes.size() && std::max(filled, expected) <= max_bytes) {
    within(path, [&] { bytes.resize(std::max(expected + 1, 2 * filled)); });
    filled += std::fread(bytes.data() + filled, 1, bytes.size() - filled, file.get());
  }
  if (std::ferror(file.get()) != 0)
    throw BadInput(path, ": cannot be read (", last_system_error(), "); check the path");
  if (std::max(filled, expected) > max_bytes)
    throw BadInput(path, ": is larger than the limit of ", max_bytes >> 20U, " MiB");
  bytes.resize(filled);
  return bytes;
}

namespace detail {

// The C library's iconv. In a conda environment <iconv.h> is GNU libiconv's, which every plugin would have to link.
void* open_converter(const char* to, const char* from) __asm__("iconv_open");
size_t run_converter(void* converter, char** from, size_t* left, char** to, size_t* room) __asm__("iconv");
int close_converter(void* converter) __asm__("iconv_close");

class Converter {
 public:
  Converter(const std::string& from, const std::string& to) : handle_(open_converter(to.c_str(), from.c_str())) {
    if (reinterpret_cast<intptr_t>(handle_) != -1) return;
    throw BadInput("this system does not know the encoding \"", from == "UTF-8" ? to : from,
                   "\"; `iconv -l` lists those that it does");
  }
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;
  ~Converter() { close_converter(handle_); }

  /// Moves `rest` past as many characters as are sound and fit into `room`. Returns the part of `room` that they fill.
  template <class Unit>
  std::span<Unit> fill(std::string_view& rest, std::span<Unit> room) {
    char* from = const_cast<char*>(rest.data());  // NOLINT(*-const-cast): iconv only reads it
    char* to = reinterpret_cast<char*>(room.data());
    size_t left = rest.size();
    size_t unfilled = room.size_bytes();
    // At the end, some encodings give up a letter that they held back to see whether an accent follows.
    run_converter(handle_, rest.empty() ? nullptr : &from, &left, &to, &unfilled);
    rest.remove_prefix(rest.size() - left);
    return room.first(room.size() - (unfilled / sizeof(Unit)));
  }

  /// Leaves in `rest` whatever follows the last character that can be converted.
  std::string convert(std::string_view& rest) {
    std::string converted;
    std::string piece(std::min<size_t>((4 * rest.size()) + 16, 1U << 16U), '\0');
    for (size_t before = SIZE_MAX; rest.size() < before;) {
      before = rest.size();
      converted.append(piece, 0, fill<char>(rest, piece).size());
    }
    return converted;
  }

 private:
  void* handle_;
};

inline size_t ascii_prefix(std::string_view bytes) {
  size_t at = 0;
  for (uint64_t eight = 0; at + sizeof eight <= bytes.size(); at += sizeof eight) {
    std::memcpy(&eight, &bytes[at], sizeof eight);
    if ((eight & 0x8080808080808080U) != 0) break;
  }
  while (at < bytes.size() && static_cast<unsigned char>(bytes[at]) < 0x80) ++at;
  return at;
}

/// The number of the line that `start` ends in, whichever line ends it has.
inline int64_t last_line(std::string_view start) {
  return 1 + std::max(std::ranges::count(start, '\n'), std::ranges::count(start, '\r'));
}

inline void drop_byte_order_marks(std::string& contents) {
  size_t marks = 0;
  while (std::string_view(contents).substr(marks).starts_with("\xef\xbb\xbf")) marks += 3;
  contents.erase(0, marks);
}

/// What the XML declaration at the start of `bytes` names, or "".
inline std::string declared_encoding(std::string_view bytes) {
  if (!bytes.starts_with("<?xml")) return "";
  const std::string_view declaration = bytes.substr(0, bytes.find("?>"));
  const size_t quote = declaration.find_first_of("\"'", declaration.find("encoding"));
  if (quote == std::string_view::npos) return "";
  const std::string_view rest = declaration.substr(quote + 1);
  const std::string_view name = rest.substr(0, rest.find(declaration[quote]));
  // .NET declares UTF-16 in files that it saves as UTF-8. Had it been so, the declaration would not have read as ASCII.
  return name.ends_with("-16") && name.size() == 6 ? "" : std::string(name);
}

}  // namespace detail

/// How many of the first bytes are well-formed UTF-8.
inline size_t utf8_prefix(std::string_view bytes) {
  std::string_view rest = bytes.substr(detail::ascii_prefix(bytes));
  while (!rest.empty()) {
    thread_local detail::Converter converter("UTF-8", "WCHAR_T");
    std::array<wchar_t, 1024> room;  // NOLINT(*-member-init): iconv fills it
    std::string_view after = rest;
    const std::span<wchar_t> letters = converter.fill<wchar_t>(after, room);
    // glibc lets through code points past the end of Unicode.
    const auto beyond = std::find_if(letters.begin(), letters.end(), [](wchar_t letter) { return letter > 0x10ffff; });
    if (beyond == letters.begin()) break;
    if (beyond == letters.end()) {
      rest = after.substr(detail::ascii_prefix(after));
    } else {
      converter.fill(rest, letters.first(beyond - letters.begin()));
    }
  }
  return bytes.size() - rest.size();
}

inline bool is_utf8(std::string_view bytes) { return utf8_prefix(bytes) == bytes.size(); }

/// What a file's byte-order mark says, or else `named`, or else its XML declaration; failing all three, UTF-8.
inline std::string encoding_of(std::string_view bytes, const std::string& named = "") {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xef\xbb\xbf")) return "UTF-8";
  if (bytes.starts_with("\xff\xfe")) return bytes.starts_with("\xff\xfe\0\0"sv) ? "UTF-32LE" : "UTF-16LE";
  if (bytes.starts_with("\xfe\xff")) return "UTF-16BE";
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32BE";
  if (!named.empty()) return named;
  const std::string declared = detail::declared_encoding(bytes);
  return declared.empty() || declared == "utf-8" ? "UTF-8" : declared;
}

/// For bytes that must be shown whatever they are, such as a file's name. One that is no text is written as in \xe9.
inline std::string to_utf8(std::string bytes) {
  if (const std::string marked = encoding_of(bytes, "UTF-8"); marked != "UTF-8") {
    std::string_view rest = bytes;
    std::string converted = detail::Converter(marked, "UTF-8").convert(rest);
    bytes = std::move(converted.append(rest));
  }
  detail::drop_byte_order_marks(bytes);
  constexpr std::string_view digits = "0123456789abcdef";
  std::string shown;
  for (std::string_view rest = bytes; !rest.empty();) {
    const size_t sound = utf8_prefix(rest);
    shown += rest.substr(0, sound);
    if (sound == rest.size()) break;
    const auto byte = static_cast<unsigned char>(rest[sound]);
    shown += {'\\', 'x', digits[byte >> 4U], digits[byte & 0xfU]};
    rest.remove_prefix(sound + 1);
  }
  return shown;
}

/// The file as UTF-8, from the encoding that encoding_of gives. A byte that does not fit is refused with its line.
/// A plugin that has the option "encoding" passes its value, which is any name that iconv knows, or "" while it is
/// unset.
inline std::string read_text_file(const std::string& path, size_t max_bytes = SIZE_MAX,
                                  const std::optional<std::string>& encoding = std::nullopt) {
  constexpr const char* unpack = "unpack it, or export it from its program as plain text";
  std::string contents = read_file(path, max_bytes);
  if (contents.starts_with("PK\x03\x04")) throw BadInput(path, ": is not a text file; ", unpack);
  const std::string saved_in = encoding_of(contents, encoding.value_or(""));
  bool is_whole = true;
  if (saved_in != "UTF-8") {
    within(path, [&] {
      std::string_view rest = contents;
      std::string converted = detail::Converter(saved_in, "UTF-8").convert(rest);
      is_whole = rest.empty();
      contents = std::move(converted);
    });
  }
  const auto line_at = [&](size_t at) { return detail::last_line(std::string_view(contents).substr(0, at)); };
  if (const size_t zero = contents.find('\0'); zero != std::string::npos) {
    throw BadInput(path, ": is not a text file, since line ", line_at(zero),
                   " has a zero byte; remove that from the file, ", unpack, ". If it is UTF-16, ",
                   encoding ? R"(set "encoding" to "UTF-16LE" or "UTF-16BE")" : "save it as UTF-8");
  }
  if (const size_t sound = utf8_prefix(contents); sound < contents.size() || !is_whole) {
    throw BadInput(path, ", line ", line_at(sound), ": has a byte that is not ", saved_in, "; correct that line, or ",
                   encoding ? text(R"(set "encoding" to the one that the file was saved in, such as )",
                                   saved_in == "windows-1252" ? R"("latin1" or "macintosh")" : R"("windows-1252")")
                            : "save the file in the encoding UTF-8",
                   !encoding && path.ends_with(".csv") ? R"(, which Excel calls "CSV UTF-8")" : "");
  }
  detail::drop_byte_order_marks(contents);
  if (contents.ends_with('\x1a')) contents.pop_back();  // DOS's end-of-file mark
  return contents;
}

/// Without the spaces, no-break spaces and tabs at either end.
inline std::string_view trimmed(std::string_view cell) {
  constexpr std::string_view no_break_space = "\xc2\xa0";
  const auto blank = [](char c) { return c == ' ' || c == '\t'; };
  while (!cell.empty() && (blank(cell.front()) || cell.starts_with(no_break_space))) {
    cell.remove_prefix(blank(cell.front()) ? 1 : 2);
  }
  while (!cell.empty() && (blank(cell.back()) || cell.ends_with(no_break_space))) {
    cell.remove_suffix(blank(cell.back()) ? 1 : 2);
  }
  return cell;
}

inline std::string lower_case(std::string_view word) {
  std::string lower(word);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c;
  return lower;
}

}  // namespace sluice
