#include "tasks/classification/label_noise.hpp"

#include "support.hpp"

namespace sluice {
namespace {

ClassHistory history_of(int32_t label, float confidence, int32_t rival) {
  ClassHistory history;
  history.add({{label, confidence}, {Share{rival, 1 - confidence}, Share{}}, confidence > 0.5F, 0, 0});
  return history;
}

TEST(tasks, a_confusion_that_is_common_is_more_suspect_than_one_that_is_not) {
  std::vector<ClassHistory> all;
  all.reserve(3000);
  for (int i = 0; i < 3000; ++i) {
    const int truth = i % 3;  // a fifth of class 0 is labelled 1, and the model has learnt as much
    all.push_back(truth != 0   ? history_of(truth, 0.99F, 0)
                  : i % 5 == 0 ? history_of(1, 0.25F, 0)
                               : history_of(0, 0.75F, 1));
  }
  const LabelNoise noise(all, 3);
  EXPECT_GT(noise.judge(history_of(1, 0.25F, 0)).log_odds, 0);
  EXPECT_LT(noise.judge(history_of(2, 0.25F, 0)).log_odds, 0);
  EXPECT_EQ(noise.judge(history_of(1, 0.25F, 0)).suggested, 0);
}

TEST(tasks, the_cut_has_the_best_expected_f1_and_spares_clean_data) {
  EXPECT_EQ(best_cut({0.9, 0.9, 0.45, 0.3, 0.01}), 3U);
  EXPECT_EQ(best_cut({0.1, 0.05, 0.01}), 0U);
  EXPECT_EQ(best_cut({}), 0U);
}

TEST(tasks, a_history_starts_over_when_the_label_is_corrected) {
  ClassHistory history = history_of(1, 0.125F, 0);
  EXPECT_EQ(history.forgetting(), HUGE_VAL);
  history.add({{0, 0.75F}, {Share{1, 0.25F}, Share{}}, true, 1, 0});
  EXPECT_EQ(history.confidence(), 0.75);
  EXPECT_EQ(history.forgetting(), 0);
}

}  // namespace
}  // namespace sluice
