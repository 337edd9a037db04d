#include "class_sets.hpp"

#include "numbers.hpp"
#include "printed_lists.hpp"

namespace tables {

std::vector<std::string> pieces_of(std::string_view cell, std::string_view separator) {
  std::vector<std::string> pieces;
  while (!cell.empty()) {
    const size_t end = std::min(separator.empty() ? cell.size() : cell.find(separator), cell.size());
    const bool ends_line = end > 0 && cell[end - 1] == '\r';
    const std::string_view piece = sluice::trimmed(cell.substr(0, ends_line ? end - 1 : end));
    if (!piece.empty()) pieces.emplace_back(piece);
    cell.remove_prefix(std::min(end + separator.size(), cell.size()));
  }
  return pieces;
}

std::optional<bool> flag_in(std::string_view word) {
  static const std::set<std::string> yes{"true", "yes", "y", "x"};
  static const std::set<std::string> no{"false", "no", "n"};
  const std::optional<double> number = plain_number(word, word.find(',') == std::string_view::npos ? '.' : ',');
  if (number == 1 || yes.contains(sluice::lower_case(word))) return true;
  if (number == 0 || no.contains(sluice::lower_case(word))) return false;
  return std::nullopt;
}

namespace {

/// `are_all_enclosed` is about the cells of its column.
std::vector<std::string> labels_in(const std::string& cell, const std::string& separator, bool are_all_enclosed) {
  // In "[a]|[b]" the brackets belong to the names.
  const bool is_in_brackets =
      cell.starts_with('[') && (separator.empty() || cell.find(']' + separator + '[') == std::string::npos);
  const bool is_a_list = is_in_brackets || (are_all_enclosed && separator.empty()) || is_surely_a_list(cell);
  if (!is_a_list || !enclosure_of(cell)) return pieces_of(cell, separator);
  std::vector<std::string> labels;
  for (const std::string& item : items_of_printed_list(cell)) {
    for (std::string& piece : pieces_of(item, "")) labels.push_back(std::move(piece));
  }
  return labels;
}

/// Numbers by their value, if all are.
void sort_names(std::vector<std::string>& names) {
  std::ranges::sort(names);
  const auto value = [](const std::string& name) { return plain_number(name); };
  if (std::ranges::all_of(names, [&](const std::string& name) { return value(name).has_value(); }))
    std::ranges::stable_sort(names, {}, value);
}

enum class Flag : uint8_t { no, yes, no_label, other };

std::vector<Flag> flags_of(const Column& column, const sluice::IgnoredLabels& ignored) {
  std::vector<Flag> flags;
  flags.reserve(column.words.size());
  for (const std::string& word : column.words) {
    const std::optional<bool> flag = flag_in(word);
    if (ignored.has(word)) {
      flags.push_back(Flag::no_label);
    } else if (flag) {
      flags.push_back(*flag ? Flag::yes : Flag::no);
    } else {
      flags.push_back(Flag::other);
    }
  }
  return flags;
}

}  // namespace

ListedLabels::ListedLabels(const Sheet& sheet, const Column& column, const std::string& separator)
    : sheet_(sheet), column_(column) {
  lists_.reserve(column.words.size());
  const bool are_all_enclosed =
      std::ranges::all_of(column.words, [](const auto& word) { return enclosure_of(word).has_value(); });
  sluice::within(sheet.source().path, [&] {
    for (const std::string& word : column.words) lists_.push_back(labels_in(word, separator, are_all_enclosed));
  });
}

bool ListedLabels::has_several() const {
  return std::ranges::any_of(lists_, [](const auto& list) { return list.size() > 1; });
}

size_t ListedLabels::flag_count() const {
  const size_t count = lists_.empty() ? 0 : lists_[0].size();
  const auto is_flag = [&](const std::string& label) {
    return sheet_.source().ignored.has(label) || (flag_in(label) && label != "x" && label != "y");
  };
  const auto is_row = [&](const auto& list) { return list.size() == count && std::ranges::all_of(list, is_flag); };
  return count > 1 && std::ranges::all_of(lists_, is_row) ? count : 0;
}

ClassSets ListedLabels::by_name(sluice::Spellings spellings, const std::vector<std::string>& trained) const {
  const std::vector<int64_t> rows = rows_of_words(column_);
  std::map<std::string, int64_t> uses;
  for (size_t i = 0; i < lists_.size(); ++i) {
    for (const std::string& label : lists_[i]) {
      if (!sheet_.source().ignored.has(label)) uses[label] += rows[i];
    }
  }
  for (const std::string& name : trained.empty() ? sheet_.declared_classes(column_.name) : std::vector<std::string>()) {
    if (!sheet_.source().ignored.has(name)) uses.try_emplace(sluice::composed(sluice::trimmed(name)));
  }
  std::vector<std::string> spelt;
  std::vector<int64_t> counts;
  for (const auto& [label, count] : uses) {
    spelt.push_back(label);
    counts.push_back(count);
  }
  const std::vector<std::string> meant = sluice::unify_spellings(spelt, counts, spellings, trained);
  const std::set<std::string> distinct(meant.begin(), meant.end());
  std::vector<std::string> names(distinct.begin(), distinct.end());
  sort_names(names);
  std::map<std::string, int32_t> numbers;
  for (size_t i = 0; i < names.size(); ++i) numbers[names[i]] = static_cast<int32_t>(i);
  for (size_t i = 0; i < spelt.size(); ++i) numbers.emplace(spelt[i], numbers.at(meant[i]));

  std::vector<Members> of_word;
  of_word.reserve(lists_.size());
  for (const std::vector<std::string>& list : lists_) {
    std::set<int32_t> members;
    for (const std::string& label : list) {
      if (const auto found = numbers.find(label); found != numbers.end()) members.insert(found->second);
    }
    const bool is_all_ignored = members.empty() && !list.empty();
    of_word.push_back(is_all_ignored ? Members() : std::vector(members.begin(), members.end()));
  }
  return spread(std::move(names), of_word);
}

ClassSets ListedLabels::by_position(size_t count) const {
  std::vector<Members> of_word;
  of_word.reserve(lists_.size());
  for (const std::vector<std::string>& list : lists_) {
    if (std::ranges::any_of(list, [&](const std::string& label) { return sheet_.source().ignored.has(label); })) {
      of_word.emplace_back();
      continue;
    }
    if (list.size() != count || !std::ranges::all_of(list, [](const auto& at) { return flag_in(at).has_value(); })) {
      throw sluice::BadInput(sheet_.place(first_row_of_word(column_, of_word.size())), ": \"", column_.name,
                             "\" is not ", count, " zeros and ones, as it was in training; correct it");
    }
    std::vector<int32_t> members;
    for (size_t i = 0; i < count; ++i) {
      if (flag_in(list[i]) == true) members.push_back(static_cast<int32_t>(i));
    }
    of_word.emplace_back(std::move(members));
  }
  std::vector<std::string> names;
  while (names.size() < count) names.push_back(sluice::text(names.size()));
  return spread(std::move(names), of_word);
}

ClassSets ListedLabels::spread(std::vector<std::string> names, const std::vector<Members>& of_word) const {
  const Members none = std::vector<int32_t>();
  ClassSets sets;
  sets.names = std::move(names);
  for (int64_t row = 0; row < sheet_.rows(); ++row) {
    const double code = column_.values[row];
    const Members& members = std::isnan(code) ? none : of_word[static_cast<size_t>(code)];
    if (!members) sets.rows_without_label.push_back(row);
    sets.add_row(members ? *members : std::span<const int32_t>());
  }
  return sets;
}

ClassSets sets_from_columns(const Sheet& sheet, const std::vector<std::string>& names, bool is_predicting,
                            bool blank_is_zero) {
  const sluice::IgnoredLabels& ignored = sheet.source().ignored;
  std::vector<const Column*> columns;
  std::vector<std::vector<Flag>> flags;
  for (const std::string& name : names) {
    columns.push_back(&sheet.column(name));
    flags.push_back(flags_of(*columns.back(), ignored));
  }
  // In a column of "x" and nothing, a blank can only mean that the class does not apply.
  std::vector<bool> is_blank_doubtful;
  is_blank_doubtful.reserve(flags.size());
  for (const std::vector<Flag>& all : flags)
    is_blank_doubtful.push_back(!blank_is_zero && std::ranges::count(all, Flag::no) > 0);
  const bool is_blank_ignored = ignored.has("");
  ClassSets sets;
  sets.names = names;
  Sighting others;
  Sighting blanks;
  std::vector<int32_t> members;
  for (int64_t row = 0; row < sheet.rows(); ++row) {
    bool has_label = true;
    members.clear();
    for (size_t i = 0; i < columns.size(); ++i) {
      const double code = columns[i]->values[row];
      const Flag of_blank = is_blank_ignored || (is_blank_doubtful[i] && is_predicting) ? Flag::no_label : Flag::no;
      const Flag flag = std::isnan(code) ? of_blank : flags[i][static_cast<size_t>(code)];
      if (std::isnan(code) && flag == Flag::no && is_blank_doubtful[i]) blanks.note(row, names[i]);
      if (flag == Flag::other)
        others.note(row, sluice::text('"', columns[i]->words[static_cast<size_t>(code)], "\" in \"", names[i], '"'));
      if (flag == Flag::yes) members.push_back(static_cast<int32_t>(i));
      has_label = has_label && (flag == Flag::yes || flag == Flag::no);
    }
    if (!has_label) sets.rows_without_label.push_back(row);
    sets.add_row(members);
  }
  if (others.count > 0) {
    const std::string cause = sluice::text(sheet.place(others.row), ": ", others.cell, " is neither 0 nor 1");
    if (!is_predicting) {
      throw sluice::BadInput(cause, R"(; correct it, name what means "no label" in "ignore_label", )",
                             R"(or set "task" to "regression" if the columns hold amounts)");
    }
    sluice::warn(cause, "; such rows count as having no label");
  }
  if (blanks.count > 0) {
    throw sluice::BadInput(
        sheet.place(blanks.row), ": \"", blanks.cell, "\" is empty (", blanks.count,
        R"( in all), though other cells have a 0; set "ignore_label" to "" if that means "no label", )",
        R"(or "keep_label" to "" if it means 0)");
  }
  return sets;
}

}  // namespace tables
