#include "files/digest.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

namespace sluice {

uint64_t hash_of(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

uint64_t hash_of_file(const char* path, int64_t size, int64_t most_bytes) {
  constexpr int64_t largest_block = int64_t{1} << 18U;
  constexpr int64_t least_blocks = 16;
  thread_local std::vector<char> block(largest_block);
  const int64_t block_bytes = size <= most_bytes ? largest_block : std::min(largest_block, most_bytes / least_blocks);
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return 0;
  const int64_t stride = size <= most_bytes ? block_bytes : size / (most_bytes / block_bytes);
  uint64_t hash = 1;
  for (int64_t at = 0; at < size && hash != 0; at += stride) {
    const ssize_t got = pread(file, block.data(), std::min(block_bytes, size - at), at);
    hash = got < 0 ? 0 : hash_of({block.data(), static_cast<size_t>(got)}, hash);
  }
  close(file);
  return hash;
}

}  // namespace sluice
