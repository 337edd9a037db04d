#include "giveaways.hpp"

#include "audit/giveaways.hpp"

namespace csv {
namespace {

using audit::Groups;
using audit::Rule;

/// Of the error that is left without any column. A mushroom's odour, a famously strong input, leaves 3%.
constexpr double nearly_none = 0.02;

Groups by_quantile(std::span<const double> values, size_t count) {
  const std::vector<size_t> order = audit::in_order_of(values);
  std::vector<double> bins(values.size(), NAN);
  for (size_t at = 0; at < order.size(); ++at) {
    const bool is_tied = at > 0 && values[order[at]] == values[order[at - 1]];
    const size_t bin = at * count / order.size();
    bins[order[at]] = is_tied ? bins[order[at - 1]] : static_cast<double>(bin);
  }
  return audit::by_value(bins);
}

/// Whether sorting by `values` all but sorts the amounts, with none far from its place.
bool rises_with(std::span<const double> values, std::span<const double> amounts, double direction) {
  constexpr size_t least_rows = 30;
  std::vector<std::pair<double, double>> pairs;
  for (size_t row = 0; row < values.size(); ++row) {
    // Equal values get their amounts in falling order, so that the order of the rows is of no help.
    if (!std::isnan(values[row])) pairs.emplace_back(direction * values[row], -amounts[row]);
  }
  if (pairs.size() < std::max(least_rows, values.size() / 2)) return false;
  std::ranges::sort(pairs);
  std::vector<double> sorted;
  sorted.reserve(pairs.size());
  for (const auto& pair : pairs) sorted.push_back(-pair.second);
  std::ranges::sort(sorted);
  const double median = sorted[sorted.size() / 2];
  const double spread = sorted[sorted.size() * 3 / 4] - sorted[sorted.size() / 4];
  double error = 0;
  double by_guessing = 0;
  for (size_t at = 0; at < sorted.size(); ++at) {
    const double miss = std::abs(sorted[at] + pairs[at].second);
    if (miss > 0.1 * (spread + std::abs(sorted[at] - median))) return false;
    error += miss;
    by_guessing += std::abs(sorted[at] - median);
  }
  return error < nearly_none * by_guessing;
}

/// The rows that are looked at, which all have a label.
struct Labels {
  std::vector<size_t> rows;
  std::vector<double> amounts;  ///< empty for classes
  Groups classes;               ///< for amounts, their quartiles

  Labels(const tables::Column& label, bool is_amount, size_t most_rows)
      : rows(audit::spread_over(label.values.size(), most_rows)) {
    std::erase_if(rows, [&](size_t row) { return std::isnan(label.values[row]); });
    if (is_amount) amounts = values_of(label);
    classes = is_amount ? by_quantile(amounts, 4) : audit::by_value(values_of(label));
  }

  std::vector<double> values_of(const tables::Column& column) const {
    std::vector<double> values;
    values.reserve(rows.size());
    for (const size_t row : rows) values.push_back(column.values[row]);
    return values;
  }
};

/// What one column says of the labels by itself.
struct Account {
  const tables::Column* column;
  bool settles_label = false;
  size_t errors = 0;
  bool needs_thresholds = false;
  Groups guesses;  ///< of classes, if it settles them

  Account(const tables::Column& of, const Labels& labels) : column(&of) {
    const std::vector<double> values = labels.values_of(of);
    if (!labels.amounts.empty()) {
      settles_label = !of.is_text && (rises_with(values, labels.amounts, 1) || rises_with(values, labels.amounts, -1));
      return;
    }
    Groups blanks;
    for (const double value : values) blanks.push_back(std::isnan(value) ? 1 : 0);
    consider({blanks, labels.classes}, false, labels);
    const size_t few = 2 * audit::count_of(labels.classes);
    if (of.is_text || audit::count_of(audit::by_value(values)) <= few)
      consider(Rule::of_categories(values, labels.classes), false, labels);
    if (!of.is_text) consider(Rule::of_numbers(values, labels.classes), true, labels);
  }

  void consider(Rule rule, bool has_thresholds, const Labels& labels) {
    if (!rule.errs_at_most(nearly_none, labels.classes) || (settles_label && rule.errors >= errors)) return;
    settles_label = true;
    errors = rule.errors;
    needs_thresholds = has_thresholds;
    guesses = std::move(rule.guesses);
  }

