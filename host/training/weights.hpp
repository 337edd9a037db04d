// A model's weights in and out of safetensors files.
#pragma once

#include "files/safetensors.hpp"
#include "training/model.hpp"

namespace sluice {

/// A copy on the CPU of what PyTorch's state_dict() would hold.
std::map<std::string, Tensor> state_dict(const HostedModel& model);

/// The reverse, for weights that state_dict() has taken from this model.
void put_back(const HostedModel& model, const std::map<std::string, Tensor>& weights);

/// Every name must match, apart from those under a layer in `skip`.
void load_weights(const HostedModel& model, const fs::path& file, const std::vector<std::string>& skip = {});

/// Copies `stored` into `tensor`, or says how their shapes differ.
void assign(const Tensor& tensor, const Tensor& stored, const std::string& name);

}  // namespace sluice
