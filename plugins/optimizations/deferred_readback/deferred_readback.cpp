#include <sluice/functions.hpp>
#include <sluice/optimization.hpp>

namespace {

using namespace sluice;

class DeferredReadback : public Optimization {
 public:
  explicit DeferredReadback(const Context& context)
      : every_(context.integer("every")), taken_(Counter::of_taken(context)) {
    if (needs_accelerator(context)) return;
    replace(context, SLUICE_SEAM_READBACK,
            sized<sluice_readback_seam>(this, callback<&DeferredReadback::submit>, callback<&DeferredReadback::drain>));
  }

 private:
  void submit(sluice_tensor* values, const sluice_readback_sink* sink) {
    taken_.add();
    waiting_.push_back(Tensor::borrow(values));
    if (std::ssize(waiting_) == every_) drain(sink);
  }

  void drain(const sluice_readback_sink* sink) {
    if (waiting_.empty()) return;
    const Tensor all = to(cat(waiting_), cpu);
    const auto* values = all.data<float>();
    for (const Tensor& step : std::exchange(waiting_, {})) {
      check(sink->deliver(sink->self, values, step.numel()));
      values += step.numel();
    }
  }

  int64_t every_;
  Counter taken_;
  std::vector<Tensor> waiting_;
};

}  // namespace

SLUICE_PLUGIN(DeferredReadback, .name = "deferred_readback",
              .help = "Reads losses and metrics back for many steps in one copy",
              .options = {{"every", SLUICE_VALUE_INT, "10", "Steps between reads", 1, 1e6}})
