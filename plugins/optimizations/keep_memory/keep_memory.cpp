#include <bit>
#include <mutex>
#include <sluice/optimization.hpp>
#include <unordered_map>

#include "arena.hpp"

namespace {

using namespace sluice;

/// Small freed blocks wait here for the next tensor of their size, so a step neither asks the system for memory nor
/// faults its pages in again. The block freed last is handed out first, while it is still in the cache.
class Pool {
 public:
  /// It counts while it holds its lock, so that no two threads contend for a count.
  void* allocate(size_t bytes, const Counter& reused, const Counter& made) {
    if (bytes > PTRDIFF_MAX) return nullptr;
    if (bytes >= large) return allocate_large(bytes, reused, made);
    // Sizes are rounded up by at most an eighth, so that a ragged batch mostly finds blocks too.
    const size_t grain = std::max(header, std::bit_floor(bytes) / 8);
    const size_t size = (bytes + header + grain - 1) / grain * grain;
    const std::scoped_lock lock(mutex_);
    std::vector<void*>& waiting = free_[size];
    if (!waiting.empty()) {
      reused.add();
      idle_ -= size;
      in_use_ += size;
      void* block = waiting.back();
      waiting.pop_back();
      return block;
    }
    // Shapes that keep changing must not pile up blocks: more idle memory than was ever in use is given back.
    if (idle_ > (2 * peak_) + spare_bytes) give_back();
    auto* fresh = static_cast<size_t*>(std::aligned_alloc(header, size));
    if (fresh == nullptr) return nullptr;
    made.add();
    *fresh = size;
    in_use_ += size;
    peak_ = std::max(peak_, in_use_);
    return fresh + (header / sizeof(size_t));
  }

  void release(void* block) {
    const std::scoped_lock lock(mutex_);
    const size_t size = *start_of(block);
    if (size % 2 == 1) {
      arena_.release(start_of(block), size - 1);
      return;
    }
    in_use_ -= size;
    idle_ += size;
    free_[size].push_back(block);
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    give_back();
    arena_.give_back();
  }

 private:
  static constexpr size_t header = 64;
  static constexpr size_t large = size_t{256} << 10U;
  static constexpr size_t spare_bytes = size_t{32} << 20U;

  static size_t* start_of(void* block) { return static_cast<size_t*>(block) - (header / sizeof(size_t)); }

  void* allocate_large(size_t bytes, const Counter& reused, const Counter& made) {
    const size_t size = (bytes + (2 * header) - 1) / header * header;
    const std::scoped_lock lock(mutex_);
    void* block = arena_.take(size);
    (block != nullptr ? reused : made).add();
    if (block == nullptr && arena_.grow(size)) block = arena_.take(size);
    if (block == nullptr) return nullptr;
    *static_cast<size_t*>(block) = size + 1;  // an odd size marks a block of the arena
    return static_cast<std::byte*>(block) + header;
  }

  void give_back() {
    for (auto& [size, blocks] : free_) {
      for (void* block : std::exchange(blocks, {})) std::free(start_of(block));  // NOLINT(*-no-malloc)
    }
    idle_ = 0;
  }

  std::mutex mutex_;
  memory::Arena arena_;
  std::unordered_map<size_t, std::vector<void*>> free_;
  size_t in_use_ = 0;
  size_t peak_ = 0;
  size_t idle_ = 0;
};

/// Never destroyed, since tensors may be freed until the process ends.
Pool& pool() {
  static Pool& only = *new Pool;
  return only;
}

class KeepMemory : public Optimization {
 public:
  explicit KeepMemory(const Context& context)
      : reused_(Counter::of_taken(context)), made_(Counter::of_passed_on(context, "no freed block of that size yet")) {
    replace(context, SLUICE_SEAM_MEMORY, sized<sluice_memory_seam>(this, allocate, release));
  }
  KeepMemory(const KeepMemory&) = delete;
  KeepMemory& operator=(const KeepMemory&) = delete;
  ~KeepMemory() { pool().clear(); }

 private:
  static void* allocate(void* self, size_t bytes) {
    const auto& plugin = *static_cast<const KeepMemory*>(self);
    return pool().allocate(bytes, plugin.reused_, plugin.made_);
  }
  static void release(void* block) { pool().release(block); }

  Counter reused_;
  Counter made_;
};

}  // namespace

SLUICE_PLUGIN(KeepMemory, .name = "keep_memory",
              .help = "Reuses freed CPU tensors' memory instead of returning it to the system")
