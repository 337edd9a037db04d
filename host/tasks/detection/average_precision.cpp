#include "tasks/detection/average_precision.hpp"

#include <numeric>

#include "ranks/ranks.hpp"
#include "tasks/detection/found_boxes.hpp"

namespace sluice {
namespace {

constexpr unsigned overlap_levels = 10;  ///< 0.5, 0.55 ... 0.95
constexpr int recall_levels = 101;
constexpr int most_of_a_class_in_a_photo = 100;

/// What became of a found box, with a bit for each level of overlap.
struct Outcome {
  float score;
  int32_t label;
  uint16_t is_right;
  uint16_t is_in_crowd;
};

struct TrueBox {
  Rect place;
  bool is_crowd;
  unsigned is_taken = 0;  ///< likewise
};

/// At each level, a found box takes the free label that it overlaps most. Failing that, a crowd may excuse it.
Outcome judge_found(const FoundBox& found, std::vector<TrueBox>& labels) {
  std::vector<double> overlaps;
  overlaps.reserve(labels.size());
  for (const TrueBox& label : labels) {
    overlaps.push_back(label.is_crowd ? found.place.within(label.place).area() / found.place.area()
                                      : iou(found.place, label.place));
  }
  unsigned is_right = 0;
  unsigned is_in_crowd = 0;
  for (unsigned level = 0; level < overlap_levels; ++level) {
    const double least = 0.5 + (0.05 * level);
    const unsigned bit = 1U << level;
    std::optional<size_t> best;
    bool is_excused = false;
    for (size_t i = 0; i < labels.size(); ++i) {
      if (overlaps[i] < least) continue;
      is_excused |= labels[i].is_crowd;
      if (!labels[i].is_crowd && (labels[i].is_taken & bit) == 0 && (!best || overlaps[i] >= overlaps[*best])) best = i;
    }
    if (best) labels[*best].is_taken |= bit;
    is_right |= best ? bit : 0;
    is_in_crowd |= !best && is_excused ? bit : 0;
  }
  return {found.score, found.label, static_cast<uint16_t>(is_right), static_cast<uint16_t>(is_in_crowd)};
}

/// `outcomes` are of one class, by descending score.
double average_precision(std::span<const Outcome> outcomes, double labels, unsigned level) {
  std::vector<double> precisions;  // at each right one
  double counted = 0;
  for (const Outcome& outcome : outcomes) {
    if ((outcome.is_in_crowd & (1U << level)) != 0) continue;
    ++counted;
    if ((outcome.is_right & (1U << level)) != 0)
      precisions.push_back(static_cast<double>(precisions.size() + 1) / counted);
  }
  for (size_t i = precisions.size(); i-- > 1;) precisions[i - 1] = std::max(precisions[i - 1], precisions[i]);
  double total = 0;
  size_t reached = 0;
  for (int recall = 0; recall < recall_levels; ++recall) {
    while (reached < precisions.size() && static_cast<double>(reached + 1) / labels < recall * 0.01) ++reached;
    total += reached < precisions.size() ? precisions[reached] : 0;
  }
  return total / recall_levels;
}

class PrecisionMeter : public Meter {
 public:
  explicit PrecisionMeter(int64_t classes) : label_counts_(classes) {}

  void add(const Tensor& answers, const Tensor& targets) override {
    const std::vector<double> rows = to_vector<double>(targets);
    const size_t each = rows.size() / targets.size(0);
    size_t first = 0;
    for (const std::vector<FoundBox>& found : find_boxes(answers, std::ssize(label_counts_)))
      add_photo(found, std::span(rows).subspan(std::exchange(first, first + each), each));
  }

  Measured finish(Ranks& ranks) override {
    ranks.sum(label_counts_);
    std::vector<Outcome> all;
    for (const std::string& part : ranks.gather(to_bytes(outcomes_)))
      std::ranges::copy(from_bytes<Outcome>(part), std::back_inserter(all));
    // Equal scores get an order that does not depend on the ranks.
    std::ranges::sort(all, {},
                      [](const Outcome& o) { return std::tuple(o.label, -o.score, o.is_right, o.is_in_crowd); });
    Measured measured;
    double sum = 0;
    double sum50 = 0;
    double present = 0;
    for (int32_t label = 0; label < std::ssize(label_counts_); ++label) {
      const double count = label_counts_[label];
      std::array<double, overlap_levels> by_level{};
      for (unsigned level = 0; level < overlap_levels; ++level)
        by_level[level] =
            count > 0 ? average_precision(std::ranges::equal_range(all, label, {}, &Outcome::label), count, level)
                      : NAN;
      const double mean = std::reduce(by_level.begin(), by_level.end()) / overlap_levels;
      measured.by_class.push_back({{"count", count}, {"ap", mean}, {"ap50", by_level[0]}});
      if (count == 0) continue;
      sum += mean;
      sum50 += by_level[0];
      ++present;
    }
    if (present == 0) return {};
    measured.figures = {{"map", sum / present}, {"map50", sum50 / present}};
    return measured;
  }

 private:
  void add_photo(const std::vector<FoundBox>& found, std::span<const double> rows) {
    std::map<int32_t, std::vector<TrueBox>> labels;
    for (size_t at = 0; at < rows.size(); at += 6) {
      const auto label = static_cast<int32_t>(rows[at + 4]);
      if (label < 0) continue;
      const bool is_crowd = rows[at + 5] == static_cast<double>(SLUICE_BOX_CROWD);
      labels[label].push_back({Rect::at(&rows[at]), is_crowd});
      label_counts_.at(label) += is_crowd ? 0 : 1;
    }
    std::map<int32_t, int> taken;
    for (const FoundBox& box : found) {
      if (++taken[box.label] <= most_of_a_class_in_a_photo) outcomes_.push_back(judge_found(box, labels[box.label]));
    }
  }

  std::vector<double> label_counts_;  ///< by class, without crowds
  std::vector<Outcome> outcomes_;
};

}  // namespace

std::unique_ptr<Meter> make_precision_meter(int64_t classes) { return std::make_unique<PrecisionMeter>(classes); }

}  // namespace sluice
