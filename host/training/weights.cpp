#include "training/weights.hpp"

#include <algorithm>
#include <sluice/functions.hpp>

#include "terminal/messages.hpp"

namespace sluice {
namespace {

std::vector<std::string> names_of(const Parameter& parameter) {
  std::vector<std::string> names{parameter.name};
  std::ranges::copy(parameter.tied_names, std::back_inserter(names));
  return names;
}

bool is_under(const std::string& name, const std::string& layer) {
  return name == layer || name.starts_with(layer + '.');
}

}  // namespace

std::map<std::string, Tensor> state_dict(const HostedModel& model) {
  std::map<std::string, Tensor> weights;
  for (const Parameter& parameter : model.parameters()) {
    if (parameter.role == SLUICE_TRANSIENT) continue;
    const Tensor snapshot = Tensor::empty(parameter.tensor.shape(), parameter.tensor.dtype());
    copy(snapshot, parameter.tensor);
    for (const std::string& name : names_of(parameter)) weights[name] = snapshot;
  }
  return weights;
}

void put_back(const HostedModel& model, const std::map<std::string, Tensor>& weights) {
  for (const Parameter& parameter : model.parameters()) {
    if (parameter.role != SLUICE_TRANSIENT) copy(parameter.tensor, weights.at(parameter.name));
  }
}

void assign(const Tensor& tensor, const Tensor& stored, const std::string& name) {
  if (stored.shape() != tensor.shape()) {
    throw BadInput('"', name, "\" has the shape ", stored.shape(), " in the file, but ", tensor.shape(),
                   " in the model");
  }
  copy(tensor, stored);
}

void load_weights(const HostedModel& model, const fs::path& file, const std::vector<std::string>& skip) {
  std::map<std::string, Tensor> stored = read_safetensors(file).tensors;
  const auto skipped = [&](const std::string& name) {
    return std::ranges::any_of(skip, [&](const std::string& layer) { return is_under(name, layer); });
  };
  std::vector<std::string> known;
  for (const Parameter& parameter : model.parameters()) {
    const std::vector<std::string> names = names_of(parameter);
    std::ranges::copy(names, std::back_inserter(known));
    const auto found = std::ranges::find_if(names, [&](const std::string& name) { return stored.contains(name); });
    const bool optional = parameter.role == SLUICE_TRANSIENT || parameter.name.ends_with(".num_batches_tracked");
    if (skipped(parameter.name) || (optional && found == names.end())) continue;
    try {
      if (found == names.end()) throw BadInput("has no \"", parameter.name, '"');
      assign(parameter.tensor, stored[*found], *found);
    } catch (const BadInput& error) {
      throw BadInput(file, ": ", error.what(), "; to start that layer afresh, add \"", parameter.layer,
                     "\" to weights.skip");
    }
  }
  for (const auto& entry : stored) {
    if (skipped(entry.first) || std::ranges::count(known, entry.first) > 0) continue;
    throw BadInput(file, ": the model has no \"", entry.first, "\"; to leave it out, add its layer to weights.skip");
  }
  for (const auto& entry : stored) known.push_back(entry.first);
  for (const std::string& layer : skip) {
    if (std::ranges::any_of(known, [&](const std::string& name) { return is_under(name, layer); })) continue;
    throw BadInput("skip: there is no layer \"", layer, "\"; ", suggestion(layer, known));
  }
}

}  // namespace sluice
