#include "tasks/tags/entity_meter.hpp"

#include <sluice/functions.hpp>
#include <sluice/tags.hpp>

#include "ranks/ranks.hpp"
#include "tasks/class_counts.hpp"

namespace sluice {
namespace {

class EntityMeter : public Meter {
 public:
  explicit EntityMeter(const Labelling& labelling) : labelling_(labelling), scheme_(labelling.classes) {}

  void add(const Tensor& answers, const Tensor& targets) override { batches_.emplace_back(answers, targets); }

  Measured finish(Ranks& ranks) override {
    std::vector<ClassCounts> counts(labelling_.class_count() + 1);  // each tag's words, and then the entities
    for (const auto& [answers, targets] : batches_) {
      const std::vector<int64_t> predicted = to_vector<int64_t>(answers);
      const std::vector<int64_t> given = to_vector<int64_t>(targets);
      for (int64_t row = 0; row < targets.size(0); ++row) {
        count_sentence(counts, std::span(predicted).subspan(row * answers.size(1), answers.size(1)),
                       std::span(given).subspan(row * targets.size(1), targets.size(1)));
      }
    }
    std::vector<double> sums = from_bytes<double>(to_bytes(counts));
    ranks.sum(sums);
    counts = from_bytes<ClassCounts>(to_bytes(sums));
    const ClassCounts entities = counts.back();
    counts.pop_back();

    Measured measured = measure_counts(counts, false);
    std::erase_if(measured.figures, [](const auto& figure) { return figure.first != "accuracy"; });
    if (measured.figures.empty() || are_numbers(labelling_.classes)) return measured;
    const auto right_among = [&](double all) { return all > 0 ? entities.right / all : 0; };
    measured.figures.insert(measured.figures.end(), {{"f1", right_among((entities.labelled + entities.predicted) / 2)},
                                                     {"precision", right_among(entities.predicted)},
                                                     {"recall", right_among(entities.labelled)}});
    return measured;
  }

 private:
  void count_sentence(std::vector<ClassCounts>& counts, std::span<const int64_t> answers,
                      std::span<const int64_t> targets) const {
    if (answers.size() < targets.size())
      throw BadInput("the model's logits are for ", answers.size(), " words, but a sentence has ", targets.size());
    std::vector<int64_t> predicted;
    std::vector<int64_t> given;
    for (size_t word = 0; word < targets.size(); ++word) {
      if (targets[word] < 0) continue;
      ClassCounts& own = counts.at(given.emplace_back(targets[word]));
      ++own.labelled;
      own.right += answers[word] == targets[word] ? 1 : 0;
      if (predicted.emplace_back(answers[word]) < labelling_.class_count()) ++counts.at(answers[word]).predicted;
    }
    const std::vector<Entity> wanted = scheme_.entities(given);
    counts.back().labelled += static_cast<double>(wanted.size());
    for (const Entity& entity : scheme_.entities(predicted)) {
      ++counts.back().predicted;
      counts.back().right += std::ranges::binary_search(wanted, entity) ? 1 : 0;
    }
  }

  const Labelling& labelling_;
  TagScheme scheme_;
  std::vector<std::pair<Tensor, Tensor>> batches_;  ///< they stay on their device until the end
};

}  // namespace

std::vector<FigureName> entity_figures(const Labelling& labelling) {
  if (are_numbers(labelling.classes)) return {{"accuracy", true}};
  return {{"accuracy", true}, {"f1", true}, {"precision", true}, {"recall", true}};
}

std::unique_ptr<Meter> make_entity_meter(const Labelling& labelling) {
  return std::make_unique<EntityMeter>(labelling);
}

}  // namespace sluice
