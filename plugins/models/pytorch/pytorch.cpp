#include "exported/module.hpp"

namespace {

struct Pytorch : exported::Module {
  explicit Pytorch(const sluice::Context& context)
      : Module(context, {.path = context.string("path"),
                         .loss = context.string("loss"),
                         .remedy = "write it with sluice.export(module, example_inputs, path)"}) {}
};

}  // namespace

SLUICE_PLUGIN(Pytorch, .name = "pytorch", .help = "A model written in Python and saved with sluice.export",
              .options = {{"path", SLUICE_VALUE_PATH, nullptr, "The exported file"},
                          {"loss", SLUICE_VALUE_STRING, R"("auto")",
                           "auto takes the module's own if it has one, else what suits the data", 0, 0,
                           "auto|cross_entropy|binary|binary_cross_entropy|squared_error|mse|module"}})
