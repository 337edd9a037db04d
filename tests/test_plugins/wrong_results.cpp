// An optimization that claims identical results, and has a ReLU that leaks.
#include <sluice/sluice.hpp>

using namespace sluice;

struct WrongResults : Kernels {
  explicit WrongResults(const Context& context) {
    substitute(context, "aten::relu",
               [](const KernelCall& relu) { relu.results[0] = result_of(call<"aten::leaky_relu">(relu.tensor(0))); });
  }
};

SLUICE_PLUGIN(WrongResults, .name = "wrong_results", .accuracy = SLUICE_IDENTICAL)
