#include <sluice/functions.hpp>
#include <sluice/listener.hpp>

namespace {

using namespace sluice;

struct Regression : Signal {
  explicit Regression(const Context& context) {
    const sluice_data_view& data = *context.run().data;
    if (data.task != SLUICE_REGRESSION || element_count(shape_of(data.target)) != 1) {
      throw BadInput("it needs one number as each sample's label; remove it from this run");
    }
  }

  static void on_batch(const Event& event) {
    const Tensor labels = event.slot(SLUICE_TARGETS);
    if (!labels) return;
    const Tensor prediction = event.model_output("prediction");
    if (prediction.numel() != labels.numel())
      throw BadInput("the model's prediction has the shape ", prediction.shape(), ", not one number for each sample");
    event.per_sample("label", flatten(labels));
    event.per_sample("prediction", flatten(prediction));
  }
};

}  // namespace

SLUICE_PLUGIN(Regression, .name = "regression", .help = "Each sample's label and the model's prediction of it")
