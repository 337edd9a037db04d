// A signal that writes down what the model was given and what it did, for tests to check independently.
#include <fstream>
#include <sluice/sluice.hpp>

using namespace sluice;

struct Witness : Signal {
  explicit Witness(const Context& context)
      : run(context.run()), columns(context.strings("columns")), counts_samples(context.flag("count")) {}

  void on_start(const Event& event) {
    folder = event.folder;
    std::ofstream file(text(folder, "/model-", run.rank, ".txt"));
    file << run.model->plugin << '\n' << run.model->options_json << '\n' << run.model->table->loss << '\n';
    for (const sluice_parameter* parameter : parameters(run)) file << parameter->layer << '\n';
  }

  void on_batch(const Event& event) const {
    if (counts_samples) event.per_step("samples", static_cast<double>(event.slot(SLUICE_INDICES).size(0)));
    for (const std::string& name : columns) {
      const Tensor values = name == "input"        ? event.slot(SLUICE_INPUTS)
                            : name == "target"     ? event.slot(SLUICE_TARGETS)
                            : name == "loss_again" ? loss_again(event)
                                                   : event.model_output(name.c_str());
      if (values) event.per_sample(name.c_str(), values);
    }
  }

  /// Through the model's own forward function.
  Tensor loss_again(const Event& event) const {
    Tensor loss;
    const auto keep = [](void* self, const char* name, sluice_tensor* tensor) -> sluice_status {
      if (std::string_view(name) == "loss") *static_cast<Tensor*>(self) = Tensor::borrow(tensor);
      return SLUICE_OK;
    };
    const auto pass = sized<sluice_pass>(&loss, 0U, event.batch, +keep);
    check(run.model->table->forward(run.model->self, &pass));
    return loss;
  }

  void on_gradients(const Event& event) const {
    for (const sluice_parameter* parameter : parameters(run)) {
      const Tensor slope = gradient(Tensor::borrow(parameter->tensor));
      if (slope && event.step == 0)
        std::ofstream(text(folder, '/', parameter->name, ".gradient")) << to_bytes(to_vector<float>(slope));
    }
  }

  const sluice_run& run;
  std::vector<std::string> columns;
  bool counts_samples;
  std::string folder;
};

SLUICE_PLUGIN(Witness, .name = "witness",
              .options = {{"columns", SLUICE_VALUE_STRINGS, R"(["input", "target"])"},
                          {"count", SLUICE_VALUE_BOOL, "false"}})
