// How well one trait of the samples, such as a column or a file's size, tells their labels by itself.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <numbers>
#include <span>
#include <vector>

namespace audit {

/// For each sample, the number of its class or group, from 0.
using Groups = std::vector<size_t>;
inline constexpr size_t no_group = SIZE_MAX;

inline size_t count_of(const Groups& groups) { return groups.empty() ? 0 : std::ranges::max(groups) + 1; }

inline std::vector<size_t> sizes_of(const Groups& groups) {
  std::vector<size_t> sizes(count_of(groups));
  for (const size_t group : groups) ++sizes[group];
  return sizes;
}

/// A group for each value. Blanks, which are NaN, have one, and the values of fewer than `least` samples share one.
inline Groups by_value(std::span<const double> values, size_t least = 1) {
  const auto key_of = [](double value) { return std::isnan(value) ? HUGE_VAL : value; };
  std::map<double, size_t> sizes;
  for (const double value : values) ++sizes[key_of(value)];
  std::map<double, size_t> numbers;
  Groups groups;
  for (const double value : values) {
    const double key = sizes[key_of(value)] < least ? -HUGE_VAL : key_of(value);
    groups.push_back(numbers.try_emplace(key, numbers.size()).first->second);
  }
  return groups;
}

/// The samples that have a value, from the least to the greatest.
inline std::vector<size_t> in_order_of(std::span<const double> values) {
  std::vector<size_t> order;
  for (size_t sample = 0; sample < values.size(); ++sample) {
    if (!std::isnan(values[sample])) order.push_back(sample);
  }
  std::ranges::stable_sort(order, {}, [&](size_t sample) { return values[sample]; });
  return order;
}

using Votes = std::map<size_t, size_t>;

inline size_t winner_of(const Votes& votes) {
  const auto best = std::ranges::max_element(votes, {}, &Votes::value_type::second);
  return best == votes.end() || best->second == 0 ? no_group : best->first;
}

/// Ranges of values, cut wherever the commonest class changes. Blanks are group 0.
inline Groups by_thresholds(std::span<const double> values, const Groups& classes) {
  constexpr size_t reach = 2;  // so that a wrong label or two make no range of their own
  const std::vector<size_t> order = in_order_of(values);
  Groups groups(values.size());
  size_t group = 0;
  size_t last_winner = no_group;
  for (size_t begin = 0, end = 0; begin < order.size(); begin = end) {
    while (end < order.size() && values[order[end]] == values[order[begin]]) ++end;
    Votes votes;
    for (size_t at = begin - std::min(begin, reach); at < std::min(end + reach, order.size()); ++at)
      ++votes[classes[order[at]]];
    if (const size_t winner = winner_of(votes); winner != last_winner) {
      last_winner = winner;
      ++group;
    }
    for (size_t at = begin; at < end; ++at) groups[order[at]] = group;
  }
  return groups;
}

/// Gives each sample the commonest class among the others of its group.
struct Rule {
  Groups guesses;
  size_t errors = 0;

  Rule(const Groups& groups, const Groups& classes) {
    std::vector<Votes> votes(count_of(groups));
    for (size_t sample = 0; sample < groups.size(); ++sample) ++votes[groups[sample]][classes[sample]];
    Groups winners;
    Groups winners_without_one;
    for (Votes& own : votes) {
      winners.push_back(winner_of(own));
      if (!own.empty()) --own[winners.back()];
      winners_without_one.push_back(winner_of(own));
    }
    for (size_t sample = 0; sample < groups.size(); ++sample) {
      const size_t group = groups[sample];
      guesses.push_back(classes[sample] == winners[group] ? winners_without_one[group] : winners[group]);
      errors += guesses.back() == classes[sample] ? 0 : 1;
    }
  }

  /// With groups of only a few samples, repeated samples would vouch for each other; so those count as one group.
  static Rule of_categories(std::span<const double> values, const Groups& classes) {
    const Groups groups = by_value(values, 3);
    return {10 * count_of(groups) <= groups.size() ? groups : Groups(groups.size()), classes};
  }

  /// The thresholds have seen the labels, so only a few for each class are believed.
  static Rule of_numbers(std::span<const double> values, const Groups& classes) {
    const Groups groups = by_thresholds(values, classes);
    const bool are_few = count_of(groups) <= std::min(3 * count_of(classes), groups.size() / 5);
    return {are_few ? groups : Groups(groups.size()), classes};
  }

  /// Whether it makes at most `share` of the errors of always guessing the commonest class.
  bool errs_at_most(double share, const Groups& classes) const {
    constexpr size_t least_to_tell = 10;
    const size_t by_guessing = classes.empty() ? 0 : classes.size() - std::ranges::max(sizes_of(classes));
    return by_guessing >= least_to_tell && static_cast<double>(errors) <= share * static_cast<double>(by_guessing);
  }
};

/// About `most` of the numbers below `count`. They are spread by the golden ratio, since a fixed stride could fall in
/// step with labels that take turns.
inline std::vector<size_t> spread_over(size_t count, size_t most) {
  std::vector<size_t> chosen;
  for (size_t at = 0; at < count; ++at) {
    const double place = std::fmod(static_cast<double>(at) * std::numbers::phi, 1.0);
    if (place * static_cast<double>(count) < static_cast<double>(most)) chosen.push_back(at);
  }
  return chosen;
}

}  // namespace audit
