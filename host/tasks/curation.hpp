// The sum of the user's edits to one split. They lie over the data, which is never touched.
#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>

namespace sluice {

/// A label that the user has given.
struct Label {
  std::string name;    ///< in the run's own spelling
  std::string target;  ///< the bytes of the sample's target
};

/// By position in the dataset.
struct Curation {
  std::unordered_set<int64_t> discarded;
  std::unordered_map<int64_t, Label> labels;
  std::unordered_map<int64_t, float> weights;
  std::set<std::pair<int64_t, int64_t>> discarded_instances;  ///< sample, then instance id
  /// For samples whose target an edit has changed, the first step with the present one.
  std::unordered_map<int64_t, int64_t> changed_at;
};

}  // namespace sluice
