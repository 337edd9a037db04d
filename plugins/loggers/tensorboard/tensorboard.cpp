#include <bit>
#include <boost/crc.hpp>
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
  boost::crc_optimal<32, 0x1edc6f41, 0xffffffff, 0xffffffff, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return raw(std::rotr(static_cast<uint32_t>(crc.checksum()), 15) + 0xa282ead8U);
}

class Tensorboard : public Logger {
 public:
  explicit Tensorboard(const Context& context) : leads_(context.run().rank == 0) {}

  void on_start(const Event& event) {
    if (!leads_) return;
    file_.open(text(event.folder, "/tensorboard/events.out.tfevents.", static_cast<int64_t>(now() * 1000), ".sluice"));
    file_.write(record(0, field(file_version, std::string("brain.Event:2"))));
    // Tells TensorBoard to drop what an earlier attempt logged from this step on. That includes a validation which came
    // just before the checkpoint, since it bears the number of the next step.
    file_.write(record(event.step, field(session_log, field(1, int64_t{1}))));
    if (validated_at_ == event.step) file_.write(validation_);
    file_.flush();
  }

  void on_metric(const Event& event) {
    const std::string value = field(1, text(event.split, '/', event.name)) + field(2, static_cast<float>(event.value));
    const std::string written = record(event.step, field(summary, field(1, value)));
    file_.write(written);
    if (std::string_view(event.split) != "train") {
      if (validated_at_ != event.step) validation_.clear();
      validated_at_ = event.step;
      validation_ += written;
    }
    if (now() - flushed_at_ < 1) return;
    flushed_at_ = now();
    file_.flush();
  }

  void on_stop(const Event& /*event*/) {
    if (leads_) file_.flush();
  }

  std::string save() const { return raw(validated_at_) + validation_; }
  void load(std::string_view bytes) {
    validated_at_ = from_bytes<int64_t>(bytes.substr(0, sizeof validated_at_)).at(0);
    validation_ = bytes.substr(sizeof validated_at_);
  }

 private:
  /// The fields of TensorBoard's Event message.
  enum Field : uint8_t { wall_time = 1, step_number = 2, file_version = 3, summary = 5, session_log = 7 };

  static double now() {
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  }

  static std::string record(int64_t step, const std::string& contents) {
    const std::string message = field(wall_time, now()) + field(step_number, step) + contents;
    const std::string length = raw(uint64_t{message.size()});
    return length + checksum(length) + message + checksum(message);
  }

  bool leads_;
  double flushed_at_ = 0;
  int64_t validated_at_ = -1;
  std::string validation_;  ///< the records of the latest one
  LogFile file_;
};

}  // namespace

SLUICE_PLUGIN(Tensorboard, .name = "tensorboard", .help = "Every metric as a scalar, in the run's tensorboard folder")
