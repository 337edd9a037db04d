// LZF, which h5py offers as compression="lzf" but which the HDF5 library lacks.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace h5 {

/// Empty if `packed` is damaged, or unpacks to more than `limit` bytes.
inline std::optional<std::vector<uint8_t>> unpack_lzf(std::span<const uint8_t> packed, size_t limit) {
  std::vector<uint8_t> out;
  for (size_t at = 0; at < packed.size() && out.size() <= limit;) {
    const size_t tag = packed[at++];
    const size_t left = packed.size() - at;
    if (tag < 32) {  // the next tag + 1 bytes as they are
      if (left <= tag) return std::nullopt;
      out.insert(out.end(), &packed[at], &packed[at] + tag + 1);
      at += tag + 1;
      continue;
    }
    // A copy of earlier output: three bits of length, which may go on in a byte, and thirteen of distance.
    size_t length = tag / 32;
    if (left < (length == 7 ? 2U : 1U)) return std::nullopt;
    if (length == 7) length += packed[at++];
    const size_t distance = (tag % 32 * 256) + packed[at++] + 1;
    if (distance > out.size()) return std::nullopt;
    for (size_t i = 0; i < length + 2; ++i) out.push_back(out[out.size() - distance]);
  }
  return out.size() <= limit ? std::optional(std::move(out)) : std::nullopt;
}

}  // namespace h5
