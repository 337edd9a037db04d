// Copies to the run's device that do not wait for it.
#pragma once

#include <deque>
#include <sluice/device.hpp>

#include "pinned.hpp"

namespace batches {

class Uploads {
 public:
  explicit Uploads(sluice::Device device, size_t most_under_way = 256)
      : device_(device), most_under_way_(most_under_way) {}
  Uploads(const Uploads&) = delete;
  Uploads& operator=(const Uploads&) = delete;
  ~Uploads() {
    sluice::guard([&] { release_buffers(0); });
  }

  sluice::Tensor send(const sluice::Tensor& values) {
    return device_ == sluice::cpu ? values : send_pinned({pinned_.copy_of(values)})[0];
  }

  /// On this thread's stream.
  std::vector<sluice::Tensor> send_pinned(std::vector<sluice::Tensor> buffers) {
    using namespace sluice;
    release_buffers(most_under_way_);
    std::vector<Tensor> sent;
    for (const Tensor& buffer : buffers)
      copy(sent.emplace_back(Tensor::empty(buffer.shape(), buffer.dtype(), device_)), buffer, true);
    copies_.push_back({std::move(buffers), DeviceEvent(current_stream(device_))});
    return sent;
  }

  const sluice::DeviceEvent& last_arrival() const { return copies_.back().arrival; }

 private:
  struct Copy {
    std::vector<sluice::Tensor> buffers;
    sluice::DeviceEvent arrival;
  };

  /// A pinned buffer may be reused only once its copy has arrived. Waits for that if more than `most` are under way.
  void release_buffers(size_t most) {
    for (; !copies_.empty(); copies_.pop_front()) {
      if (copies_.front().arrival.done()) continue;
      if (copies_.size() <= most) return;
      copies_.front().arrival.wait();
    }
  }

  sluice::Device device_;
  size_t most_under_way_;
  PinnedBlocks pinned_;
  std::deque<Copy> copies_;
};

}  // namespace batches
