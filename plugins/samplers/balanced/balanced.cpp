#include <sluice/sampler.hpp>

namespace {

using namespace sluice;

/// By default it only repeats samples, since one that is never trained on is never recorded, and so cannot be ranked.
class Balanced : public Sampler {
 public:
  explicit Balanced(const Context& context)
      : data_(*context.run().data),
        turns_(context.run().seed),
        strength_(context.real("strength")),
        per_class_(context.has("per_class") ? context.integer("per_class") : 0) {
    if (data_.task == SLUICE_REGRESSION) throw BadInput("it needs classes, but the labels are amounts; remove it");
    shuffles = true;
  }

  std::vector<int64_t> choose(const Epoch& epoch, Random& random) const {
    std::vector<std::vector<int64_t>> groups = by_rarest_class(epoch);
    std::vector<int64_t> chosen;
    // Only among sets of labels is the empty one a class. Other such samples are unreadable, or show no object.
    if (data_.task != SLUICE_MULTI_LABEL) chosen = std::exchange(groups.back(), {});
    const auto largest = static_cast<double>(std::ranges::max_element(groups, {}, std::ranges::size)->size());
    const double most = per_class_ > 0 ? static_cast<double>(per_class_) : largest;
    for (std::vector<int64_t>& group : groups) {
      if (group.empty()) continue;
      const double share = std::pow(static_cast<double>(group.size()) / largest, 1 - strength_);
      const int64_t count = std::max<int64_t>(1, std::llround(most * share));
      // Each epoch goes on where the last one ended, so that a class's samples come equally often.
      Random steady = turns_.fork(group.front());
      shuffle(group, steady);
      for (int64_t i = 0; i < count; ++i) chosen.push_back(group[((epoch.number() * count) + i) % std::ssize(group)]);
    }
    shuffle(chosen, random);
    return chosen;
  }

 private:
  /// Ascending samples for each class, and last those that have none.
  std::vector<std::vector<int64_t>> by_rarest_class(const Epoch& epoch) const {
    std::vector<int64_t> samples = epoch.samples();
    std::ranges::sort(samples);
    std::vector<int64_t> counts(data_.class_count);
    for (const int64_t sample : samples) {
      for (const int64_t label : epoch.classes_of(sample)) ++counts[label];
    }
    std::vector<std::vector<int64_t>> groups(data_.class_count + 1);
    for (const int64_t sample : samples) {
      const std::vector<int64_t> labels = epoch.classes_of(sample);
      const auto rarest = std::ranges::min_element(labels, {}, [&](int64_t label) { return counts[label]; });
      groups[labels.empty() ? data_.class_count : *rarest].push_back(sample);
    }
    return groups;
  }

  const sluice_data_view& data_;
  Random turns_;
  double strength_;
  int64_t per_class_;
};

}  // namespace

SLUICE_PLUGIN(Balanced, .name = "balanced", .help = "Repeats the samples of rare classes until each class is as common",
              .options = {
                  {"per_class", SLUICE_VALUE_INT, "null",
                   "Samples of each class in an epoch; by default as many as the largest class has", 1, 1e9},
                  {"strength", SLUICE_VALUE_FLOAT, "1",
                   "1 makes the classes equal, 0.5 draws each by the root of its size, and 0 leaves them", 0, 1}})
