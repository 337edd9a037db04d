#include "training/optimizer.hpp"

#include <numbers>
#include <sluice/autograd.hpp>
#include <sluice/functions.hpp>

#include "libtorch/backend.hpp"
#include "training/weights.hpp"

namespace sluice {

Schedule::Schedule(const Config& config)
    : peak_(config["optimizer"]["lr"]),
      warmup_(config["schedule"]["warmup_steps"]),
      drop_every_(config["schedule"].value("every_epochs", 1)),
      gamma_(config["schedule"].value("gamma", 1.0)) {
  if (config["schedule"]["name"] == "cosine") cosine_floor_ = config["schedule"]["min_lr"].get<double>();
}

double Schedule::rate(int64_t step, int64_t steps, int64_t epoch) const {
  const int64_t drops = epoch / drop_every_;
  const double peak = peak_ * std::pow(gamma_, drops);
  if (step < warmup_) return peak * static_cast<double>(step + 1) / static_cast<double>(warmup_);
  if (!cosine_floor_) return peak;
  const double done = static_cast<double>(step - warmup_) / static_cast<double>(std::max(steps, step + 1) - warmup_);
  return *cosine_floor_ + ((peak - *cosine_floor_) * (1 + std::cos(std::numbers::pi * done)) / 2);
}

Optimizer::Optimizer(const Config& config, const HostedModel& model, const sluice_optimizer_seam& seam)
    : seam_(seam), settings_(sized<sluice_update>(this)) {
  const Json& options = config["optimizer"];
  const std::array<double, 2> betas = options.value("betas", std::array{0.0, 0.0});
  settings_.weight_decay = options["weight_decay"];
  settings_.momentum = options.value("momentum", 0.0);
  settings_.nesterov = options.value("nesterov", false) ? 1 : 0;
  settings_.beta1 = betas[0];
  settings_.beta2 = betas[1];
  settings_.eps = options.value("eps", 0.0);
  settings_.state = callback<&Optimizer::get_state>;
  if (!config["clip_norm"].is_null()) clip_norm_ = config["clip_norm"].get<double>();
  for (const Parameter& parameter : model.parameters()) {
    if (parameter.role == SLUICE_TRAINABLE) entries_.push_back({&parameter, 0, {}});
  }
  if (entries_.empty()) throw BadInput(config.origin.place("model"), ": it has no trainable parameters; unfreeze some");
}

const Tensor& Optimizer::Entry::state_named(std::string_view name) {
  const auto found = state.find(name);
  if (found != state.end()) return found->second;
  if (name == "step" || name.find('/') != std::string_view::npos)
    throw Error('"', name, "\" cannot name an optimizer's state");
  return state[std::string(name)] = call<"aten::zeros_like">(parameter->tensor);
}

void Optimizer::get_state(int64_t i, const char* name, sluice_tensor** tensor) {
  *tensor = updating_.at(i)->state_named(name).get();
}

void Optimizer::clip(const std::vector<Tensor>& gradients) const {
  if (!clip_norm_) return;
  std::vector<Tensor> norms(gradients.size());
  std::ranges::transform(gradients, norms.begin(), norm);
  const Tensor ratio = call<"aten::reciprocal">(norm(call<"aten::stack">(norms)) + 1e-6) * *clip_norm_;
  const Tensor factor = call<"aten::clamp_max">(ratio, 1.0);
  for (const Tensor& gradient : gradients) call<"aten::mul_.Tensor">(gradient, factor);
}

void Optimizer::step(double lr) {
  std::vector<sluice_tensor*> parameters;
  std::vector<sluice_tensor*> gradients;
  std::vector<int64_t> steps;
  updating_.clear();
  for (Entry& entry : entries_) {
    sluice_tensor* gradient = autograd().gradient(entry.parameter->tensor.get());
    if (gradient == nullptr) continue;
    updating_.push_back(&entry);
    parameters.push_back(entry.parameter->tensor.get());
    gradients.push_back(gradient);
    steps.push_back(++entry.steps);
  }
  if (updating_.empty()) return;
  clip(borrow_all(gradients.data(), std::ssize(gradients)));
  sluice_update update = settings_;
  update.count = std::ssize(parameters);
  update.parameters = parameters.data();
  update.gradients = gradients.data();
  update.steps = steps.data();
  update.lr = lr;
  within("the optimizer", [&] { check(seam_.step(seam_.self, &update)); });
  for (const Entry* entry : updating_) backend::clear_gradient(entry->parameter->tensor);
}

std::map<std::string, Tensor> Optimizer::state() const {
  std::map<std::string, Tensor> all;
  for (const Entry& entry : entries_) {
    all[entry.parameter->name + "/step"] = Tensor::copy_of(&entry.steps, {}, SLUICE_INT64);
    for (const auto& [name, tensor] : entry.state) all[text(entry.parameter->name, '/', name)] = tensor;
  }
  return all;
}

void Optimizer::load_state(const std::map<std::string, Tensor>& stored) {
  for (Entry& entry : entries_) {
    const std::string prefix = entry.parameter->name + '/';
    for (auto at = stored.lower_bound(prefix); at != stored.end() && at->first.starts_with(prefix); ++at) {
      const std::string name = at->first.substr(prefix.size());
      if (name == "step") {
        entry.steps = *at->second.data<int64_t>();
      } else {
        assign(entry.state_named(name), at->second, at->first);
      }
    }
  }
}

}  // namespace sluice
