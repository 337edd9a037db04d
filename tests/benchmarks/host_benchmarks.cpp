// Times parts of the host that are too small to see in a run. Prints one JSON object of samples.
#include <iostream>

#include "loading/host_table.hpp"
#include "store/writer.hpp"
#include "terminal/progress.hpp"
#include "training/session.hpp"

namespace sluice {
namespace {

Session session_with(const Json& optimizations) {
  Json config =
      Json::parse(R"({"device": "cpu", "model": "mlp", "data": {"train": "synthetic"}, "signals": ["loss"]})");
  config["optimizations"] = optimizations;
  return {resolve_config(config, {"benchmark", fs::current_path(), {}}), Placement()};
}

double idle_event_nanoseconds() {
  constexpr int events = 50000000;
  Session session = session_with(Json::array());
  session.hooks.enter("train", 0, 0);
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < events; ++i) {
    session.hooks.emit(SLUICE_EVENT_LAYER, [&](sluice_event& event) { event.value = i; });
    asm volatile("" : : "r"(&session.hooks) : "memory");  // so that each event reads the mask again
  }
  return seconds_since(start) * 1e9 / events;
}

/// As wide as the rows of `loss` and `classification`.
Tables rows(int64_t count) {
  Table table;
  table.rows = count;
  for (int i = 0; i < 13; ++i) {
    table.columns.push_back({{text("column", i), i < 3 ? SLUICE_INT64 : SLUICE_FLOAT32, {}}, {}});
    table.columns.back().pad_to(count);
  }
  return {{"samples/train", table}};
}

double flush_milliseconds(const Json& optimizations) {
  const Session session = session_with(optimizations);
  const ScratchFolder scratch;
  StoreWriter writer(scratch.path(), 1, 0, session.seams.flush);
  writer.push(rows(1000000));
  writer.drain();
  Tables fresh = rows(4096);
  const Clock::time_point start = Clock::now();
  writer.push(std::move(fresh));
  writer.drain();
  return seconds_since(start) * 1e3;
}

}  // namespace
}  // namespace sluice

int main() {
  using namespace sluice;
  install_host_table();
  Json samples;
  for (int round = 0; round < 9; ++round) {
    samples["idle_event_ns"].push_back(idle_event_nanoseconds());
    samples["rewriting_ms"].push_back(flush_milliseconds(Json::array()));
    samples["appending_ms"].push_back(flush_milliseconds({"append_only_flush"}));
  }
  std::cout << samples << '\n';
}
