// Loading this plugin adds the device "simulated". Naming it as a logger writes the counters after each step.
#include <fstream>

#include <sluice/sluice.hpp>

#include "device.hpp"

namespace {

struct DeviceCounters : sluice::Logger {
  void on_start(const sluice::Event& event) {
    file.open(sluice::text(event.folder, "/device.csv"));
    file << "syncs,blocking_uploads,uploaded_bytes,constants,early_reuses,early_frees,pinned_allocations,streams,"
            "launches\n";
  }
  void on_phase(const sluice::Event& event) {
    if (std::string_view(event.name) != "readback") return;
    const simulated::Counters& now = simulated::counters;
    file << now.syncs << ',' << now.blocking_uploads << ',' << now.uploaded_bytes << ',' << now.constants << ','
         << now.early_reuses << ',' << now.early_frees << ',' << now.pinned_allocations << ',' << now.streams << ','
         << now.launches << '\n';
  }
  std::ofstream file;
};

}  // namespace

SLUICE_PLUGIN(DeviceCounters, .name = "simulated_device")
