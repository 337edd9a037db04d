#include "conformance/checks.hpp"

#include <fstream>

#include "analysis/comparison.hpp"
#include "analysis/rankers.hpp"
#include "analysis/suspects.hpp"
#include "config/implied.hpp"
#include "config/overrides.hpp"
#include "config/typed.hpp"
#include "conformance/probes.hpp"
#include "libtorch/backend.hpp"
#include "terminal/messages.hpp"
#include "training/train.hpp"

namespace sluice {
namespace {

constexpr std::array trial_tasks{SLUICE_CLASSIFICATION, SLUICE_SEGMENTATION, SLUICE_REGRESSION,
                                 SLUICE_DETECTION,      SLUICE_MULTI_LABEL,  SLUICE_CHAT};

/// Throws unless the ranker gives scores, and the same ones each time. With BadInput if it does not apply to these
/// rows.
void require_steady_scores(const PluginChoice& ranker, const RunReader& run, const RankingRequest& request) {
  const std::vector<Suspect> suspects = find_suspects(run, request).suspects;
  const auto scores_in_blocks_of = [&](int64_t rows) {
    const Scores scores = run_rankers({ranker}, run, request, suspects, rows)[0];
    scores.require();
    std::vector<double> values(suspects.size());
    std::ranges::transform(suspects, values.begin(), scores.of);
    return values;
  };
  const std::vector<double> first = scores_in_blocks_of(INT32_MAX);
  const auto differ = [&](const std::vector<double>& others) {
    return !std::ranges::equal(first, others, [](double a, double b) {
      return a == b || std::abs(a - b) < 1e-4 * std::abs(a) + 1e-6 || (std::isnan(a) && std::isnan(b));
    });
  };
  if (std::ranges::all_of(first, [](double score) { return std::isnan(score); }))
    throw Error("it gives no sample a score in a run of ", run.summary().value("steps", 0), " steps: all are NaN");
  const int64_t handles = backend::live_handles();
  if (differ(scores_in_blocks_of(INT32_MAX)))
    throw Error("two rankings of the same rows differ; keep nothing outside the instance, and set all that it reads");
  if (backend::live_handles() > handles) throw Error("it leaked tensor handles; release each one that you own");
  if (differ(scores_in_blocks_of(3))) throw Error("its scores depend on how the rows are cut into blocks");
}

/// Each returns "ok" or "skipped: why", or throws.
class Checks {
 public:
  explicit Checks(const ValidateRequest& request) : request_(request) {}

  /// Writes each check's name before it runs and its outcome after, so the last line shows where a crash struck.
  int run_all() {
    const std::vector<Check> all{{"load", &Checks::load, true},
                                 {"create", &Checks::create, true},
                                 {"train", &Checks::train, true},
                                 {"handles", &Checks::leaks},
                                 {"state", &Checks::state},
                                 {"gradients", &Checks::gradients, false, SLUICE_KIND_MODEL},
                                 {"gradients", &Checks::gradients, false, SLUICE_KIND_LOSS},
                                 {"outputs", &Checks::outputs, false, SLUICE_KIND_LOSS},
                                 {"results", &Checks::results, false, SLUICE_KIND_OPTIMIZATION},
                                 {"scores", &Checks::scores, false, SLUICE_KIND_RANKER}};
    std::ofstream report(request_.child_folder / "report");
    bool failed = false;
    for (const Check& check : all) {
      if (check.kind != 0 && check.kind != plugin_->kind) continue;
      report << check.name << ": " << std::flush;
      std::string outcome;
      if (guard([&] { outcome = (this->*check.run)(); }) != SLUICE_OK) outcome = text("FAILED: ", host->error());
      report << outcome << '\n' << std::flush;
      failed |= outcome.starts_with("FAILED");
      if (check.is_needed_by_the_rest && outcome != "ok") break;
    }
    report << "exit: " << std::flush;
    return failed ? 1 : 0;
  }

 private:
  struct Check {
    const char* name;
    std::string (Checks::*run)();
    bool is_needed_by_the_rest = false;
    int32_t kind = 0;  ///< of the plugins that it is for, or 0 for all
  };

