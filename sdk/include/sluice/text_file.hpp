// Reading a file that a person saved, with errors that name it.
#pragma once

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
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
    bytes.resize(std::max(expected + 1, 2 * filled));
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

inline bool is_utf8(std::string_view bytes) {
  for (size_t at = 0, length = 0; at < bytes.size(); at += length) {
    length = static_cast<unsigned char>(bytes[at]) < 0x80 ? 1 : utf8_length(bytes.substr(at));
    if (length == 0) return false;
  }
  return true;
}

namespace detail {
inline void append_utf8(std::string& out, uint32_t point) {
  const unsigned trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  out += static_cast<char>(trailing == 0 ? point : (0xff80U >> trailing) | (point >> (6 * trailing)));
  for (unsigned i = trailing; i-- > 0;) out += static_cast<char>(0x80U | ((point >> (6 * i)) & 0x3fU));
}

inline std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) -> uint32_t {
    return (static_cast<uint8_t>(bytes[at + (big_endian ? 0 : 1)]) * 256U) +
           static_cast<uint8_t>(bytes[at + (big_endian ? 1 : 0)]);
  };
  std::string out;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    uint32_t point = unit(at);
    if ((point & 0xfc00U) == 0xd800 && at + 3 < bytes.size() && (unit(at + 2) & 0xfc00U) == 0xdc00) {
      point = 0x10000 + ((point - 0xd800) << 10U) + (unit(at += 2) - 0xdc00);
    }
    append_utf8(out, (point & 0xfffff800U) == 0xd800 ? 0xfffd : point);
  }
  return out;
}

inline std::string from_windows_1252(std::string_view bytes) {
  constexpr std::u16string_view special = u"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";
  std::string out;
  for (const char character : bytes) {
    const uint32_t byte = static_cast<uint8_t>(character);
    append_utf8(out, byte >= 0x80 && byte < 0xa0 ? special[byte - 0x80] : byte);
  }
  return out;
}
}  // namespace detail

/// UTF-8 without a byte-order mark, from UTF-8, UTF-16 or, failing those, Windows-1252.
inline std::string to_utf8(std::string bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    bytes = detail::from_utf16(bytes, bytes[0] == '\xfe');
  } else if (bytes.size() >= 4 && (bytes[0] == 0) != (bytes[1] == 0) && (bytes[0] == 0) == (bytes[2] == 0) &&
             (bytes[1] == 0) == (bytes[3] == 0)) {
    bytes = detail::from_utf16(bytes, bytes[0] == 0);
  }
  size_t marks = 0;
  while (std::string_view(bytes).substr(marks).starts_with("\xef\xbb\xbf")) marks += 3;
  bytes.erase(0, marks);
  return is_utf8(bytes) ? std::move(bytes) : detail::from_windows_1252(bytes);
}

inline std::string read_text_file(const std::string& path, size_t max_bytes = SIZE_MAX) {
  std::string contents = to_utf8(read_file(path, max_bytes));
  if (contents.starts_with("PK\x03\x04") || contents.find('\0') != std::string::npos) {
    throw BadInput(path, ": is not a text file; unpack it, or export it from its program as plain text");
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
