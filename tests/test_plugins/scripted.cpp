// A dataset that can be a stream, be slow, or go wrong at a chosen sample. It logs how often it was read.
#include <atomic>
#include <chrono>
#include <sluice/sluice.hpp>

using namespace sluice;

struct Scripted : Dataset {
  explicit Scripted(const Context& context)
      : width(context.integer("width")),
        nan_at(context.integer("nan_at")),
        fail_at(context.integer("fail_at")),
        busy(context.real("busy_microseconds")) {
    count = context.integer("count");
    is_stream = context.flag("stream");
    classes = {"even", "odd"};
  }
  Scripted(const Scripted&) = delete;
  Scripted& operator=(const Scripted&) = delete;
  ~Scripted() { info("reads: ", reads.load()); }

  void read(sluice_sample& sample) const {
    ++reads;
    if (is_stream && sample.index != 0 && sample.index != position) throw Error("the stream was read out of turn");
    if (is_stream) position = sample.index + 1;
    if (sample.index == fail_at) throw Error("the disk caught fire");
    for (const auto end = std::chrono::steady_clock::now() + busy; std::chrono::steady_clock::now() < end;) {
    }
    std::fill_n(allocate<float>(sample, sample.input, {width}), width,
                sample.index == nan_at ? NAN : static_cast<float>(Random(sample.index).uniform()));
    *allocate<int64_t>(sample, sample.target, {}) = sample.index % 2;
  }

  int64_t width;
  int64_t nan_at;
  int64_t fail_at;
  std::chrono::duration<double, std::micro> busy;
  mutable std::atomic<int64_t> reads = 0;
  mutable int64_t position = 0;
};

SLUICE_PLUGIN(Scripted, .name = "scripted",
              .options = {{"count", SLUICE_VALUE_INT, "64"},
                          {"width", SLUICE_VALUE_INT, "4"},
                          {"stream", SLUICE_VALUE_BOOL, "false"},
                          {"nan_at", SLUICE_VALUE_INT, "-1"},
                          {"fail_at", SLUICE_VALUE_INT, "-1"},
                          {"busy_microseconds", SLUICE_VALUE_FLOAT, "0"}})
