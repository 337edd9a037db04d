// Copies to the run's device that do not wait for it.
#pragma once

#include <deque>
#include <sluice/device.hpp>
#include <sluice/functions.hpp>

namespace batches {

class Uploads {
 public:
  explicit Uploads(sluice::Device device) : device_(device) {}
  Uploads(const Uploads&) = delete;
  Uploads& operator=(const Uploads&) = delete;
  ~Uploads() {
    if (!copies_.empty()) sluice::guard([&] { copies_.back().arrival.wait(); });
  }

  sluice::Tensor send(const sluice::Tensor& values) {
    using namespace sluice;
    if (device_ == cpu) return values;
    while (!copies_.empty() && copies_.front().arrival.done()) copies_.pop_front();
    const Tensor pinned = Tensor::empty(values.shape(), values.dtype(), cpu, SLUICE_PINNED);
    copy(pinned, values);
    Tensor sent = Tensor::empty(values.shape(), values.dtype(), device_);
    copy(sent, pinned, true);
    copies_.push_back({pinned, DeviceEvent(current_stream(device_))});
    return sent;
  }

 private:
  struct Copy {
    sluice::Tensor pinned;  ///< which must last until the arrival
    sluice::DeviceEvent arrival;
  };

  sluice::Device device_;
  std::deque<Copy> copies_;
};

}  // namespace batches
