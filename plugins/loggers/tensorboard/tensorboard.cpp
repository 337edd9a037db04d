#include <bit>
#include <chrono>
#include <sluice/listener.hpp>

#include "logs/log_file.hpp"

namespace {

using namespace sluice;

// The few protobuf encodings that an event of scalars needs.
std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 128; value /= 128) bytes += static_cast<char>((value % 128) + 128);
  return bytes + static_cast<char>(value);
}
template <class T>
std::string raw(T value) {
  return to_bytes(std::vector{value});
}
std::string field(uint64_t number, int64_t value) { return varint(number * 8) + varint(value); }
std::string field(uint64_t number, double value) { return varint((number * 8) + 1) + raw(value); }
std::string field(uint64_t number, float value) { return varint((number * 8) + 5) + raw(value); }
std::string field(uint64_t number, const std::string& value) {
  return varint((number * 8) + 2) + varint(value.size()) + value;
}

/// CRC-32C, masked as TFRecord wants it.
std::string checksum(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0x82f63b78U);
  }
  return raw(std::rotr(~crc, 15) + 0xa282ead8U);
}

class Tensorboard : public Logger {
 public:
  explicit Tensorboard(const Context& context) : leads_(context.run().rank == 0) {}

  void on_start(const Event& event) {
    if (!leads_) return;
    file_.open(text(event.folder, "/tensorboard/events.out.tfevents.", static_cast<int64_t>(now() * 1000), ".sluice"));
    write(0, field(file_version, std::string("brain.Event:2")));
    // Tells TensorBoard to drop what an earlier attempt logged from this step on.
    write(event.step, field(session_log, field(1, int64_t{1})));
    file_.flush();
  }

  void on_metric(const Event& event) {
    write(event.step, field(summary, field(1, field(1, text(event.split, '/', event.name)) +
                                                  field(2, static_cast<float>(event.value)))));
    if (now() - flushed_at_ < 1) return;
    flushed_at_ = now();
    file_.flush();
  }

  void on_stop(const Event& /*event*/) {
    if (leads_) file_.flush();
  }

 private:
  /// The fields of TensorBoard's Event message.
  enum Field : uint8_t { wall_time = 1, step_number = 2, file_version = 3, summary = 5, session_log = 7 };

  static double now() {
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  }

  void write(int64_t step, const std::string& contents) {
    const std::string message = field(wall_time, now()) + field(step_number, step) + contents;
    const std::string length = raw(uint64_t{message.size()});
    file_.write(length + checksum(length) + message + checksum(message));
  }

  bool leads_;
  double flushed_at_ = 0;
  LogFile file_;
};

}  // namespace

SLUICE_PLUGIN(Tensorboard, .name = "tensorboard", .help = "Every metric as a scalar, in the run's tensorboard folder")
