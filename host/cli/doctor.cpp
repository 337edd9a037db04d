// sluice doctor: what a bug report needs.
#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include <fstream>

#include "cli/commands.hpp"
#include "conformance/device_checks.hpp"
#include "libtorch/backend.hpp"
#include "ranks/machine.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// What follows the colon on the first line that begins with `key`, or "".
std::string field_in(const fs::path& file, std::string_view key) {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with(key)) return std::string(trimmed(std::string_view(line).substr(line.find(':') + 1)));
  }
  return "";
}

std::string describe_gpus() {
  if (std::string obstacle = backend::why_no_gpu(); !obstacle.empty()) return "none: " + obstacle;
  std::vector<std::string> parts;
  std::error_code hidden;  // as in some containers
  for (const fs::path& card : fs::directory_iterator("/proc/driver/nvidia/gpus", hidden))
    parts.push_back(field_in(card / "information", "Model"));
  parts.push_back(hidden ? "cards and driver hidden from /proc; attach the output of nvidia-smi too"
                         : "driver " + field_in("/proc/driver/nvidia/version", "NVRM version"));
  parts.push_back(backend::describe_cuda());
  return joined(parts, "; ");
}

Json versions() {
  utsname system{};
  uname(&system);
  const char* python = std::getenv("SLUICE_PYTHON");
  return {
      {"sluice",
       text(SLUICE_VERSION, ", plugin ABI ", SLUICE_ABI_MAJOR, '.', SLUICE_ABI_MINOR, ", in ", install_prefix())},
      {"libtorch", backend::fingerprint()},
      {"python", python != nullptr ? python : "SLUICE_PYTHON is not set"},
      {"system", text(system.sysname, ' ', system.release, ' ', system.machine, ", glibc ", gnu_get_libc_version())},
      {"processor", text(field_in("/proc/cpuinfo", "model name"), ", ", counted(usable_cores(), "usable core"))},
      {"memory", field_in("/proc/meminfo", "MemTotal")},
      {"gpus", describe_gpus()}};
}

}  // namespace

int doctor(const DoctorRequest& request) {
  const DeviceChecks checks(request.plugin_folders);
  Json found{{"versions", versions()}, {"devices", Json::object()}};
  std::vector<std::vector<std::string>> rows;
  for (const auto& item : found["versions"].items()) rows.push_back({item.key(), item.value()});
  if (!request.json) print(aligned(rows));
  if (!request.device.empty()) within("--device", [&] { backend::find_device(request.device, 0); });

  int64_t failures = 0;
  for (const std::string& device : request.device.empty() ? backend::visible_devices() : std::vector{request.device}) {
    if (!request.json) print(text('\n', device, '\n'));
    checks.check(device, [&](const Finding& finding) {
      failures += finding.passed ? 0 : 1;
      found["devices"][device][finding.check] = {{"passed", finding.passed}, {"detail", finding.detail}};
      if (!request.json)
        print(text(finding.passed ? "  ok      " : "  FAILED  ", finding.check, ": ", finding.detail, '\n'));
    });
  }
  found["failures"] = failures;
  print(request.json    ? dump(found, 2) + '\n'
        : failures == 0 ? "\nEvery check passed.\n"
                        : text('\n', counted(failures, "check"), " failed; attach all of this to a bug report.\n"));
  return failures == 0 ? 0 : 1;
}

}  // namespace sluice
