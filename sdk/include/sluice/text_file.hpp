// Reading a file that a person saved, with errors that name it.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>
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

/// The length of the well-formed UTF-8 sequence that `bytes` starts with, or 0.
inline size_t utf8_length(std::string_view bytes) {
  const auto at = [&](size_t i) -> unsigned { return i < bytes.size() ? static_cast<unsigned char>(bytes[i]) : 0; };
  const unsigned lead = at(0);
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (at(1) < low || at(1) > high) return 0;
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  for (size_t i = 2; i < length; ++i) {
    if ((at(i) & 0xc0U) != 0x80) return 0;
  }
  return length;
}

/// How many of the first bytes are well-formed UTF-8. Asking iconv would take several times as long.
inline size_t utf8_prefix(std::string_view bytes) {
  size_t at = 0;
  while (at < bytes.size()) {
    if (uint64_t eight = 0; bytes.size() - at >= sizeof eight) {
      std::memcpy(&eight, &bytes[at], sizeof eight);
      if ((eight & 0x8080808080808080U) == 0) {  // all ASCII
        at += sizeof eight;
        continue;
      }
    }
    const size_t length = static_cast<unsigned char>(bytes[at]) < 0x80 ? 1 : utf8_length(bytes.substr(at));
    if (length == 0) break;
    at += length;
  }
  return at;
}

inline bool is_utf8(std::string_view bytes) { return utf8_prefix(bytes) == bytes.size(); }

namespace detail {

// The C library's iconv. In a conda environment <iconv.h> is GNU libiconv's, which every plugin would have to link.
void* open_converter(const char* to, const char* from) __asm__("iconv_open");
size_t run_converter(void* converter, char** from, size_t* left, char** to, size_t* room) __asm__("iconv");
int close_converter(void* converter) __asm__("iconv_close");

/// The number of the line that `start` ends in, whichever line ends it has.
inline int64_t last_line(std::string_view start) {
  return 1 + std::max(std::ranges::count(start, '\n'), std::ranges::count(start, '\r'));
}

/// `bytes` as UTF-8. Where the rest does not start with a character, `mend(rest, out)` moves past that, or throws.
template <class Mend>
std::string decode(std::string_view bytes, const std::string& encoding, const Mend& mend) {
  void* opened = open_converter("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1) {
    throw BadInput("this system does not know the encoding \"", encoding, "\"; `iconv -l` lists those that it does");
  }
  const auto close = [](void* converter) { close_converter(converter); };
  const std::unique_ptr<void, decltype(close)> converter(opened);
  std::string out;
  std::array<char, 4096> piece;  // NOLINT(*-member-init): iconv fills it
  const auto convert = [&](char** from, size_t* left) {
    char* to = piece.data();
    size_t room = piece.size();
    const bool is_stuck = run_converter(converter.get(), from, left, &to, &room) == SIZE_MAX && errno != E2BIG;
    out.append(piece.data(), to);
    return !is_stuck;
  };
  while (!bytes.empty()) {
    char* from = const_cast<char*>(bytes.data());  // NOLINT(*-const-cast): iconv only reads it
    size_t left = bytes.size();
    const bool is_sound = convert(&from, &left);
    bytes = {from, left};
    if (!is_sound) mend(bytes, out);
  }
  convert(nullptr, nullptr);  // some encodings hold a letter back until they see whether an accent follows
  return out;
}

inline void drop_byte_order_marks(std::string& contents) {
  size_t marks = 0;
  while (std::string_view(contents).substr(marks).starts_with("\xef\xbb\xbf")) marks += 3;
  contents.erase(0, marks);
}

/// Calls `on_fallback(line)` before it takes the bytes for Windows-1252.
template <class OnFallback>
std::string decode_unnamed(std::string bytes, const OnFallback& on_fallback) {
  const bool has_mark = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  const bool alternates = bytes.size() >= 4 && (bytes[0] == 0) != (bytes[1] == 0) &&
                          (bytes[0] == 0) == (bytes[2] == 0) && (bytes[1] == 0) == (bytes[3] == 0);
  if (has_mark || alternates) {
    const bool is_big_endian = bytes[0] == (has_mark ? '\xfe' : '\0');
    bytes.resize(bytes.size() / 2 * 2);
    bytes = decode(bytes, is_big_endian ? "UTF-16BE" : "UTF-16LE", [](std::string_view& rest, std::string& out) {
      out += "\ufffd";  // for half of a surrogate pair
      rest.remove_prefix(2);
    });
  }
  drop_byte_order_marks(bytes);
  const size_t sound = utf8_prefix(bytes);
  if (sound == bytes.size()) return bytes;
  on_fallback(last_line(std::string_view(bytes).substr(0, sound)));
  return decode(bytes, "WINDOWS-1252", [](std::string_view& rest, std::string& out) {
    out += {'\xc2', rest[0]};  // like Windows, take its five undefined bytes for the control codes of that number
    rest.remove_prefix(1);
  });
}

inline std::string decode_named(std::string_view bytes, const std::string& path, const std::string& encoding) {
  std::optional<int64_t> wrong_line;
  std::string contents = within(path, [&] {
    return decode(bytes, encoding, [&](std::string_view& rest, const std::string& out) {
      wrong_line = last_line(out);
      rest = {};
    });
  });
  // glibc lets through code points past the end of Unicode.
  if (!is_utf8(contents)) wrong_line = last_line(std::string_view(contents).substr(0, utf8_prefix(contents)));
  if (wrong_line) {
    throw BadInput(path, ", line ", *wrong_line, ": has a byte that is not ", encoding,
                   R"(; correct that line, or set "encoding" to the one that the file was saved in)");
  }
  drop_byte_order_marks(contents);
  return contents;
}

}  // namespace detail

/// UTF-8 without a byte-order mark, from UTF-8, UTF-16 or, failing those, Windows-1252.
inline std::string to_utf8(std::string bytes) {
  return detail::decode_unnamed(std::move(bytes), [](int64_t /*line*/) {});
}

/// The file as UTF-8. A plugin that has the option "encoding" passes its value, which is any name that iconv knows, or
/// "" while it is unset. Without a name the rule of to_utf8 holds, with a warning if it ends in Windows-1252.
inline std::string read_text_file(const std::string& path, size_t max_bytes = SIZE_MAX,
                                  const std::optional<std::string>& encoding = std::nullopt) {
  constexpr const char* unpack = "unpack it, or export it from its program as plain text";
  std::string contents = read_file(path, max_bytes);
  if (contents.starts_with("PK\x03\x04")) throw BadInput(path, ": is not a text file; ", unpack);
  std::optional<int64_t> foreign_line;
  if (encoding && !encoding->empty()) {
    contents = detail::decode_named(contents, path, *encoding);
  } else {
    contents = within(
        path, [&] { return detail::decode_unnamed(std::move(contents), [&](int64_t line) { foreign_line = line; }); });
  }
  if (const size_t zero = contents.find('\0'); zero != std::string::npos) {
    throw BadInput(path, ": is not a text file, since line ",
                   detail::last_line(std::string_view(contents).substr(0, zero)),
                   " has a zero byte; remove that from the file, ", unpack);
  }
  if (foreign_line) {
    warn(path, ", line ", *foreign_line, ": has a byte that is not UTF-8, so the whole file is read in the encoding ",
         "Windows-1252; if that garbles it, correct that line or ",
         encoding ? R"(set "encoding" to the one that it was saved in)" : "save the file as UTF-8");
  }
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
