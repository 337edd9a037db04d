// Attaches a stage as each worker starts, and logs which threads it ran on.
#include <atomic>
#include <sluice/sluice.hpp>
#include <thread>

using namespace sluice;

struct WorkerStage : Optimization {
  struct Stage {
    Stream upstream;
    WorkerStage& plugin;
    std::thread::id attached_on = std::this_thread::get_id();

    bool next(Batch& batch) const {
      if (std::this_thread::get_id() != attached_on) throw Error("the stage ran outside its worker");
      if (!upstream.next(batch)) return false;
      ++(attached_on == plugin.main_thread ? plugin.on_main : plugin.on_workers);
      return true;
    }
  };

  explicit WorkerStage(const Context& context) {
    wrap(context, SLUICE_SEAM_WORKER, sized<sluice_stage_seam>(this, callback<&WorkerStage::attach>), next);
  }
  WorkerStage(const WorkerStage&) = delete;
  WorkerStage& operator=(const WorkerStage&) = delete;
  ~WorkerStage() { info("staged: ", on_main.load(), " on the main thread, ", on_workers.load(), " in workers"); }

  void attach(sluice_stream* stream) {
    check(next->attach(next->self, stream));
    *stream = make_stream<Stage>(Stream(*stream), *this);
  }

  const sluice_stage_seam* next = nullptr;
  std::thread::id main_thread = std::this_thread::get_id();
  std::atomic<int> on_main = 0;
  std::atomic<int> on_workers = 0;
};

SLUICE_PLUGIN(WorkerStage, .name = "worker_stage")
