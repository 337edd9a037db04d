#include "analysis/comparison.hpp"
#include "analysis/speedup.hpp"
#include "cli/commands.hpp"
#include "files/scratch.hpp"
#include "ranks/process.hpp"
#include "run/reader.hpp"
#include "run/summary.hpp"
#include "terminal/messages.hpp"
#include "training/session.hpp"

namespace sluice {
namespace {

struct Variant {
  std::string name;
  std::vector<std::string> disabled;
  std::string subject;  ///< the one optimization that it is about, if any
  std::string status = "active";
  std::vector<double> milliseconds;  ///< per step, one for each round
  Cost cost;
  std::vector<OptimizationReport> calls;
  std::string results;
};

/// Each trial is a process of its own, so that peak memory and caches start afresh.
class Trials {
 public:
  explicit Trials(const Config& config) { write_json(scratch_.path() / "config.json", config.resolved); }

  RunFolder folder(const char* name) const { return {scratch_.path() / name}; }

  /// Fills in the variant's cost and calls, and returns the milliseconds per step.
  double run(Variant& variant, int64_t steps, const RunFolder& into) const {
    std::vector<std::string> arguments{"train", scratch_.path() / "config.json", "--out", into.path,
                                       text("--set=max_steps=", steps)};
    for (const char* setting :
         {"epochs=1000000000", "early_stopping=null", "keep_best=false", "loggers=[]", "data.val=null"})
      arguments.push_back(text("--set=", setting));
    if (!variant.disabled.empty()) arguments.push_back("--disable=" + joined(variant.disabled, ","));
    const fs::path log = scratch_.path() / "log";
    fs::remove_all(into.path);
    if (run_self(arguments, log) != 0) throw Error("the trial of ", variant.name, " failed:\n", read_file(log));
    const Json summary = RunReader(into.path).summary();
    variant.cost = cost_in(summary);
    variant.calls = calls_in(summary);
    // The first step also loads libraries and fills caches, which a real run does only once.
    return 1000 * (variant.cost.training_seconds - variant.cost.first_step_seconds) / static_cast<double>(steps - 1);
  }

