// Counts every operator call that the host and the plugins make.
#include <sluice/sluice.hpp>

using namespace sluice;

struct CountCalls : Kernels {
  explicit CountCalls(const Context& context) : calls(Counter::of_taken(context)) {
    Kernel counting = [this](const KernelCall& call) {
      calls.add();
      call.fall_back();
    };
    substitute(context, [=](std::string_view /*name*/) { return counting; }, SLUICE_ORDER_RECORDER);
  }

  Counter calls;
};

SLUICE_PLUGIN(CountCalls, .name = "count_calls")
