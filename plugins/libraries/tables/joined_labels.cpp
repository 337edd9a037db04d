#include "joined_labels.hpp"

#include "class_sets.hpp"

namespace tables {
namespace {

std::optional<Joining> find_printed_lists(const std::vector<std::string>& cells) {
  if (cells.size() < 2 || !std::ranges::all_of(cells, is_in_brackets)) return std::nullopt;
  const auto quoted =
      std::ranges::find_if(cells, [](const std::string& cell) { return cell[1] == '\'' || cell[1] == '"'; });
  if (quoted != cells.end()) return Joining{.example = static_cast<size_t>(quoted - cells.begin()), .is_sure = true};
  // Without quotes, "[sad]" may be a name and "[5, 10]" an interval.
  const auto commas = [](const std::string& cell) { return std::ranges::count(cell, ','); };
  const auto [shortest, longest] = std::ranges::minmax_element(cells, {}, commas);
  const bool are_flags = std::ranges::all_of(cells, [](const std::string& cell) {
    return cell.find_first_not_of("[01., ]") == std::string::npos && cell.find_first_of(", ") != std::string::npos;
  });
  if (commas(*shortest) == commas(*longest) && !are_flags) return std::nullopt;
  return Joining{.example = static_cast<size_t>(longest - cells.begin()), .is_sure = true};
}

/// What a column's different cells look like when they are cut at one separator.
struct Cuts {
  Cuts(const Column& column, std::string_view separator) {
    constexpr int is_first = 1;
    constexpr int is_later = 2;
    std::vector<std::vector<std::string>> lists;
    std::map<std::string, int> places;
    std::set<size_t> lengths;
    for (const std::string& cell : column.words) {
      const std::vector<std::string>& list = lists.emplace_back(pieces_of(cell, separator));
      lengths.insert(list.size());
      for (size_t i = 0; i < list.size(); ++i)
        places[list[i]] |= list.size() == 1 ? is_first | is_later : i == 0 ? is_first : is_later;
    }
    // A piece is a label in its own right if it occurs alone, or both leads a cell and follows in one.
    const auto is_label = [&](const std::string& piece) { return places[piece] == (is_first | is_later); };
    const std::vector<int64_t> rows = rows_of_words(column);
    for (size_t i = 0; i < lists.size(); ++i) {
      if (lists[i].size() < 2) continue;
      if (joined++ == 0) example = i;
      begin_with_a_label += is_label(lists[i][0]) ? 1 : 0;
      if (!std::ranges::all_of(lists[i], is_label)) continue;
      if (of_labels++ == 0) example = i;
      rows_of_labels += rows[i];
    }
    are_combinations = lengths.size() > 1 && lists.size() > 2 * places.size();
  }

  size_t joined = 0;
  size_t begin_with_a_label = 0;
  size_t of_labels = 0;  ///< joined cells whose pieces are all labels
  int64_t rows_of_labels = 0;
  size_t example = 0;
  bool are_combinations = false;  ///< few pieces make many cells, of several lengths
};

}  // namespace

std::optional<Joining> find_joining(const Column& labels) {
  if (const std::optional<Joining> lists = find_printed_lists(labels.words)) return lists;
  std::optional<Joining> doubtful;
  for (const std::string_view separator : {"|", ";", ",", "+", "/", "&", " "}) {
    const auto has_it = [&](const std::string& cell) { return cell.find(separator) != std::string::npos; };
    if (std::ranges::none_of(labels.words, has_it)) continue;
    const Cuts cuts(labels, separator);
    // The others stand within names too, and a single joined row may be a slip.
    const bool is_for_lists = separator.find_first_of("|;,") == 0;
    if (is_for_lists && cuts.rows_of_labels > 1 && (2 * cuts.of_labels >= cuts.joined || cuts.are_combinations))
      return Joining{std::string(separator), cuts.example, true};
    const bool has_enough = separator == " " ? 5 * cuts.of_labels >= labels.words.size() : cuts.of_labels > 0;
    const bool extend_labels = is_for_lists && cuts.joined > 1 && 2 * cuts.begin_with_a_label > cuts.joined;
    if (!doubtful && (has_enough || extend_labels || cuts.are_combinations))
      doubtful = Joining{std::string(separator), cuts.example, false};
  }
  return doubtful;
}

}  // namespace tables