 private:
  ScratchFolder scratch_;
};

/// The baseline comes first.
std::vector<Variant> variants_of(const Session& session, bool leave_one_out) {
  std::vector<std::string> names;
  names.reserve(session.settings.optimizations.size());
  for (const PluginChoice& choice : session.settings.optimizations) names.emplace_back(choice.plugin->name);
  const std::vector<OptimizationReport> reports = session.seams.reports();
  std::vector<Variant> variants{{"none", names}, {"all"}};
  if (leave_one_out) std::swap(variants[0], variants[1]);
  for (const std::string& name : names) {
    Variant variant{.name = leave_one_out ? "all but " + name : name,
                    .disabled = names,
                    .subject = name,
                    .status = std::ranges::find(reports, name, &OptimizationReport::name)->status_at_start()};
    std::erase_if(variant.disabled, [&](const std::string& other) { return (other == name) != leave_one_out; });
    variants.insert(variants.end() - 1, variant);
  }
  return variants;
}

std::string describe_results(const Comparison& comparison) {
  if (comparison.identical) return "identical";
  if (comparison.weight_difference == 0) return "rows differ";
  return text("weights differ by ", fixed(100 * comparison.weight_difference, 4), '%');
}

/// What the variant's subject did where it was on: in the variant itself, or else in the baseline.
std::string describe_calls(const Variant& variant, const Variant& baseline) {
  for (const Variant* where : {&variant, &baseline}) {
    const auto own = std::ranges::find(where->calls, variant.subject, &OptimizationReport::name);
    if (own == where->calls.end()) continue;
    std::vector<std::string> parts{text("took ", own->taken)};
    for (const auto& [reason, calls] : own->passed_on) parts.push_back(text("passed on ", calls, " (", reason, ')'));
    return joined(parts);
  }
  return "";
}

/// A trial without a plugin that took no call could measure only noise.
void note_if_idle(Variant& variant, const Variant& tried) {
  const auto own = std::ranges::find(tried.calls, variant.subject, &OptimizationReport::name);
  if (own != tried.calls.end() && variant.status == "active") variant.status = own->status_in_use();
}

std::string effect_of(const Variant& variant, const Variant& baseline) {
  return &variant == &baseline ? "baseline" : describe_speedup(variant.milliseconds, baseline.milliseconds);
}

std::string results_as_json(const std::vector<Variant>& variants) {
  Json list = Json::array();
  for (const Variant& variant : variants) {
    list.push_back({{"name", variant.name}, {"status", variant.status}});
    if (variant.milliseconds.empty()) continue;
    list.back().update({{"ms_per_step", median_of(variant.milliseconds)},
                        {"trials", variant.milliseconds},
                        {"effect", effect_of(variant, variants[0])},
                        {"results", variant.results},
                        {"peak_host_bytes", variant.cost.peak_host_bytes},
                        {"peak_device_bytes", variant.cost.peak_device_bytes},
                        {"bytes_written", variant.cost.bytes_written},
                        {"calls", Json::object()}});
    for (const OptimizationReport& calls : variant.calls) list.back()["calls"][calls.name] = as_json(calls);
  }
  return dump(list, 2) + '\n';
}

std::string results_as_table(const std::vector<Variant>& variants) {
  std::vector<std::vector<std::string>> rows{
      {"optimizations", "ms/step", "range", "effect", "host memory", "device memory", "written", "results", "calls"}};
  std::vector<std::vector<std::string>> inactive;
  const auto size = [](int64_t bytes) { return bytes == 0 ? "-" : bytes_text(static_cast<double>(bytes)); };
  for (const Variant& variant : variants) {
    const std::vector<double>& times = variant.milliseconds;
    if (times.empty()) {
      inactive.push_back({variant.name, variant.status});
      continue;
    }
    rows.push_back({variant.name, fixed(median_of(times), 3),
                    text(fixed(times.front(), 3), '-', fixed(times.back(), 3)), effect_of(variant, variants[0]),
                    size(variant.cost.peak_host_bytes), size(variant.cost.peak_device_bytes),
                    size(variant.cost.bytes_written), variant.results, describe_calls(variant, variants[0])});
  }
  return aligned(rows) + (inactive.empty() ? "" : "\n") + aligned(inactive);
}

}  // namespace

void ablate(const AblateRequest& request) {
  ConfigSource source = request.source;
  // With none named, all are tried, less any that the command line switches off.
  if (load_config(source).settings.optimizations.empty())
    source.overrides.insert(source.overrides.begin(), {Override::Kind::enable, "all"});
  auto session = std::make_unique<Session>(load_config(source), Placement());
  const Trials trials(session->config);
  std::vector<Variant> variants = variants_of(*session, request.leave_one_out);
  session.reset();

  int64_t steps = request.steps;
  if (steps == 0)
    steps = std::clamp<int64_t>(std::llround(500 / trials.run(variants[0], 10, trials.folder("trial"))), 10, 5000);
  for (int round = 0; round < request.rounds; ++round) {
    info("round ", round + 1, " of ", request.rounds, ", ", steps, " steps each");
    for (size_t i = 0; i < variants.size(); ++i) {
      Variant& variant = variants[round % 2 == 0 ? i : variants.size() - 1 - i];  // so that drift favours nobody
      if (request.leave_one_out) note_if_idle(variant, variants[0]);
      if (variant.status != "active") continue;
      const RunFolder folder = trials.folder(&variant == variants.data() ? "baseline" : "trial");
      variant.milliseconds.push_back(trials.run(variant, steps, folder));
      std::ranges::sort(variant.milliseconds);
      if (round == 0) variant.results = describe_results(compare_runs(trials.folder("baseline"), folder));
    }
  }
  for (Variant& variant : variants) note_if_idle(variant, variant);
  print(request.json ? results_as_json(variants) : results_as_table(variants));
}

}  // namespace sluice