  /// A sampler must get to choose again after a resume.
  int64_t steps() const { return plugin_->kind == SLUICE_KIND_SAMPLER ? 40 : 10; }
  RunFolder folder(const char* name) const { return {request_.child_folder / name}; }

  /// A run with the plugin in it, on made-up data for `task` unless the user gave a config.
  Json job_for(int32_t task) const {
    // A large eps keeps Adam from blowing up rounding errors in gradients that are nearly zero.
    Json job{{"model", probe_model().name},
             {"data", {{"train", {{"plugin", probe_dataset().name}, {"task", task}}}, {"val", 0.2}, {"batch_size", 8}}},
             {"optimizer", {{"lr", 0.01}, {"eps", 0.001}}}};
    if (!request_.config.empty()) job = parse_json(read_text_file(request_.config), request_.config);
    job.update({{"epochs", steps()}, {"max_steps", steps()}, {"early_stopping", nullptr}});
    // The plugin is tried without the defaults, so that a failure is its own. A sampler may read what signals record.
    if (job["optimizations"].is_null()) job["optimizations"] = Json::array();
    if (job["signals"].is_null() && plugin_->kind != SLUICE_KIND_SAMPLER) job["signals"] = Json::array();
    if (Json& loss = job["loss"]; !loss.is_string() && loss["standardize"].is_null())
      loss["standardize"] = loss.contains("huber");
    if (plugin_->kind == SLUICE_KIND_DATASET) job["data"]["val"] = nullptr;

    const PluginKey& key = *std::ranges::find(plugin_keys(), plugin_->kind, &PluginKey::kind);
    const std::string path = key.is_list ? child_of(key.path, plugin_->name) : key.path;
    Origin unused;
    if (request_.config.empty() && !key.is_list) apply_set(job, path + "=null", unused);
    apply_set(job, text(path, ".plugin=", plugin_->name), unused);
    for (const std::string& setting : request_.settings) apply_set(job, child_of(path, setting), unused);
    return job;
  }

  Config resolve(const Json& job) const {
    const bool made_up = request_.config.empty();
    const Origin origin{made_up ? "the trial run" : request_.config,
                        made_up ? fs::current_path() : fs::absolute(request_.config).parent_path(),
                        {}};
    return resolve_config(job, origin, {}, {}, {plugin_, &probe_model(), &probe_dataset()});
  }

  RunFolder run(Config config, const char* name) const {
    const Destination destination{.folder = folder(name), .resume = true};
    const std::unique_ptr<Session> session = open_session(std::move(config), Placement(), destination);
    Ranks alone(Placement(), session->run.device);
    sluice::train(*session, alone, destination);
    return folder(name);
  }

  std::string load() {
    backend::count_handles();
    plugin_ = &load_plugin(request_.library);
    return "ok";
  }

  std::string create() {
    for (const Option& option : plugin_->declared_options) {
      const bool given = std::ranges::any_of(
          request_.settings, [&](const std::string& s) { return s.starts_with(text(option.name, '=')); });
      if (option.fallback == nullptr && !given && request_.config.empty()) {
        return text("skipped, with all that follows: give it --set ", option.name, "=... or --config");
      }
    }
    std::exception_ptr first_refusal;
    for (const int32_t task : trial_tasks) {
      try {
        job_ = job_for(task);
        Session session(resolve(job_), Placement());
        if (plugin_->kind == SLUICE_KIND_LOSS) session.forward(first_batch(session), true);  // it may lack an output
        return "ok";
      } catch (const BadInput&) {  // it may be meant for another task
        if (!first_refusal) first_refusal = std::current_exception();
      }
    }
    std::rethrow_exception(first_refusal);
  }

  std::string train() {
    run(resolve(job_), "whole");
    return "ok";
  }

  std::string leaks() {
    // The first run has already made whatever the plugin keeps for the life of the process.
    const int64_t before = backend::live_handles();
    run(resolve(job_), "again");
    const int64_t leaked = backend::live_handles() - before;
    if (leaked > 0)
      throw Error("it leaked ", leaked, " tensor handles in ", steps(), " steps; release each one that you own");
    if (leaked < 0) throw Error("it released ", -leaked, " tensor handles that it had only borrowed");
    return "ok";
  }

