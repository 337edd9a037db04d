// From images to their features at 1/8, 1/16 and 1/32 of their size.
#pragma once

#include <memory>
#include <sluice/model.hpp>

namespace detector {

class Backbone {
 public:
  virtual ~Backbone() = default;
  /// From the finest on.
  virtual std::vector<sluice::Tensor> operator()(const sluice::Pass& pass, const sluice::Tensor& images) const = 0;

  std::vector<int64_t> channels;
  bool runs_graphs = false;
};

/// The one that the option "backbone" names, or else a small one with random weights.
std::unique_ptr<Backbone> make_backbone(const sluice::Context& context);

/// See sluice_plugin.suggest.
std::string suggest_preparation(const sluice::Context& context);

}  // namespace detector
