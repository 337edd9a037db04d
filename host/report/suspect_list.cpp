#include "report/suspect_list.hpp"

#include "analysis/recorded_columns.hpp"
#include "analysis/suggestions.hpp"
#include "report/charts.hpp"

namespace sluice {
namespace {

constexpr size_t most_suspects = 2000;
constexpr int64_t least_per_class = 10;
constexpr size_t most_recorded_columns = 32;
constexpr size_t at_each_end = 24;

/// Places in a ranking.
using Places = std::vector<size_t>;

/// The most suspect of all, and then a few of each class that has none among them.
Places shortlist(const std::vector<Suspect>& ranked) {
  const size_t flagged = std::ranges::count(ranked, true, &Suspect::flagged);
  const size_t leading = std::clamp<size_t>(flagged, 200, most_suspects - 200);
  Places chosen;
  size_t to_review = 0;
  std::map<int32_t, int64_t> per_class;
  for (size_t place = 0; place < ranked.size() && chosen.size() < most_suspects; ++place) {
    const Suspect& suspect = ranked[place];
    if (std::isnan(suspect.score)) break;
    const bool is_wanted = suspect.flagged || to_review < leading || per_class[suspect.label] < least_per_class;
    // What has been reviewed is shown so that it can be undone, but never in the place of what has not.
    const bool is_reviewed = suspect.kept || suspect.discarded;
    if (!is_wanted || (is_reviewed && chosen.size() - to_review >= 100)) continue;
    chosen.push_back(place);
    to_review += is_reviewed ? 0 : 1;
    per_class[suspect.label] += is_reviewed ? 0 : 1;
  }
  return chosen;
}

/// Those with the highest values of a column, and those with the lowest.
std::array<Places, 2> ends_of(const std::vector<Suspect>& ranked, const Ranking::NumberOf& column) {
  std::vector<std::pair<double, size_t>> values;
  for (size_t place = 0; place < ranked.size(); ++place) {
    if (const double value = column(ranked[place]); !std::isnan(value)) values.emplace_back(value, place);
  }
  std::array<Places, 2> ends;
  for (Places& end : ends) {
    for (auto& [value, place] : values) value = -value;
    const std::span first(values.data(), std::min(values.size(), at_each_end));
    std::ranges::partial_sort(values, values.begin() + std::ssize(first));
    for (const auto& [value, place] : first) end.push_back(place);
  }
  return ends;
}

class SuspectList {
 public:
  SuspectList(const RunReader& run, const RankingRequest& request, const Ranking& ranking, const Previews& previews)
      : run_(run), request_(request), ranking_(ranking), previews_(previews), shortlist_(shortlist(ranking.suspects)) {
    for (const auto& [name, column] : ranking.columns) ends_.push_back(ends_of(ranking.suspects, column));
  }

  Json make(size_t most_bytes) {
    const Trails trails = read_trails();
    for (size_t i = 0; i < shortlist_.size() && bytes_ < most_bytes * 4 / 5; ++i) add_card(shortlist_[i], trails);
    const size_t leading = cards_.size();
    Json columns = Json::array();
    for (const auto& [name, column] : ranking_.columns)
      columns.push_back({{"name", name}, {"highest", Json::array()}, {"lowest", Json::array()}});
    // Column by column at each depth, so that all get their share of what room there is.
    for (size_t depth = 0; depth < at_each_end && bytes_ < most_bytes; ++depth) {
      for (size_t c = 0; c < columns.size(); ++c) {
        if (depth >= ends_[c][0].size()) continue;
        columns[c]["highest"].push_back(entry(ends_[c][0][depth], ranking_.columns[c].first, trails));
        columns[c]["lowest"].push_back(entry(ends_[c][1][depth], ranking_.columns[c].first, trails));
      }
    }
    return {{"kind", request_.of_instances ? "instances" : "samples"},
            {"split", request_.split},
            {"trail", ranking_.trail},
            {"score", ranking_.shown_score_meaning},
            {"no_verdict", ranking_.no_verdict},
            {"total", ranking_.suspects.size()},
            {"flagged", std::ranges::count(ranking_.suspects, true, &Suspect::flagged)},
            {"leading", leading},
            {"suspects", std::move(cards_)},
            {"columns", std::move(columns)}};
  }

