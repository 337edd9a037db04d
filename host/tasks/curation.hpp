// The sum of the user's edits to one split. They lie over the data, which is never touched.
#pragma once

#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <sluice/boxes.hpp>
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

/// What a person has changed about a box. One that they have added has both parts.
struct BoxEdit {
  std::optional<int64_t> label;
  std::optional<Rect> place;  ///< in the photo's pixels
  int64_t since = 0;          ///< the first step with it

  /// Restoring a box leaves it so.
  bool is_empty() const { return !label && !place; }
};

/// The id of the `number`th box that was added to a photo, from 1. No dataset's own comes near it.
inline int64_t added_box_id(int64_t number) { return INT64_MIN + number; }
inline bool is_added_box(int64_t instance) { return instance < added_box_id(INT32_MAX); }

/// By position in the dataset.
struct Curation {
  std::unordered_set<int64_t> discarded;
  std::unordered_map<int64_t, Label> labels;
  std::unordered_map<int64_t, float> weights;
  std::set<std::pair<int64_t, int64_t>> discarded_instances;  ///< sample, then instance id
  std::map<std::pair<int64_t, int64_t>, BoxEdit> boxes;       ///< likewise
  std::multimap<int64_t, Rect> dismissed;                     ///< proposed boxes that hold no object
  /// For samples whose target an edit has changed, the first step with the present one.
  std::unordered_map<int64_t, int64_t> changed_at;
  /// What a person has looked at and found right, and as of which step: a sample, or one of its instances.
  std::map<std::pair<int64_t, std::optional<int64_t>>, int64_t> kept;

  /// Whether the sample is discarded, or that instance of it.
  bool discards(int64_t sample, std::optional<int64_t> instance) const {
    return discarded.contains(sample) || (instance && discarded_instances.contains({sample, *instance}));
  }
  bool keeps(int64_t sample, std::optional<int64_t> instance = std::nullopt) const {
    return kept.contains({sample, instance});
  }
  /// Empty for anything but a box that has been changed or added.
  BoxEdit edit_of_box(int64_t sample, std::optional<int64_t> instance) const {
    const auto found = instance ? boxes.find({sample, *instance}) : boxes.end();
    return found != boxes.end() ? found->second : BoxEdit();
  }
  auto boxes_of(int64_t sample) const {
    return std::ranges::subrange(boxes.lower_bound({sample, INT64_MIN}), boxes.upper_bound({sample, INT64_MAX}));
  }
};

}  // namespace sluice
