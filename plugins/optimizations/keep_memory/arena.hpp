// Large blocks, cut from stretches of huge pages and joined again as they are freed. So tensors of any sizes share the
// same memory, and the processor needs few page table entries to reach it.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <map>
#include <set>

namespace memory {

class Arena {
 public:
  /// The smallest gap that fits; null if there is none.
  void* take(size_t size) {
    const auto found = by_size_.lower_bound({size, nullptr});
    if (found == by_size_.end()) return nullptr;
    const auto [room, start] = *found;
    remove_gap(start);
    if (room > size) add_gap(start + size, room - size);
    return start;
  }

  /// Adds a gap of at least `size`, in place of any stretch that is wholly free. False if the system has no memory.
  bool grow(size_t size) {
    give_back();
    size = std::max(least_stretch, (size + huge_page - 1) / huge_page * huge_page);
    // The spare end lets it begin on a huge page, and keeps its gaps from joining a neighbour's.
    void* mapped = mmap(nullptr, size + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return false;
    std::byte* start = static_cast<std::byte*>(mapped) + (-reinterpret_cast<uintptr_t>(mapped) % huge_page);
#ifdef MADV_HUGEPAGE
    madvise(start, size, MADV_HUGEPAGE);  // only advice: without it the pages are small
#endif
    stretches_[start] = {mapped, size};
    add_gap(start, size);
    return true;
  }

  void release(void* block, size_t size) {
    auto* start = static_cast<std::byte*>(block);
    if (gaps_.contains(start + size)) size += remove_gap(start + size);
    if (const auto after = gaps_.lower_bound(start); after != gaps_.begin()) {
      const auto [before, its_size] = *std::prev(after);
      if (before + its_size == start) size += remove_gap(start = before);
    }
    add_gap(start, size);
  }

  /// Returns the stretches that are wholly free to the system.
  void give_back() {
    std::erase_if(stretches_, [&](const auto& entry) {
      const auto& [start, stretch] = entry;
      const auto gap = gaps_.find(start);
      if (gap == gaps_.end() || gap->second != stretch.size) return false;
      remove_gap(start);
      munmap(stretch.mapped, stretch.size + huge_page);
      return true;
    });
  }

 private:
  struct Stretch {
    void* mapped;
    size_t size;
  };
  static constexpr size_t huge_page = size_t{2} << 20U;
  static constexpr size_t least_stretch = size_t{256} << 20U;  // only the part that is used takes memory

  void add_gap(std::byte* start, size_t size) {
    gaps_[start] = size;
    by_size_.emplace(size, start);
  }
  size_t remove_gap(std::byte* start) {
    const size_t size = gaps_.extract(start).mapped();
    by_size_.erase({size, start});
    return size;
  }

  std::map<std::byte*, Stretch> stretches_;
  std::map<std::byte*, size_t> gaps_;
  std::set<std::pair<size_t, std::byte*>> by_size_;
};

}  // namespace memory
