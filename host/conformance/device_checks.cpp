#include "conformance/device_checks.hpp"

#include "analysis/comparison.hpp"
#include "ranks/process.hpp"
#include "run/reader.hpp"
#include "run/summary.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// How far apart two sets of weights may be after twenty steps, as a part of their norm.
constexpr double rounding = 1e-3;
constexpr double approximation = 1e-2;  // the weights move by 5e-2 in all, and bfloat16 changes them by 3e-3

bool attempt(const std::string& check, const DeviceChecks::Report& report, const std::function<std::string()>& work) {
  Finding finding{check};
  finding.passed = guard([&] { finding.detail = work(); }) == SLUICE_OK;
  if (!finding.passed) finding.detail = host->error();
  report(finding);
  return finding.passed;
}

/// With a tolerance of 0, the recorded rows must be the same too.
std::string require_alike(const fs::path& first, const fs::path& second, double tolerance) {
  const Comparison found = compare_runs({first}, {second});
  if (found.identical) return "the same bits";
  if (found.weight_difference == 0 && tolerance == 0) throw Error("the recorded rows differ");
  std::string difference = text("the weights differ by ", significant(found.weight_difference, 2), " of their norm");
  if (found.weight_difference <= tolerance) return difference;
  throw Error(difference, ", and may by ", tolerance);
}

std::string require_learning(const fs::path& run) {
  const Json history = RunReader(run).summary().at("history");
  const double first = history.front().at("train.loss");
  const double last = history.back().at("train.loss");
  std::string course = text("the loss goes from ", fixed(first, 3), " to ", fixed(last, 3));
  if (last < first) return course;
  throw Error(course);
}

}  // namespace

DeviceChecks::DeviceChecks(const std::vector<fs::path>& plugin_folders) : registry_(plugin_folders) {}

fs::path DeviceChecks::train(const std::string& device, const std::string& name,
                             std::vector<std::string> arguments) const {
  constexpr double most_seconds = 300;
  fs::path run = scratch_.path() / text(device, ' ', name);
  const fs::path log = scratch_.path() / "log";
  arguments.insert(arguments.begin(), {"train", install_prefix() / "lib/sluice/templates/doctor.json", "--out", run,
                                       "--resume", "--set=device=" + device});
  for (const fs::path& folder : registry_.folders()) arguments.push_back(text("--plugin-path=", folder));
  const int status = run_self(arguments, log, most_seconds);
  if (status == 0) return run;
  const std::string printed = read_file(log);
  const size_t error = printed.rfind("sluice: ");
  throw Error(status < 0 ? "it hangs" : text("it ends with status ", status), ": ",
              trimmed(std::string_view(printed).substr(error == std::string::npos ? 0 : error, 2000)));
}

std::string DeviceChecks::check_resume(const std::string& device, const fs::path& whole,
                                       const std::vector<std::string>& flags) const {
  const std::string name = text("resumed ", flags.size());
  std::vector<std::string> stopping = flags;
  stopping.emplace_back("--set=max_steps=7");
  train(device, name, stopping);
  return require_alike(whole, train(device, name, flags), 0);
}

void DeviceChecks::check_optimizations(const std::string& device, const fs::path& plain, const Report& report) const {
  const std::vector<std::string> all{"--enable=all"};
  fs::path fast;
  const bool all_work = attempt("all optimizations", report, [&] {
    fast = train(device, "all", all);
    return require_alike(plain, fast, rounding);
  });
  if (all_work) attempt("resume with all", report, [&] { return check_resume(device, fast, all); });
  const Json statuses = all_work ? RunReader(fast).summary().at("optimizations") : Json::object();
  for (const Plugin* plugin : registry_.all(SLUICE_KIND_OPTIMIZATION)) {
    if (!registry_.is_bundled(*plugin) || statuses.value(plugin->name, "active") != "active") continue;
    attempt(plugin->name, report, [&] {
      const fs::path run = train(device, plugin->name, {text("--enable=", plugin->name)});
      const std::string status = RunReader(run).summary().at("optimizations").at(plugin->name);
      const double tolerance = std::array{0.0, rounding, approximation}.at(plugin->accuracy);
      return status == "active" ? require_alike(plain, run, tolerance) : status;
    });
  }
}

void DeviceChecks::check(const std::string& device, const Report& report) const {
  fs::path plain;
  const bool trains = attempt("training", report, [&] {
    plain = train(device, "plain");
    return require_learning(plain);
  });
  if (!trains) return;
  if (device != "cpu")
    attempt("agreement with the CPU", report, [&] { return require_alike(train("cpu", "plain"), plain, rounding); });
  attempt("resume", report, [&] { return check_resume(device, plain, {}); });
  check_optimizations(device, plain, report);
}

}  // namespace sluice