  /// The least is the most like a copy of the label.
  auto distance() const { return std::tuple(!settles_label, errors, needs_thresholds); }
};

/// What several columns say together: naive Bayes with equal priors, each row left out of its own counts.
class SecondOpinion {
 public:
  SecondOpinion(std::span<const Account> accounts, const Labels& labels)
      : classes_(labels.classes), sizes_(audit::sizes_of(classes_)) {
    std::vector<float> scores(classes_.size() * sizes_.size());
    for (const Account& account : accounts) {
      const std::vector<double> values = labels.values_of(*account.column);
      const Groups groups = audit::by_value(values, 3);
      constexpr size_t bins = 8;
      const bool are_categories = account.column->is_text || audit::count_of(audit::by_value(values)) <= bins;
      add_evidence(are_categories ? groups : by_quantile(values, bins), scores);
    }
    for (size_t row = 0; row < classes_.size(); ++row) {
      const std::span own = std::span(scores).subspan(row * sizes_.size(), sizes_.size());
      const auto best = std::ranges::max_element(own);
      guesses_.push_back(best - own.begin());
      is_against_.push_back(*best - own[classes_[row]] > std::log(10.0F));
    }
  }

  /// Whether the mean recall of the classes is clearly above chance.
  bool knows_something() const {
    const double chance = 1 / static_cast<double>(sizes_.size());
    double recall = 0;
    double variance = 0;
    for (size_t row = 0; row < classes_.size(); ++row) {
      const double weight = chance / static_cast<double>(sizes_[classes_[row]]);
      recall += guesses_[row] == classes_[row] ? weight : 0;
      variance += weight * weight * chance * (1 - chance);
    }
    return recall > chance + std::max(0.05, 3 * std::sqrt(variance));
  }

  /// An honest input parts from a wrong label, as the other columns do. A copy stays with it.
  bool takes_for_a_copy(const Account& account) const {
    constexpr size_t beyond_chance = 3;
    if (account.errors == 0 && !account.needs_thresholds) return true;
    size_t stays = 0;
    size_t parts = 0;
    for (size_t row = 0; row < classes_.size(); ++row) {
      const bool agrees = account.guesses[row] == classes_[row];
      stays += agrees && is_against_[row] ? 1 : 0;
      parts += !agrees && account.guesses[row] == guesses_[row] ? 1 : 0;
    }
    return stays >= beyond_chance && 2 * parts < std::max<size_t>(account.errors, 1);
  }

 private:
  void add_evidence(const Groups& groups, std::vector<float>& scores) const {
    const size_t width = sizes_.size();
    const std::vector<size_t> group_sizes = audit::sizes_of(groups);
    std::vector<float> counts(group_sizes.size() * width);
    for (size_t row = 0; row < groups.size(); ++row) ++counts[(groups[row] * width) + classes_[row]];
    for (size_t row = 0; row < groups.size(); ++row) {
      // Smoothing towards the group's share of all rows favours no class, however small.
      const float share = static_cast<float>(group_sizes[groups[row]]) / static_cast<float>(groups.size());
      constexpr float prior_rows = 4;
      for (size_t label = 0; label < width; ++label) {
        const float own = label == classes_[row] ? 1 : 0;
        scores[(row * width) + label] += std::log((counts[(groups[row] * width) + label] - own + (prior_rows * share)) /
                                                  (static_cast<float>(sizes_[label]) - own + prior_rows));
      }
    }
  }

  Groups classes_;
  std::vector<size_t> sizes_;
  Groups guesses_;
  std::vector<bool> is_against_;  ///< whether another class is ten times as likely as the label
};

}  // namespace

Giveaways find_giveaways(const tables::Column& label, bool is_amount, const std::vector<const tables::Column*>& inputs,
                         const std::vector<const tables::Column*>& ids) {
  constexpr size_t most_cells = 1'000'000;
  const Labels labels(label, is_amount, std::clamp<size_t>(most_cells / (inputs.size() + 1), 1000, 10000));
  Giveaways found;
  for (const tables::Column* id : ids) {
    if (Account(*id, labels).settles_label) found.ids.push_back(id);
  }
  std::vector<Account> accounts;
  accounts.reserve(inputs.size());
  for (const tables::Column* input : inputs) accounts.emplace_back(*input, labels);
  std::ranges::stable_sort(accounts, {}, &Account::distance);
  for (const Account& account : accounts) {
    if (!account.settles_label) break;
    // Two copies would vouch for each other, so only columns that are further from the label are asked.
    const auto further = std::ranges::upper_bound(accounts, account.distance(), {}, &Account::distance);
    const SecondOpinion others({further, accounts.end()}, labels);
    if (!others.knows_something()) {
      if (further == accounts.begin() + 1) found.lone = account.column;
      break;
    }
    if (!others.takes_for_a_copy(account)) break;
    found.copies.push_back(account.column);
  }
  return found;
}

}  // namespace csv
