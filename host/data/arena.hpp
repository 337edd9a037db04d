// Scratch memory for one sample at a time.
#pragma once

#include <cstdlib>
#include <memory>
#include <sluice/host.hpp>
#include <vector>

namespace sluice {

class Arena {
 public:
  /// A blank sample that allocates here. Memory given to the one before it is reused.
  sluice_sample fresh_sample(int64_t index) {
    used_ = 0;
    auto sample = sized<sluice_sample>(
        this, +[](void* self, size_t bytes) { return static_cast<Arena*>(self)->allocate(bytes); });
    sample.index = index;
    return sample;
  }

 private:
  struct Block {
    std::unique_ptr<void, decltype(&std::free)> memory{nullptr, std::free};
    size_t bytes = 0;
  };

  /// Samples ask for much the same sizes in the same order, so the nth request reuses the nth block.
  void* allocate(size_t bytes) {
    if (used_ == blocks_.size()) blocks_.emplace_back();
    Block& block = blocks_[used_++];
    if (block.bytes < bytes || !block.memory) {
      block.memory.reset(std::malloc(bytes + 1));  // NOLINT(*-no-malloc): it must not be zeroed, and must not throw
      block.bytes = bytes;
    }
    return block.memory.get();
  }

  std::vector<Block> blocks_;
  size_t used_ = 0;
};

}  // namespace sluice