 private:
  Trails read_trails() const {
    std::vector<Suspect> wanted;
    const auto want = [&](const Places& places) {
      for (const size_t place : places) wanted.push_back(ranking_.suspects[place]);
    };
    want(shortlist_);
    for (const auto& ends : ends_) std::ranges::for_each(ends, want);
    std::vector<std::string> columns = recorded_columns(run_, request_);
    std::erase_if(columns,
                  [&](const std::string& name) { return name != ranking_.trail && ranking_.column(name) == nullptr; });
    return {run_.rows(), table_of(request_), wanted, columns};
  }

  Json entry(size_t place, const std::string& column, const Trails& trails) {
    return {{"card", add_card(place, trails)}, {"history", trails.of(ranking_.suspects[place], column)}};
  }

  /// Returns its place among the cards.
  size_t add_card(size_t place, const Trails& trails) {
    const auto [known, is_new] = card_places_.try_emplace(place, cards_.size());
    if (!is_new) return known->second;
    const Suspect& suspect = ranking_.suspects[place];
    Json card = previews_.card(request_.split, suspect.index, suspect.instance,
                               ranking_.drawing ? std::optional(ranking_.drawing(suspect)) : std::nullopt);
    card.update({{"label", suspect.label},
                 {"suggested", suspect.suggested},
                 {"score", number_for_page(ranking_.shown_score(suspect))},
                 {"flagged", suspect.flagged},
                 {"discarded", suspect.discarded},
                 {"kept", suspect.kept},
                 {"history", trails.of(suspect, ranking_.trail)},
                 {"values", Json::array()}});
    for (const auto& [name, column] : ranking_.columns) card["values"].push_back(number_for_page(column(suspect)));
    add_labels(card, suspect);
    for (const auto& [name, detail] : ranking_.details) {
      if (const Ranking::Cell cell = detail(suspect); std::holds_alternative<std::string>(cell))
        card[name] = std::get<std::string>(cell);
    }
    if (const std::optional<Repair> repair = ranking_.repair ? ranking_.repair(suspect) : std::nullopt;
        repair && suspect.flagged)
      card["repair"] = {{"action", repair->action}, {"value", repair->value}};
    bytes_ += dump(card).size();
    cards_.push_back(std::move(card));
    return known->second;
  }

  /// What was recorded has the user's edits in it, and so goes before what the data says.
  void add_labels(Json& card, const Suspect& suspect) const {
    const Labelling& labelling = run_.catalog().labels;
    const auto add = [&](const char* key, const Ranking::Cell& cell) {
      if (const double* number = std::get_if<double>(&cell)) {
        if (!std::isnan(*number)) card[key] = text(static_cast<float>(*number));
      } else if (labelling.task().label_entry(labelling) == LabelEntry::text && ranking_.missing_signal.empty()) {
        card[key] = std::get<std::string>(cell);
      }
    };
    add("value", ranking_.label(suspect));
    add("predicted", ranking_.suggestion(suspect));
    if (const auto label = suggested_label(ranking_, suspect, labelling); label && suspect.flagged)
      card["offer"] = *label;
  }

  /// JSON has no infinity.
  static Json number_for_page(double value) {
    if (std::isinf(value)) return value > 0 ? "∞" : "-∞";
    return rounded(value);
  }

  const RunReader& run_;
  const RankingRequest& request_;
  const Ranking& ranking_;
  const Previews& previews_;
  Places shortlist_;
  std::vector<std::array<Places, 2>> ends_;  ///< for each of the ranking's columns
  Json cards_ = Json::array();
  std::map<size_t, size_t> card_places_;
  size_t bytes_ = 0;
};

}  // namespace

Json suspect_list(const RunReader& run, const RankingRequest& request, Ranking& ranking, const Previews& previews,
                  size_t most_bytes) {
  static const std::set<std::string> class_numbers{"label", "prediction", "rival", "second_rival"};
  std::vector<std::string> names = recorded_columns(run, request);
  if (!run.catalog().labels.classes.empty())
    std::erase_if(names, [](const std::string& name) { return class_numbers.contains(name); });
  const size_t left_out = names.size() - std::min(names.size(), most_recorded_columns);
  names.resize(names.size() - left_out);
  add_recorded_columns(ranking, run, request, names);
  Json list = SuspectList(run, request, ranking, previews).make(most_bytes);
  list["columns_left_out"] = left_out;
  return list;
}

}  // namespace sluice
