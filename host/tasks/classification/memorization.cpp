#include "tasks/classification/memorization.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace sluice {
namespace {

/// Learning alone takes away some of the disagreements. Below this part of their peak, it is taken for memorizing.
constexpr double onset = 0.7;
constexpr double complete = 0.4;

struct Dissent {
  int64_t epoch;
  int64_t first_step;
  double share;
};

/// Of the epochs that are at least half recorded.
std::vector<Dissent> dissent_in(const std::map<int64_t, Memorization::Tally>& tallies) {
  int64_t most_rows = 0;
  for (const auto& [epoch, tally] : tallies) most_rows = std::max(most_rows, tally.rows);
  std::vector<Dissent> course;
  for (const auto& [epoch, tally] : tallies) {
    if (2 * tally.rows < most_rows) continue;
    // A few made-up ones keep the course of clean data level.
    const double share = (static_cast<double>(tally.firm_disagreements + 3) / static_cast<double>(tally.rows)) + 0.001;
    course.push_back({epoch, tally.first_step, share});
  }
  return course;
}

/// On a small set, the first epochs may do no more than undo the random weights that the model began with.
size_t epochs_of_settling(const std::vector<Dissent>& course) {
  constexpr int64_t most_steps = 100;
  size_t count = 0;
  while (count + 1 < course.size() && course[count + 1].first_step < most_steps &&
         course[count + 1].share < 0.8 * course[count].share)
    ++count;
  return count;
}

}  // namespace

void Memorization::Tally::add(int64_t step, float lead) {
  if (rows++ == 0) first_step = step;
  firm_disagreements += lead > 0.5F ? 1 : 0;
}

Memorization::Memorization(const std::map<int64_t, Tally>& tallies) {
  constexpr double weight_while_settling = 0.05;
  const std::vector<Dissent> course = dissent_in(tallies);
  if (course.size() < 2) return;
  const size_t settling = epochs_of_settling(course);
  // The first epoch also holds what the model said before it knew anything.
  const auto peak = std::ranges::max_element(course.begin() + static_cast<int64_t>(std::max<size_t>(settling, 1)),
                                             course.end(), {}, &Dissent::share);
  for (size_t i = 0; i < course.size(); ++i) {
    const double left = std::min(1.0, course[i].share / peak->share / onset);
    weights_[course[i].epoch] = static_cast<float>(i < settling ? weight_while_settling : std::pow(left, 4));
  }
  extent_ = std::clamp((onset - (course.back().share / peak->share)) / (onset - complete), 0.0, 1.0);
}

float Memorization::weight_of(int64_t epoch) const {
  const auto next = weights_.upper_bound(epoch);
  return next == weights_.begin() ? 1 : std::prev(next)->second;
}

}  // namespace sluice
