// The sum of the user's edits to one split. They lie over the data, which is never touched.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace sluice {

/// A whole sample's label.
struct Label {
  std::string name;    ///< in the run's own spelling
  std::string target;  ///< the bytes of the sample's target
  std::vector<std::string> classes;
  std::vector<double> values;  ///< a regression's
};

/// By position in the dataset.
struct Curation {
  std::unordered_set<int64_t> discarded;
  std::unordered_map<int64_t, Label> labels;
  std::unordered_map<int64_t, float> weights;
  std::set<std::pair<int64_t, int64_t>> discarded_instances;  ///< sample, then instance id
  /// For samples whose target an edit has changed, the first step with the present one.
  std::unordered_map<int64_t, int64_t> changed_at;
  /// What a person has looked at and found right, and as of which step: a sample, or one of its instances.
  std::map<std::pair<int64_t, std::optional<int64_t>>, int64_t> kept;
};

}  // namespace sluice
