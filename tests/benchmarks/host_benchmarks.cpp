// Times parts of the host that are too small to see in a run. Prints one JSON object of samples.
#include <iostream>

#include "plugins/host_table.hpp"
#include "terminal/progress.hpp"
#include "training/session.hpp"

namespace sluice {
namespace {

Session small_session() {
  const Json config =
      Json::parse(R"({"device": "cpu", "model": "mlp", "data": {"train": "synthetic"}, "signals": ["loss"]})");
  return {resolve_config(config, {"benchmark", fs::current_path(), {}}), Placement()};
}

double idle_event_nanoseconds() {
  constexpr int events = 50000000;
  Session session = small_session();
  session.listeners.enter("train", 0, 0);
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < events; ++i) {
    session.listeners.emit(SLUICE_EVENT_LAYER, [&](sluice_event& event) { event.value = i; });
    asm volatile("" : : "r"(&session.listeners) : "memory");  // so that each event reads the mask again
  }
  return seconds_since(start) * 1e9 / events;
}

}  // namespace
}  // namespace sluice

int main() {
  using namespace sluice;
  install_host_table();
  Json samples;
  for (int round = 0; round < 9; ++round) {
    samples["idle_event_ns"].push_back(idle_event_nanoseconds());
  }
  std::cout << samples << '\n';
}
