// A logger that reports the lowest loss of any step, and remembers it across a resume.
#include <sluice/sluice.hpp>

using namespace sluice;

struct Example : Logger {
  void on_metric(const Event& event) {
    const bool is_loss = std::string_view(event.split) == "train" && std::string_view(event.name) == "loss";
    if (is_loss) lowest = std::min(lowest, event.value);
  }

  void on_stop(const Event& /*event*/) const { info("the lowest loss was ", lowest); }

  std::string save() const { return to_bytes(std::vector{lowest}); }
  void load(std::string_view bytes) { lowest = from_bytes<double>(bytes).at(0); }

  double lowest = HUGE_VAL;
};

SLUICE_PLUGIN(Example, .name = "example", .help = "Reports the lowest loss of any step")
