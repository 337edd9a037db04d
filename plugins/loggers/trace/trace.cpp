#include <sluice/listener.hpp>

#include "logs/log_file.hpp"

namespace {

using namespace sluice;

/// Writes the Trace Event format. Viewers accept a list that is never closed, so a killed run's trace opens too.
class Trace : public Logger {
 public:
  explicit Trace(const Context& context) : rank_(context.run().rank), steps_(context.integer("steps")) {}

  void on_start(const Event& event) {
    first_step_ = event.step;
    file_.open(text(event.folder, "/trace", rank_ > 0 ? text("-rank-", rank_) : "",
                    event.step > 0 ? text("-from-", event.step) : "", ".json"));
    file_.write(
        text(R"([{"name":"process_name","ph":"M","pid":)", rank_, R"(,"tid":0,"args":{"name":"rank )", rank_, "\"}}"));
  }

  void on_phase(const Event& event) {
    if (event.step - first_step_ >= steps_) return;
    if (origin_ns_ == 0) origin_ns_ = event.begin_ns;
    const auto microseconds = [](int64_t ns) { return static_cast<double>(ns) / 1000; };
    file_.write(text(",\n{\"name\":\"", event.name, R"(","ph":"X","pid":)", rank_, R"(,"tid":0,"ts":)",
                     microseconds(event.begin_ns - origin_ns_), ",\"dur\":",
                     microseconds(event.end_ns - event.begin_ns), R"(,"args":{"step":)", event.step, "}}"));
  }

  void on_stop(const Event& /*event*/) {
    file_.write("]\n");
    file_.flush();
  }

 private:
  int rank_;
  int64_t steps_;
  int64_t first_step_ = 0;
  int64_t origin_ns_ = 0;
  LogFile file_;
};

}  // namespace

SLUICE_PLUGIN(Trace, .name = "trace", .help = "A timeline of each step's phases in trace.json, for Perfetto",
              .options = {{"steps", SLUICE_VALUE_INT, "10000", "How many steps to trace", 1, 1e12}})
