#include <bit>
#include <mutex>
#include <sluice/optimization.hpp>
#include <unordered_map>

namespace {

using namespace sluice;

/// Freed blocks wait here for the next tensor of their size, so a step neither asks the system for memory nor faults
/// its pages in again. The block freed last is handed out first, while it is still in the cache.
class Pool {
 public:
  void* allocate(size_t bytes) {
    // Sizes are rounded up by at most an eighth, so that a ragged batch mostly finds blocks too.
    const size_t grain = std::max(header, std::bit_floor(bytes) / 8);
    if (bytes > PTRDIFF_MAX) return nullptr;
    const size_t size = (bytes + header + grain - 1) / grain * grain;
    const std::scoped_lock lock(mutex_);
    std::vector<void*>& waiting = free_[size];
    if (!waiting.empty()) {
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
    *fresh = size;
    in_use_ += size;
    peak_ = std::max(peak_, in_use_);
    return fresh + (header / sizeof(size_t));
  }

  void release(void* block) {
    const std::scoped_lock lock(mutex_);
    const size_t size = *start_of(block);
    in_use_ -= size;
    idle_ += size;
    free_[size].push_back(block);
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    give_back();
  }

 private:
  static constexpr size_t header = 64;
  static constexpr size_t spare_bytes = size_t{32} << 20U;

  static size_t* start_of(void* block) { return static_cast<size_t*>(block) - (header / sizeof(size_t)); }

  void give_back() {
    for (auto& [size, blocks] : free_) {
      for (void* block : std::exchange(blocks, {})) std::free(start_of(block));  // NOLINT(*-no-malloc)
    }
    idle_ = 0;
  }

  std::mutex mutex_;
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

struct KeepMemory : Optimization {
  explicit KeepMemory(const Context& context) {
    replace(context, SLUICE_SEAM_MEMORY,
            sized<sluice_memory_seam>(
                nullptr, +[](void* /*self*/, size_t bytes) { return pool().allocate(bytes); },
                +[](void* block) { pool().release(block); }));
  }
  KeepMemory(const KeepMemory&) = delete;
  KeepMemory& operator=(const KeepMemory&) = delete;
  ~KeepMemory() { pool().clear(); }
};

}  // namespace

SLUICE_PLUGIN(KeepMemory, .name = "keep_memory",
              .help = "Reuses freed CPU tensors' memory instead of returning it to the system")
