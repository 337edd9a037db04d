#include <sluice/device.hpp>
#include <sluice/optimization.hpp>

#include "batches/pinned.hpp"

namespace {

using namespace sluice;

class CpuTargetDetach : public Optimization {
 public:
  explicit CpuTargetDetach(const Context& context) : device_(context.run().device), taken_(Counter::of_taken(context)) {
    if (needs_accelerator(context)) return;
    replace(context, SLUICE_SEAM_ENQUEUE,
            sized<sluice_enqueue_seam>(this, callback<&CpuTargetDetach::enqueue>, callback<&CpuTargetDetach::settle>));
  }

 private:
  /// A blocking copy would wait for the whole step. This one is queued behind it, on the same stream, so the device's
  /// memory can be reused at once.
  void enqueue(sluice_tensor* recorded, sluice_tensor** kept) {
    const Tensor on_device = Tensor::borrow(recorded);
    Tensor pinned = pinned_.like(on_device);
    copy(pinned, on_device, true);
    has_copies_ = true;
    taken_.add();
    *kept = pinned.release();
  }

  void settle() {
    if (std::exchange(has_copies_, false)) DeviceEvent(current_stream(device_)).wait();
    pinned_ = {};  // so that each flush uses the same blocks
  }

  Device device_;
  Counter taken_;
  batches::PinnedBlocks pinned_;
  bool has_copies_ = false;
};

}  // namespace

SLUICE_PLUGIN(CpuTargetDetach, .name = "cpu_target_detach",
              .help = "Moves recorded tensors off the device as they are queued, without stalling the step")
