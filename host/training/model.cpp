#include "training/model.hpp"

#include <sluice/functions.hpp>

#include "config/keys.hpp"
#include "files/durable.hpp"
#include "libtorch/backend.hpp"
#include "training/listeners.hpp"

namespace sluice {
namespace {

struct PassState {
  Outputs outputs;
  Listeners* listeners;

  void output(const char* name, sluice_tensor* tensor) { outputs.set(name, tensor); }
  void layer(const char* name, sluice_tensor* activation) const {
    listeners->emit(SLUICE_EVENT_LAYER, [&](sluice_event& event) {
      event.name = name;
      event.tensor = activation;
    });
  }
};

}  // namespace

HostedModel::HostedModel(const PluginChoice& choice, const sluice_run& run) try
    : device_(run.device),
      options_(choice.options_json),
      instance_(choice, {.run = &run, .model = &builder_}),
      table_(instance_.table<sluice_model>(&sluice_model::forward)) {
  if (table_.loss == nullptr) table_.loss = "custom";
  if (ArrayType::of(run.data->target).varies() && (table_.flags & SLUICE_MODEL_VARYING_TARGETS) == 0)
    throw BadInput(instance_.label(),
                   " takes targets of one length, but the data's vary; choose a model that takes those");
  const bool has_plain_input =
      run.data->input_count == 0 || (run.data->input_count == 1 && run.data->inputs[0].varies == 0);
  if (!has_plain_input && (table_.flags & SLUICE_MODEL_NAMED_INPUTS) == 0) {
    throw BadInput(instance_.label(),
                   " takes one input of a fixed shape, but the data has named inputs or lengths that vary; "
                   "choose a model that takes those");
  }
  for (const Parameter& p : parameters_) {
    described_.push_back({.size = sizeof(sluice_parameter),
                          .name = p.name.c_str(),
                          .layer = p.layer.c_str(),
                          .role = p.role,
                          .tensor = p.tensor.get()});
    pointers_.push_back(&described_.back());
  }
  shown_table_ = table_;
  shown_table_.forward = callback<&HostedModel::call_plugin>;
  view_ = {.size = sizeof view_,
           .plugin = instance_.plugin().name,
           .options_json = options_.c_str(),
           .table = &shown_table_,
           .self = this,
           .parameter_count = std::ssize(pointers_),
           .parameters = pointers_.data()};
} catch (...) {
  within(choice.place, [] { throw; });
}

void HostedModel::declare(const char* name, int32_t role, sluice_tensor* initial, sluice_tensor** declared) {
  if (role < SLUICE_TRAINABLE || role > SLUICE_TRANSIENT) throw Error('"', name, "\" has an unknown role");
  if (!names_.insert(name).second) throw Error('"', name, "\" is declared twice");
  const auto tied = std::ranges::find(parameters_, initial, [](const Parameter& p) { return p.tensor.get(); });
  if (tied != parameters_.end()) {
    tied->tied_names.emplace_back(name);
    *declared = initial;
    return;
  }
  const Tensor tensor = contiguous(to(Tensor::borrow(initial), device_));
  if (role == SLUICE_TRAINABLE) backend::require_gradient(tensor);
  const std::string layer = parent_of(name);
  parameters_.push_back({name, layer.empty() ? name : layer, role, tensor, {}});
  *declared = tensor.get();
}

std::vector<Tensor> HostedModel::tensors_with(std::initializer_list<int32_t> roles) const {
  std::vector<Tensor> tensors;
  for (const Parameter& parameter : parameters_) {
    if (std::ranges::count(roles, parameter.role) > 0) tensors.push_back(parameter.tensor);
  }
  return tensors;
}

void HostedModel::write_folder(const fs::path& weights, const fs::path& folder) const {
  if (table_.write_folder == nullptr)
    throw BadInput(instance_.label(), ": writes no folder for another library; take the weights from ", weights);
  const PendingFolder pending(folder);
  instance_.check(table_.write_folder(instance_.self(), weights.c_str(), pending.temporary().c_str()));
  fs::remove_all(folder);
  pending.seal();
}

void HostedModel::undoing_rehearsal(const sluice_pass& pass, const std::function<void()>& work) const {
  if ((pass.flags & SLUICE_PASS_REHEARSAL) == 0) {
    emit_calls_ ? emit_calls_(*pass.batch, work) : work();
    return;
  }
  const std::vector<Tensor> random = backend::random_state(device_);
  backend::with_values_restored(tensors_with({SLUICE_BUFFER, SLUICE_TRANSIENT}), work);
  backend::set_random_state(device_, random);
}

void HostedModel::call_plugin(const sluice_pass* pass) const {
  undoing_rehearsal(*pass, [&] { check(table_.forward(instance_.self(), pass)); });
}

void HostedModel::replay_or_call(const sluice_pass* pass) {
  undoing_rehearsal(*pass, [&] {
    if (!recordings_.replay(*pass)) check(table_.forward(instance_.self(), pass));
  });
}

Outputs HostedModel::forward(const sluice_forward_seam& seam, const Batch& batch, bool training,
                             Listeners* listeners) const {
  PassState state{{}, listeners};
  const bool watched = listeners != nullptr && listeners->is_due(SLUICE_EVENT_LAYER);
  const sluice_pass pass{.size = sizeof pass,
                         .self = &state,
                         .flags = training ? uint32_t{SLUICE_PASS_TRAINING} : 0U,
                         .batch = &batch,
                         .output = callback<&PassState::output>,
                         .layer = watched ? callback<&PassState::layer> : nullptr};
  if (training && listeners != nullptr && listeners->is_due(SLUICE_EVENT_CALL)) {
    emit_calls_ = [listeners, waiting = to_vector<int64_t>(batch[SLUICE_INDICES])](const sluice_batch& part,
                                                                                   const auto& work) mutable {
      listeners->emit_calls(part, waiting, work);
    };
  }
  const sluice_status status = seam.forward(seam.self, &pass);
  emit_calls_ = nullptr;
  instance_.check(status);
  if (batch.slots[SLUICE_TARGETS] == nullptr) return std::move(state.outputs);
  const Tensor loss = state.outputs["loss"];
  if (!loss || loss.rank() != 1 || loss.size(0) != batch.size()) {
    throw Error(instance_.label(), ": its output \"loss\" must have one value for each of ", batch.size(),
                " samples, but ", loss ? text("has the shape ", loss.shape()) : "is missing");
  }
  return std::move(state.outputs);
}

}  // namespace sluice
