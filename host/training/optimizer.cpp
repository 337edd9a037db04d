#include "training/optimizer.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <sluice/autograd.hpp>
#include <sluice/functions.hpp>

#include "libtorch/backend.hpp"
#include "terminal/messages.hpp"
#include "training/weights.hpp"

namespace sluice {
namespace {

bool matches(const std::string& pattern, const Parameter& parameter) {
  const auto fits = [&](const std::string& name) {
    return name.starts_with(pattern + '.') || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  return fits(parameter.name) || std::ranges::any_of(parameter.tied_names, fits);
}

}  // namespace

Optimizer::Optimizer(const Settings& settings, const HostedModel& model, const sluice_optimizer_seam& seam)
    : seam_(seam),
      settings_{.size = sizeof settings_,
                .self = this,
                .momentum = settings.optimizer.momentum,
                .beta1 = settings.optimizer.betas[0],
                .beta2 = settings.optimizer.betas[1],
                .eps = settings.optimizer.eps,
                .nesterov = settings.optimizer.nesterov ? 1 : 0,
                .state = callback<&Optimizer::get_state>},
      clip_norm_(settings.optimizer.clip_norm),
      groups_(settings.optimizer.groups) {
  std::vector<std::string> names;
  for (const Parameter& parameter : model.parameters()) {
    if (parameter.role != SLUICE_TRAINABLE) continue;
    const auto group = std::ranges::find_if(groups_, [&](const auto& each) { return matches(each.match, parameter); });
    entries_.push_back({&parameter, static_cast<size_t>(group - groups_.begin())});
    names.push_back(parameter.name);
  }
  if (entries_.empty()) throw BadInput(settings.model.place, ": it has no trainable parameters; unfreeze some");
  for (size_t group = 0; group < groups_.size(); ++group) {
    if (std::ranges::count(entries_, group, &Entry::group) > 0) continue;
    std::ranges::reverse(names);  // a head is what people most often mean
    throw BadInput(groups_[group].place, ".match: \"", groups_[group].match,
                   "\" matches no trainable parameter that an earlier group has "
                   "not taken; * stands for any text, and the names are ",
                   listed(names, 12));
  }
  groups_.push_back({.lr = settings.optimizer.lr, .weight_decay = settings.optimizer.weight_decay});
}

std::vector<Tensor> Optimizer::gradients() const {
  std::vector<Tensor> all;
  for (const Entry& entry : entries_) {
    if (Tensor own = gradient(entry.parameter->tensor)) all.push_back(std::move(own));
  }
  return all;
}

void Optimizer::scale_gradients(double factor) const {
  if (const std::vector<Tensor> all = gradients(); !all.empty()) call_all<"aten::_foreach_mul_.Scalar">(all, factor);
}

void Optimizer::clear_gradients() const {
  for (const Entry& entry : entries_) backend::clear_gradient(entry.parameter->tensor);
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

void Optimizer::clip() const {
  const std::vector<Tensor> all = gradients();
  if (all.empty()) return;
  const Tensor norms = call<"aten::stack">(call_all<"aten::_foreach_norm.Scalar">(all));
  const Tensor ratio = call<"aten::reciprocal">(norm(norms) + 1e-6) * *clip_norm_;
  call_all<"aten::_foreach_mul_.Tensor">(all, call<"aten::clamp_max">(ratio, 1.0));
}

void Optimizer::step(const std::function<double(double)>& scheduled) {
  if (clip_norm_) clip();
  for (size_t group = 0; group < groups_.size(); ++group) update(group, scheduled(groups_[group].lr));
}

void Optimizer::update(size_t group, double lr) {
  std::vector<sluice_tensor*> parameters;
  std::vector<sluice_tensor*> gradients;
  std::vector<int64_t> steps;
  updating_.clear();
  for (Entry& entry : entries_) {
    sluice_tensor* gradient = autograd().gradient(entry.parameter->tensor.get());
    if (gradient == nullptr || entry.group != group) continue;
    updating_.push_back(&entry);
    parameters.push_back(entry.parameter->tensor.get());
    gradients.push_back(gradient);
    steps.push_back(++entry.steps);
  }
  if (updating_.empty()) return;
  sluice_update update = settings_;
  update.count = std::ssize(parameters);
  update.parameters = parameters.data();
  update.gradients = gradients.data();
  update.steps = steps.data();
  update.lr = lr;
  update.weight_decay = groups_[group].weight_decay;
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
