// XXH3 digests of bytes and of files.
#pragma once

#include "files/durable.hpp"

namespace sluice {

uint64_t hash_of(std::string_view bytes, uint64_t seed = 0);

/// Of the whole file if it has at most `most_bytes`, else of that many bytes in evenly spaced blocks. 0 if it cannot be
/// read.
uint64_t hash_of_file(const char* path, int64_t size, int64_t most_bytes);
inline uint64_t hash_of_file(const fs::path& path) {
  const auto size = static_cast<int64_t>(fs::file_size(path));
  return hash_of_file(path.c_str(), size, size);
}

}  // namespace sluice
