#include "support.hpp"
#include "tasks/classification/history.hpp"
#include "tasks/classification/memorization.hpp"
#include "tasks/classification/verdicts.hpp"

namespace sluice {
namespace {

Shares opinion_of(int32_t label, float confidence, int32_t rival) {
  return {Share{label, confidence}, Share{rival, 1 - confidence}};
}

/// Epochs of 1,000 rows and `steps` steps.
Memorization course_of(const std::vector<int64_t>& firm_disagreements, int64_t steps) {
  std::map<int64_t, Memorization::Tally> tallies;
  for (int64_t epoch = 0; epoch < std::ssize(firm_disagreements); ++epoch)
    tallies[epoch] = {epoch * steps, 1000, firm_disagreements[epoch]};
  return Memorization(tallies);
}

TEST(tasks, a_confusion_that_is_common_is_more_suspect_than_one_that_is_not) {
  std::vector<Shares> all;
  all.reserve(3000);
  for (int i = 0; i < 3000; ++i) {
    const int truth = i % 3;  // a fifth of class 0 is labelled 1, and the model has learnt as much
    all.push_back(truth != 0   ? opinion_of(truth, 0.99F, 0)
                  : i % 5 == 0 ? opinion_of(1, 0.25F, 0)
                               : opinion_of(0, 0.75F, 1));
  }
  const LabelNoise noise(all, 3);
  EXPECT_GT(noise.judge(opinion_of(1, 0.25F, 0)).log_odds, 0);
  EXPECT_LT(noise.judge(opinion_of(2, 0.25F, 0)).log_odds, 0);
  EXPECT_EQ(noise.judge(opinion_of(1, 0.25F, 0)).suggested, 0);
}

TEST(tasks, epochs_count_until_the_model_memorizes) {
  const Memorization memorizing = course_of({80, 100, 90, 40, 5}, 100);
  EXPECT_EQ(memorizing.weight_of(2), 1);
  EXPECT_LT(memorizing.weight_of(4), 0.001);
  EXPECT_EQ(memorizing.weight_of(5), memorizing.weight_of(4));
  EXPECT_EQ(memorizing.extent(), 1);
}

TEST(tasks, undoing_the_first_weights_is_not_taken_for_memorizing) {
  const Memorization settling = course_of({600, 300, 20, 20, 20}, 5);
  EXPECT_LT(settling.weight_of(1), 0.1);
  EXPECT_EQ(settling.weight_of(4), 1);
  EXPECT_EQ(settling.extent(), 0);
}

TEST(tasks, the_cut_has_the_best_expected_f1_and_spares_clean_data) {
  EXPECT_EQ(best_cut({0.9, 0.9, 0.45, 0.3, 0.01}), 3U);
  EXPECT_EQ(best_cut({0.1, 0.05, 0.01}), 0U);
  EXPECT_EQ(best_cut({}), 0U);
}

TEST(tasks, a_history_starts_over_when_the_label_is_corrected) {
  ClassHistory history;
  history.add({{Share{1, 0.125F}, Share{0, 0.875F}}, false, -1, 0}, 1);
  EXPECT_EQ(history.forgetting(), HUGE_VAL);
  history.add({{Share{0, 0.75F}, Share{1, 0.25F}}, true, 1, 0}, 1);
  EXPECT_EQ(history.confidence(), 0.75);
  EXPECT_EQ(history.forgetting(), 0);
}

}  // namespace
}  // namespace sluice
