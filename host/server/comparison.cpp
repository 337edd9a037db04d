#include "server/comparison.hpp"

namespace sluice {

RunComparison::RunComparison(RunView& own, RunView& other, const std::string& split)
    : split_(own.run()->catalog().splits.at(split)),
      ours_(own.histories("samples/" + split)),
      theirs_(other.histories("samples/" + split)),
      our_loss_(ours_.find_column("loss")),
      their_loss_(theirs_.find_column("loss")) {
  const auto theirs = other.run()->catalog().splits.find(split);
  if (theirs == other.run()->catalog().splits.end()) return;
  if (split_.ids.empty() || theirs->second.ids.empty()) {
    const SampleKeys& their_keys = other.run()->sample_keys();
    their_indices_ = their_keys.indices_of(own.run()->sample_keys(), split);
    if (!their_indices_.empty()) return;
  }
  // Positions say nothing once samples have come or gone, as in a cleaned copy.
  has_same_ids_ = theirs->second.ids == split_.ids && theirs->second.count == split_.count;
  if (has_same_ids_ || split_.ids.empty()) return;
  std::unordered_map<std::string_view, int64_t> indices;
  for (const std::string& id : theirs->second.ids) indices.emplace(id, &id - theirs->second.ids.data());
  for (const std::string& id : split_.ids) their_indices_.push_back(indices.contains(id) ? indices[id] : -1);
}

int64_t RunComparison::other_slot(int64_t index) const {
  if (has_same_ids_) return theirs_.slot_of(index);
  return index < std::ssize(their_indices_) && their_indices_[index] >= 0 ? theirs_.slot_of(their_indices_[index]) : -1;
}

double RunComparison::change(int64_t index) const {
  return ours_.last(ours_.slot_of(index), our_loss_) - theirs_.last(other_slot(index), their_loss_);
}

Json RunComparison::describe() const {
  const auto rightness = [](const Histories& histories) {
    const int label = histories.find_column("label");
    const int prediction = label >= 0 && histories.is_of_classes(label) ? histories.find_column("prediction") : -1;
    return [&histories, label, prediction](int64_t slot) {
      const double difference = histories.last(slot, label) - histories.last(slot, prediction);
      return std::isnan(difference) ? NAN : difference == 0 ? 1.0 : 0.0;
    };
  };
  const auto [is_right_here, is_right_there] = std::pair(rightness(ours_), rightness(theirs_));
  std::map<std::string, int64_t> counts{{"shared", 0},  {"better", 0},    {"worse", 0},
                                        {"classed", 0}, {"now_right", 0}, {"now_wrong", 0}};
  auto [shared, better, worse] = std::tie(counts["shared"], counts["better"], counts["worse"]);
  auto [classed, now_right, now_wrong] = std::tie(counts["classed"], counts["now_right"], counts["now_wrong"]);
  for (int64_t index = 0; index < ours_.slot_count(); ++index) {
    const double difference = change(index);
    if (std::isnan(difference)) continue;
    const double gain = is_right_here(ours_.slot_of(index)) - is_right_there(other_slot(index));
    ++shared;
    better += difference < 0 ? 1 : 0;
    worse += difference > 0 ? 1 : 0;
    classed += std::isnan(gain) ? 0 : 1;
    now_right += gain > 0 ? 1 : 0;
    now_wrong += gain < 0 ? 1 : 0;
  }
  return counts;
}

}  // namespace sluice
