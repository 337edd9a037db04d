// Label Studio names a photo by its address on the server. By default it exports no photos, so people add their own.
#pragma once

#include <algorithm>
#include <charconv>
#include <string>

namespace boxes {

/// With the byte for each "%20" and the like, and with slashes for backslashes.
inline std::string unescaped(std::string_view address) {
  std::string plain;
  for (size_t at = 0; at < address.size(); ++at) {
    unsigned byte = 0;
    const std::string_view digits = address.substr(at + 1, 2);
    const bool is_escape = address[at] == '%' && digits.size() == 2 &&
                           std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
    plain += is_escape ? static_cast<char>(byte) : address[at];
    if (is_escape) at += 2;
  }
  std::ranges::replace(plain, '\\', '/');
  return plain;
}

/// The name that a file had before it was uploaded: "my cat.jpg" for "/data/upload/3/0a1b2c3d-my%20cat.jpg".
inline std::string name_before_upload(std::string_view address) {
  constexpr size_t hash_digits = 8;
  std::string name = unescaped(address);
  if (const size_t query = name.find("?d="); query != std::string::npos) name.erase(0, query + 3);
  name.erase(0, name.rfind('/') + 1);
  if (name.find_first_not_of("0123456789abcdef") != hash_digits) return name;
  for (const std::string_view mark : {"-", "__"}) {
    if (name.compare(hash_digits, mark.size(), mark) == 0) return name.substr(hash_digits + mark.size());
  }
  return name;
}

}  // namespace boxes
