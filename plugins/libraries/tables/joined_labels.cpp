#include "joined_labels.hpp"

#include "class_sets.hpp"
#include "numbers.hpp"
#include "printed_lists.hpp"

namespace tables {
namespace {

std::optional<Joining> find_printed_lists(const std::vector<std::string>& cells) {
  const auto length = [](const std::string& cell) { return items_of_printed_list(cell).size(); };
  const auto sure = [&](auto cell) {
    return Joining{.example = static_cast<size_t>(cell - cells.begin()), .is_sure = true};
  };
  // R and Label Studio write a single label as it is.
  const auto several =
      std::ranges::find_if(cells, [&](const std::string& cell) { return is_surely_a_list(cell) && length(cell) > 1; });
  if (several != cells.end()) return sure(several);
  if (cells.size() < 2 || !std::ranges::all_of(cells, [](const auto& cell) { return enclosure_of(cell).has_value(); }))
    return std::nullopt;
  if (const auto quoted = std::ranges::find_if(cells, is_surely_a_list); quoted != cells.end()) return sure(quoted);
  // Without quotes, "[sad]" may be a name and "[5, 10]" an interval.
  const auto [shortest, longest] = std::ranges::minmax_element(cells, {}, length);
  const bool are_flags = std::ranges::all_of(cells, [&](const std::string& cell) {
    const auto is_flag = [](const std::string& item) { return flag_in(item) && item != "x" && item != "y"; };
    return length(cell) > 1 && std::ranges::all_of(items_of_printed_list(cell), is_flag);
  });
  return length(*shortest) != length(*longest) || are_flags ? std::optional(sure(longest)) : std::nullopt;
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

/// The same for cells that may list numbers.
struct NumberCuts : Cuts {
  NumberCuts(const Column& column, std::string_view separator) : Cuts(column, separator) {
    const std::vector<int64_t> rows = rows_of_words(column);
    int64_t alone = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      const std::vector<std::string> list = pieces_of(column.words[i], separator);
      (list.size() > 1 ? joined_rows : alone) += rows[i];
      longest = std::max(longest, list.size());
      has_repeats = has_repeats || std::set(list.begin(), list.end()).size() < list.size();
      ascend = ascend && std::ranges::is_sorted(list, {}, [](const std::string& piece) { return plain_number(piece); });
      if (!list.empty()) later.insert(list.begin() + 1, list.end());
    }
    are_often_alone = 2 * alone >= joined_rows;
  }

  int64_t joined_rows = 0;
  size_t longest = 0;
  bool has_repeats = false;
  bool ascend = true;
  bool are_often_alone = false;
  std::set<std::string> later;  ///< the pieces after a cell's first
};

}  // namespace

bool may_list_numbers(std::string_view cell) {
  const auto is_digit = [&](size_t at) { return at < cell.size() && cell[at] >= '0' && cell[at] <= '9'; };
  for (size_t at = 0; at < cell.size(); ++at) {
    const bool is_padding = cell[at] == '0' && is_digit(at + 1) && (at == 0 || !is_digit(at - 1));
    if (is_padding || (!is_digit(at) && std::string_view(",;| ").find(cell[at]) == std::string_view::npos))
      return false;
  }
  return true;
}

std::optional<Joining> find_number_lists(const Column& labels, char decimal) {
  const std::vector<std::string>& cells = labels.words;
  if (!std::ranges::all_of(cells, [](const std::string& cell) { return may_list_numbers(cell) || is_blank(cell); }))
    return std::nullopt;
  const auto occurs = [&](std::string_view mark) {
    return std::ranges::any_of(cells, [&](const std::string& cell) { return cell.find(mark) != std::string::npos; });
  };
  const std::array<std::string_view, 4> separators{"|", ";", ",", " "};
  const auto* separator = std::ranges::find_if(separators, occurs);
  if (separator == separators.end()) return std::nullopt;
  const NumberCuts cuts(labels, *separator);
  const Joining sure{std::string(*separator), cuts.example, true};
  const Joining doubtful{std::string(*separator), cuts.example, false};
  const bool may_be_thousands = separator - separators.begin() > 1 &&
                                std::ranges::all_of(cuts.later, [](const auto& piece) { return piece.size() == 3; });
  if (cuts.joined_rows < 2 || (may_be_thousands && 2 * cuts.of_labels < cuts.joined)) return std::nullopt;
  if (*separator != "," || cuts.longest > 2 || occurs(", "))
    return 2 * cuts.of_labels >= cuts.joined || cuts.are_often_alone || cuts.are_combinations ? sure : doubtful;
  // Amounts with a decimal comma have cells such as "3,3", or only halves, or are seldom whole.
  if (cuts.has_repeats || cuts.later == std::set<std::string>{"5"} || 2 * cuts.of_labels < cuts.joined)
    return std::nullopt;
  const bool is_likely = cuts.are_often_alone || (cuts.ascend && cuts.joined >= 10);
  if (is_likely && (decimal == '.' || 10 * cuts.of_labels >= 9 * cuts.joined)) return decimal == ',' ? doubtful : sure;
  return is_likely && decimal != ',' ? std::optional(doubtful) : std::nullopt;
}

std::optional<Joining> find_joining(const Column& labels, char decimal) {
  if (const std::optional<Joining> lists = find_number_lists(labels, decimal)) return lists;
  if (const std::optional<Joining> lists = find_printed_lists(labels.words)) return lists;
  std::optional<Joining> doubtful;
  for (const std::string_view separator : {"|", ";", ",", "\n", "\t", "、", "，", "；", "+", "/", "&", " "}) {
    const auto has_it = [&](const std::string& cell) { return cell.find(separator) != std::string::npos; };
    if (std::ranges::none_of(labels.words, has_it)) continue;
    const Cuts cuts(labels, separator);
    // The others stand within names too, and a single joined row may be a slip.
    const bool is_for_lists = separator.find_first_of("+/& ") != 0;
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
