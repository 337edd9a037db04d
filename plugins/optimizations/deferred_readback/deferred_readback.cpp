#include <sluice/device.hpp>
#include <sluice/optimization.hpp>

#include "batches/pinned.hpp"

namespace {

using namespace sluice;

class DeferredReadback : public Optimization {
 public:
  explicit DeferredReadback(const Context& context)
      : device_(context.run().device), every_(context.integer("every")), taken_(Counter::of_taken(context)) {
    if (needs_accelerator(context)) return;
    replace(context, SLUICE_SEAM_READBACK,
            sized<sluice_readback_seam>(this, callback<&DeferredReadback::submit>, callback<&DeferredReadback::drain>));
  }

 private:
  /// A device's own queue is shorter than this, so the host waits here only for one that has stalled.
  static constexpr size_t most_under_way = 64;

  struct Download {
    Tensor values;
    std::vector<int64_t> counts;  ///< for each step
    DeviceEvent arrival;
  };

  void submit(sluice_tensor* values, const sluice_readback_sink* sink) {
    taken_.add();
    waiting_.push_back(Tensor::borrow(values));
    if (std::ssize(waiting_) == every_) send();
    deliver(sink, most_under_way);
  }

  void drain(const sluice_readback_sink* sink) {
    if (!waiting_.empty()) send();
    deliver(sink, 0);
  }

  void send() {
    const Tensor all = cat(waiting_);
    const Tensor pinned = pinned_.like(all);
    copy(pinned, all, true);
    Download& download = under_way_.emplace_back(pinned, std::vector<int64_t>(), DeviceEvent(current_stream(device_)));
    for (const Tensor& step : std::exchange(waiting_, {})) download.counts.push_back(step.numel());
  }

  /// All that has arrived. It waits for more while over `most` are under way.
  void deliver(const sluice_readback_sink* sink, size_t most) {
    while (!under_way_.empty()) {
      if (!under_way_.front().arrival.done()) {
        if (under_way_.size() <= most) return;
        under_way_[under_way_.size() - 1 - most].arrival.wait();
      }
      const Download download = std::move(under_way_.front());
      under_way_.pop_front();
      const auto* values = download.values.data<float>();
      for (const int64_t count : download.counts)
        check(sink->deliver(sink->self, std::exchange(values, values + count), count));
    }
  }

  Device device_;
  int64_t every_;
  Counter taken_;
  std::vector<Tensor> waiting_;
  batches::PinnedBlocks pinned_;
  std::deque<Download> under_way_;
};

}  // namespace

SLUICE_PLUGIN(DeferredReadback, .name = "deferred_readback",
              .help = "Reads losses and metrics back for many steps in one copy, without waiting for it",
              .options = {{"every", SLUICE_VALUE_INT, "10", "Steps between reads", 1, 1e6}})
