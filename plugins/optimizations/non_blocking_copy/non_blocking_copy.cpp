#include <sluice/batch.hpp>
#include <sluice/device.hpp>
#include <sluice/functions.hpp>
#include <sluice/optimization.hpp>

namespace {

using namespace sluice;

/// Runs in the worker, so that with prefetch the training thread never copies on the host.
struct Pinning {
  Stream upstream;

  bool next(Batch& batch) const {
    if (!upstream.next(batch)) return false;
    for (int i = 0; i < SLUICE_DEVICE_SLOTS; ++i) {
      const Tensor pageable = batch[i];
      if (!pageable) continue;
      Tensor pinned = Tensor::empty(pageable.shape(), pageable.dtype(), cpu, SLUICE_PINNED);
      copy(pinned, pageable);
      set_slot(batch, i, std::move(pinned));
    }
    return true;
  }
};

/// Stays one batch ahead: while a step runs, the next batch is on its way on a side stream.
class Overlapping {
 public:
  Overlapping(Stream upstream, Device device, Counter taken)
      : upstream_(std::move(upstream)), side_(side_stream(device)), taken_(taken) {
    send_next();
  }
  Overlapping(const Overlapping&) = delete;
  Overlapping& operator=(const Overlapping&) = delete;
  ~Overlapping() {
    guard([&] { release_buffers(0); });
  }

  bool next(Batch& batch) {
    if (!ahead_) return false;
    batch = std::move(*ahead_);
    const DeviceStream compute = current_stream(side_.device);
    copies_.back().arrival.hold_back(compute);
    for (int i = 0; i < SLUICE_DEVICE_SLOTS; ++i) {
      if (batch.slots[i] != nullptr) check(devices().used_on(batch.slots[i], compute));
    }
    taken_.add();
    release_buffers(max_copies);
    send_next();
    return true;
  }

 private:
  static constexpr size_t max_copies = 16;
  struct Copy {
    std::vector<Tensor> buffers;
    DeviceEvent arrival;
  };

  void send_next() {
    ahead_.reset();
    Batch batch;
    if (!upstream_.next(batch)) return;
    const OnStream on_side(side_);
    std::vector<Tensor> buffers;
    for (int i = 0; i < SLUICE_DEVICE_SLOTS; ++i) {
      if (!batch[i]) continue;
      const Tensor& buffer = buffers.emplace_back(batch[i]);
      set_slot(batch, i, Tensor::empty(buffer.shape(), buffer.dtype(), side_.device));
      copy(batch[i], buffer, true);
    }
    copies_.push_back({std::move(buffers), DeviceEvent(side_)});
    ahead_ = std::move(batch);
  }

  /// A pinned buffer may be reused only once its copy has arrived. Waits for that if more than `most` are under way.
  void release_buffers(size_t most) {
    for (; !copies_.empty(); copies_.pop_front()) {
      if (copies_.front().arrival.done()) continue;
      if (copies_.size() <= most) return;
      copies_.front().arrival.wait();
    }
  }

  Stream upstream_;
  DeviceStream side_;
  Counter taken_;
  std::deque<Copy> copies_;
  std::optional<Batch> ahead_;
};

class NonBlockingCopy : public Optimization {
 public:
  explicit NonBlockingCopy(const Context& context) : device_(context.run().device), taken_(Counter::of_taken(context)) {
    if (needs_accelerator(context)) return;
    wrap(context, SLUICE_SEAM_WORKER, sized<sluice_stage_seam>(this, callback<&NonBlockingCopy::pin>), next_,
         SLUICE_ORDER_PINNING);
    replace(context, SLUICE_SEAM_TRANSFER, sized<sluice_stage_seam>(this, callback<&NonBlockingCopy::overlap>));
  }

 private:
  void pin(sluice_stream* stream) const {
    check(next_->attach(next_->self, stream));
    *stream = make_stream<Pinning>(Stream(*stream));
  }
  void overlap(sluice_stream* stream) const { *stream = make_stream<Overlapping>(Stream(*stream), device_, taken_); }

  Device device_;
  Counter taken_;
  const sluice_stage_seam* next_ = nullptr;
};

}  // namespace

SLUICE_PLUGIN(NonBlockingCopy, .name = "non_blocking_copy",
              .help = "Copies the next batch from pinned memory on a side stream while this step runs")
