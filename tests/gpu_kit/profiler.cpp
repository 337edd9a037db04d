// Writes RUN/profile.json: PyTorch's own trace of some steps, with a GPU's launches and syncs in it.
#include <torch/csrc/autograd/profiler_kineto.h>

#include <sluice/listener.hpp>
#include <sluice/native.hpp>

namespace {

namespace kineto = torch::autograd::profiler;
namespace tracing = torch::profiler::impl;

class Profiler : public sluice::Logger {
 public:
  explicit Profiler(const sluice::Context& context)
      : first_(context.integer("first")), end_(first_ + context.integer("steps")) {
    if (context.run().device.type == SLUICE_CUDA) activities_.insert(tracing::ActivityType::CUDA);
  }

  void on_start(const sluice::Event& event) { folder_ = event.folder; }

  /// "optimizer" comes once in each step.
  void on_phase(const sluice::Event& event) const {
    if (std::string_view(event.name) != "optimizer") return;
    if (event.step == first_) {
      const tracing::ProfilerConfig config(tracing::ProfilerState::KINETO);
      kineto::prepareProfiler(config, activities_);
      kineto::enableProfiler(config, activities_);
    }
    if (event.step == end_) kineto::disableProfiler()->save(folder_ + "/profile.json");
  }

 private:
  int64_t first_;
  int64_t end_;
  std::set<tracing::ActivityType> activities_{tracing::ActivityType::CPU};
  std::string folder_;
};

}  // namespace

SLUICE_PLUGIN(Profiler, .name = "profiler", .options = {{"first", SLUICE_VALUE_INT}, {"steps", SLUICE_VALUE_INT}})
