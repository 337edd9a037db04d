#include "analysis/comparison.hpp"
#include "cli/commands.hpp"
#include "ranks/process.hpp"
#include "terminal/messages.hpp"
#include "training/session.hpp"

namespace sluice {
namespace {

struct Variant {
  std::string name;
  Json optimizations = Json::array();
  std::string status = "active";
  std::vector<double> milliseconds;  ///< per step, one for each round, ascending
  Json cost;
  std::string results;

  double median() const {
    return (milliseconds[(milliseconds.size() - 1) / 2] + milliseconds[milliseconds.size() / 2]) / 2;
  }
};

/// Each trial is a process of its own, so that peak memory and caches start afresh.
class Trials {
 public:
  explicit Trials(Json config) : config_(std::move(config)) {
    config_.update(
        {{"epochs", 1000000000}, {"early_stopping", nullptr}, {"keep_best", false}, {"loggers", Json::array()}});
    config_["data"]["val"] = nullptr;
  }

  RunFolder folder(const char* name) const { return {scratch_.path() / name}; }

  /// Returns the summary's "cost", with "ms_per_step".
  Json run(const Variant& variant, int64_t steps, const RunFolder& into) {
    config_.update({{"optimizations", variant.optimizations}, {"max_steps", steps}});
    const fs::path file = scratch_.path() / "config.json";
    const fs::path log = scratch_.path() / "log";
    write_json(file, config_);
    fs::remove_all(into.path);
    if (run_self({"train", file, "--out", into.path}, log) != 0)
      throw Error("the trial of ", variant.name, " failed:\n", read_file(log));
    Json cost = read_stored_json(into.summary())["cost"];
    // The first step also loads libraries and fills caches, which a real run does only once.
    cost["ms_per_step"] = 1000 * (cost["training_seconds"].get<double>() - cost["first_step_seconds"].get<double>()) /
                          static_cast<double>(steps - 1);
    return cost;
  }

 private:
  ScratchFolder scratch_;
  Json config_;
};

std::vector<Variant> variants_of(const Json& entries, const Json& status, bool leave_one_out) {
  std::vector<Variant> variants{{"none"}, {"all", entries}};
  if (leave_one_out) std::swap(variants[0], variants[1]);
  for (const Json& entry : entries) {
    Variant variant{text(leave_one_out ? "all but " : "", entry["plugin"].get<std::string>()), Json::array(),
                    status[entry["plugin"].get<std::string>()]};
    for (const Json& other : entries) {
      if ((other == entry) != leave_one_out) variant.optimizations.push_back(other);
    }
    variants.insert(variants.end() - 1, variant);
  }
  return variants;
}

/// A difference counts only if no trial of one variant falls within the other's range, and it is not tiny.
std::string verdict(const Variant& variant, const Variant& baseline) {
  if (&variant == &baseline) return "baseline";
  const double speedup = baseline.median() / variant.median();
  const bool apart = variant.milliseconds.back() < baseline.milliseconds.front() ||
                     variant.milliseconds.front() > baseline.milliseconds.back();
  if (!apart || variant.milliseconds.size() < 3 || std::abs(speedup - 1) < 0.02) return "within noise";
  return speedup > 1 ? fixed(speedup, 2) + "x faster" : fixed(1 / speedup, 2) + "x slower";
}

void print_results(const std::vector<Variant>& variants, bool as_json) {
  std::vector<std::vector<std::string>> rows{
      {"optimizations", "ms/step", "range", "effect", "host memory", "device memory", "written", "results"}};
  Json list = Json::array();
  std::vector<std::vector<std::string>> inactive;
  for (const Variant& v : variants) {
    list.push_back({{"name", v.name}, {"status", v.status}});
    if (v.status != "active") {
      inactive.push_back({v.name, v.status});
      continue;
    }
    list.back().update({{"ms_per_step", v.median()},
                        {"trials", v.milliseconds},
                        {"effect", verdict(v, variants[0])},
                        {"results", v.results}});
    rows.push_back({v.name, fixed(v.median(), 3),
                    text(fixed(v.milliseconds.front(), 3), '-', fixed(v.milliseconds.back(), 3)),
                    verdict(v, variants[0])});
    for (const char* key : {"peak_host_bytes", "peak_device_bytes", "bytes_written"}) {
      list.back()[key] = v.cost[key];
      rows.back().push_back(v.cost[key] == 0 ? "-" : bytes_text(v.cost[key]));
    }
    rows.back().push_back(v.results);
  }
  print(as_json ? dump(list, 2) + '\n' : aligned(rows) + (inactive.empty() ? "" : "\n") + aligned(inactive));
}

}  // namespace

void ablate(const AblateRequest& request) {
  ConfigSource source = request.source;
  // With none named, all are tried, less any that the command line switches off.
  if (load_config(source)["optimizations"].empty())
    source.overrides.insert(source.overrides.begin(), {Override::Kind::enable, "all"});
  auto session = std::make_unique<Session>(load_config(source), Placement());
  Trials trials(session->config.values);
  std::vector<Variant> variants =
      variants_of(session->config["optimizations"], session->seams.status(), request.leave_one_out);
  session.reset();

  int64_t steps = request.steps;
  if (steps == 0)
    steps = std::clamp<int64_t>(
        std::llround(500 / trials.run(variants[0], 10, trials.folder("trial"))["ms_per_step"].get<double>()), 10, 5000);
  for (int round = 0; round < request.rounds; ++round) {
    info("round ", round + 1, " of ", request.rounds, ", ", steps, " steps each");
    for (size_t i = 0; i < variants.size(); ++i) {
      Variant& variant = variants[round % 2 == 0 ? i : variants.size() - 1 - i];  // so that drift favours nobody
      if (variant.status != "active") continue;
      const RunFolder folder = trials.folder(&variant == variants.data() ? "baseline" : "trial");
      variant.cost = trials.run(variant, steps, folder);
      variant.milliseconds.push_back(variant.cost["ms_per_step"]);
      std::ranges::sort(variant.milliseconds);
      if (round > 0) continue;
      const Comparison same = compare_runs(trials.folder("baseline"), folder);
      variant.results = same.identical ? "identical"
                        : same.weight_difference == 0
                            ? "rows differ"
                            : text("weights differ by ", fixed(100 * same.weight_difference, 4), '%');
    }
  }
  print_results(variants, request.json);
}

}  // namespace sluice
