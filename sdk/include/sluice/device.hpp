// An accelerator's streams and events, and the CPU's compute threads.
#pragma once

#include <memory>

#include "tensor.hpp"

namespace sluice {

using DeviceStream = sluice_device_stream;

inline const sluice_devices& devices() { return extension<sluice_devices>(SLUICE_DEVICES); }

inline DeviceStream current_stream(Device device) {
  DeviceStream stream{};
  check(devices().current_stream(device, &stream));
  return stream;
}

inline DeviceStream side_stream(Device device) {
  DeviceStream stream{};
  check(devices().side_stream(device, &stream));
  return stream;
}

/// Runs this thread's operators on `stream` for a scope.
class OnStream {
 public:
  explicit OnStream(DeviceStream stream) : before_(current_stream(stream.device)) {
    check(devices().set_stream(stream));
  }
  OnStream(const OnStream&) = delete;
  OnStream& operator=(const OnStream&) = delete;
  ~OnStream() { devices().set_stream(before_); }

 private:
  DeviceStream before_;
};

/// Completes once a stream has done the work that it holds now.
class DeviceEvent {
 public:
  explicit DeviceEvent(DeviceStream stream) {
    sluice_device_event* event = nullptr;
    check(devices().record_event(stream, &event));
    event_.reset(event);
  }
  bool done() const {
    int32_t answer = 0;
    check(devices().event_done(event_.get(), &answer));
    return answer != 0;
  }
  void hold_back(DeviceStream stream) const { check(devices().stream_wait(stream, event_.get())); }
  void wait() const { check(devices().host_wait(event_.get())); }

 private:
  std::unique_ptr<sluice_device_event, void (*)(sluice_device_event*)> event_{nullptr, devices().release_event};
};

/// Runs task(0) .. task(count - 1) on the compute threads. `task` must not throw.
template <class Task>
void parallel(int64_t count, Task task) {
  devices().parallel(count, [](void* data, int64_t index) { (*static_cast<Task*>(data))(index); }, &task);
}

}  // namespace sluice
