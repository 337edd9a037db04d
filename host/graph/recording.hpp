// Gives a static model that has no graph of its own one for each shape, so that optimizations can rewrite it.
#pragma once

#include <list>
#include <optional>
#include <sluice/batch.hpp>

struct sluice_graph;

namespace sluice {

class Recordings {
 public:
  /// `plain` calls the model itself, and undoes a rehearsal.
  Recordings(const sluice_model_view& model, const sluice_forward_seam& plain) : model_(model), plain_(plain) {}

  /// False if the model must be called instead.
  bool replay(const sluice_pass& pass);

 private:
  /// Null if replaying would gain nothing, or not be safe.
  std::shared_ptr<sluice_graph> record(const sluice_pass& pass) const;

  /// Whether it trains and has gradients, and the shapes of any targets and of the inputs.
  using Key = std::tuple<bool, bool, std::optional<Shape>, Shape>;
  using Entry = std::pair<Key, std::shared_ptr<sluice_graph>>;
  const sluice_model_view& model_;
  sluice_forward_seam plain_;
  std::list<Entry> kept_;  ///< the most recently used first
};

}  // namespace sluice
