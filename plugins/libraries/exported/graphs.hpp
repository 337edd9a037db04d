// All graphs of an exported module, and the tensors that they share.
#pragma once

#include <algorithm>
#include <functional>
#include <set>
#include <sluice/functions.hpp>

#include "graph.hpp"

namespace exported {

class Graphs {
 public:
  /// Gives the value that a tensor starts with, from its entry in model.json and the stored one.
  using Initial = std::function<sluice::Tensor(const Json&, const sluice::Tensor&)>;

  /// Declares the tensors. `given` has no state yet, and `initial` may be empty.
  Graphs(const sluice::Context& context, const Archive& archive, Given given, const Initial& initial,
         const std::string& remedy) {
    const sluice::Device device = context.run().device;
    const std::map<std::string, int32_t> roles{{"trainable", SLUICE_TRAINABLE},
                                               {"frozen", SLUICE_FROZEN},
                                               {"buffer", SLUICE_BUFFER},
                                               {"transient", SLUICE_TRANSIENT}};
    std::set<std::string> names;
    for (const Json& entry : archive.model().at("tensors")) {
      sluice::Tensor tensor = archive.tensor(entry);
      if (initial) tensor = initial(entry, tensor);
      for (const std::string& name : entry.at("names").get<std::vector<std::string>>()) {
        const int32_t role = roles.at(entry.at("role"));
        if (name.find('\0') != std::string::npos || !names.insert(name).second)
          throw std::logic_error(sluice::text("the name ", name, " is taken"));
        if (role == SLUICE_TRAINABLE && tensor.dtype() >= SLUICE_INT8 && tensor.dtype() <= SLUICE_BOOL)
          throw std::logic_error(sluice::text(name, " is to be trained, but holds whole numbers"));
        tensor = declare(context, name, tensor, role);
      }
      given.state.push_back(to(tensor, device));  // a constant has no name
    }
    for (const auto& graph : archive.model().at("graphs").items())
      graphs_.try_emplace(graph.key(), graph.value(), given, graph.key().ends_with("_single"), device, remedy);
    if (!graphs_.contains("eval")) throw sluice::BadInput("it has no graph for evaluation; ", remedy);
  }

  bool is_static() const {
    return std::ranges::all_of(graphs_, [](const auto& graph) { return graph.second.is_static(); });
  }
  const Graph& for_training() const { return graphs_.at("train"); }

  /// Tracing assumes two samples or more, so a batch of one has graphs of its own wherever they differ.
  const Graph& for_pass(const sluice::Pass& pass) const {
    const std::string mode = pass.training() ? "train" : "eval";
    const auto single = pass.inputs().size(0) == 1 ? graphs_.find(mode + "_single") : graphs_.end();
    return single != graphs_.end() ? single->second : graphs_.at(mode);
  }

 private:
  std::map<std::string, Graph> graphs_;
};

}  // namespace exported