  std::string state() {
    if (!compare_runs(folder("whole"), folder("again")).identical) {
      throw Error(
          "two runs with one seed differ, so no run with it can be resumed exactly; use only the seeds that the host "
          "gives");
    }
    Json first_part = job_;
    first_part["max_steps"] = (steps() / 2) + 1;
    run(resolve(first_part), "resumed");
    if (!compare_runs(folder("whole"), run(resolve(job_), "resumed")).identical) {
      throw Error("its state does not survive save and load: a resumed run differs from an unbroken one");
    }
    return "ok";
  }

  std::string gradients() {
    Session session(resolve(job_), Placement());
    const bool of_loss = plugin_->kind == SLUICE_KIND_LOSS;
    if (of_loss && session.losses.has(SLUICE_LOSS_STOPS_GRADIENTS)) return "skipped: it stops gradients on purpose";
    const int64_t too_rough = require_true_gradients(session, of_loss);
    return too_rough == 0 ? "ok"
                          : text("ok, but along ", too_rough, " lines the loss is too rough to measure in float32");
  }

  std::string outputs() {
    const Session session(resolve(job_), Placement());
    const Batch batch = first_batch(session);
    const Outputs outputs = session.model.forward(session.seams.forward, batch, true, nullptr);
    const auto contents = [&] {
      std::string bytes;
      for (const Tensor& each : {outputs["loss"], outputs["logits"], outputs["prediction"], batch[SLUICE_TARGETS]})
        bytes += each ? to_bytes(to_vector<double>(each)) : "";
      return bytes;
    };
    const std::string before = contents();
    session.losses.compute(batch, outputs);
    if (contents() == before) return "ok";
    throw Error("it writes into the model's outputs or the targets, which spoils what is recorded; work on a copy");
  }

  std::string results() {
    constexpr double rounding = 1e-4;
    const std::string status = RunReader(folder("whole").path).summary()["optimizations"][plugin_->name];
    if (status != "active") return text("skipped: it is ", status);
    Config without = resolve(job_);
    without.remove_optimization(plugin_->name);
    const Comparison same = compare_runs(run(without, "without"), folder("whole"));
    const bool holds = plugin_->accuracy == SLUICE_IDENTICAL
                           ? same.identical
                           : same.weight_difference <= (plugin_->accuracy == SLUICE_APPROXIMATE ? HUGE_VAL : rounding);
    if (holds) return "ok";
    throw Error("it declares its results to be ", accuracy_name(plugin_->accuracy), ", but ",
                same.weight_difference == 0
                    ? text("the recorded rows differ")
                    : text("the weights differ by ", static_cast<float>(same.weight_difference), " of their norm"));
  }

  std::string scores() {
    Registry registry;
    registry.add(*plugin_);
    std::string refusal;
    for (const int32_t task : trial_tasks) {
      Json job = job_for(task);
      if (job["signals"].empty()) job["signals"] = default_signals();
      const Config config = resolve(job);
      const Json& named = config.resolved["rankers"];
      const auto entry =
          std::find_if(named.begin(), named.end(), [&](const Json& e) { return e["plugin"] == plugin_->name; });
      const RunReader trained(run(config, text("ranked", int{task}).c_str()).path);
      for (const bool of_instances : {false, true}) {
        try {
          require_steady_scores(typed_choice(*entry, "rankers", config.origin, registry), trained,
                                {.of_instances = of_instances});
          return "ok";
        } catch (const BadInput& error) {  // it may be meant for other rows
          if (refusal.empty()) refusal = error.what();
        }
      }
      if (!request_.config.empty()) throw BadInput(refusal);
    }
    return text("skipped: ", refusal, " (to try it on a run of your own, give --config)");
  }

  const ValidateRequest& request_;
  const Plugin* plugin_ = nullptr;
  Json job_;
};

}  // namespace

int run_checks(const ValidateRequest& request) {
  silence_notes();
  return Checks(request).run_all();
}

}  // namespace sluice
