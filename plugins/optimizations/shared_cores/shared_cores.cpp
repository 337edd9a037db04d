#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <sluice/device.hpp>
#include <sluice/optimization.hpp>
#include <thread>

namespace {

using namespace sluice;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How long LLVM's and Intel's OpenMP threads spin before they sleep. GNU's has no such setting.
class Spinning {
 public:
  void allow(bool allowed) const {
    if (set_ != nullptr) set_(allowed ? usual_ : 0);
  }

 private:
  void (*set_)(int) = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "kmp_set_blocktime"));
  int usual_ = set_ != nullptr ? reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "kmp_get_blocktime"))() : 0;
};

/// A parallel region ends with its slowest thread. One that shares its core loses whole time slices, each as long as
/// many steps. While that happens, the training thread does better alone.
class SharedCores : public Optimization {
 public:
  explicit SharedCores(const Context& context)
      : taken_(Counter::of_taken(context)), not_crowded_(Counter::of_passed_on(context, "the cores were not crowded")) {
    if (needs_cpu(context) || inactive_if(context, context.run().compute_threads == 1, "only one thread")) return;
    wrap(context, SLUICE_SEAM_THREADS,
         sized<sluice_threads_seam>(
             this, +[](void* self, int64_t count, sluice_task task,
                       void* data) { static_cast<SharedCores*>(self)->run(count, task, data); }),
         next_);
  }

 private:
  static constexpr Clock::duration window = 40ms;
  static constexpr Clock::duration least_stall = 700us;
  static constexpr Clock::duration shortest_retreat = 100ms;
  static constexpr Clock::duration longest_retreat = 3200ms;

  void run(int64_t count, sluice_task task, void* data) {
    if (count == 1 || std::this_thread::get_id() != main_thread_) {
      next_->parallel(next_->self, count, task, data);
      return;
    }
    const Clock::time_point start = Clock::now();
    if (start >= review_at_) review(start);
    if (alone_) {
      taken_.add();
      for (int64_t i = 0; i < count; ++i) task(data, i);
      return;
    }
    not_crowded_.add();
    // The quickest task shows how long the region should have taken.
    std::atomic<Clock::duration> quickest = Clock::duration::max();
    auto timed = [&](int64_t i) {
      const Clock::time_point begin = Clock::now();
      task(data, i);
      const Clock::duration took = Clock::now() - begin;
      if (took < quickest.load(std::memory_order_relaxed)) quickest.store(took, std::memory_order_relaxed);
    };
    next_->parallel(
        next_->self, count, [](void* work, int64_t i) { (*static_cast<decltype(timed)*>(work))(i); }, &timed);
    const Clock::duration beyond_one_thread = Clock::now() - start - (quickest.load() * count);
    if (beyond_one_thread > least_stall) lost_ += beyond_one_thread;
  }

  void review(Clock::time_point now) {
    const bool is_crowded = !alone_ && lost_ > (now - reviewed_at_) / 3;
    if (!alone_)
      retreat_ = is_crowded ? std::min(2 * retreat_, longest_retreat) : std::max(retreat_ / 2, shortest_retreat / 2);
    if (alone_ != is_crowded) spinning_.allow(!is_crowded);
    alone_ = is_crowded;
    lost_ = {};
    reviewed_at_ = now;
    review_at_ = now + (alone_ ? retreat_ : window);
  }

  /// Only the training thread counts, and only regions that have work to share.
  Counter taken_;
  Counter not_crowded_;
  const sluice_threads_seam* next_ = nullptr;
  std::thread::id main_thread_ = std::this_thread::get_id();
  Spinning spinning_;
  bool alone_ = false;
  Clock::duration lost_{};
  Clock::duration retreat_ = shortest_retreat / 2;
  Clock::time_point reviewed_at_;
  Clock::time_point review_at_;
};

}  // namespace

SLUICE_PLUGIN(SharedCores, .name = "shared_cores",
              .help = "Computes on one thread for as long as other work crowds the cores")
