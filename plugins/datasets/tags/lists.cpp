#include "lists.hpp"

#include "tables/table_dataset.hpp"

namespace tags {
namespace {

using namespace sluice;
using nlohmann::json;

/// As in ['It', "'s"], or without the commas as NumPy has it. Nothing if the cell is no such list.
std::optional<std::vector<std::string>> printed_items(std::string_view cell) {
  if (!cell.starts_with('[') || !cell.ends_with(']')) return std::nullopt;
  std::vector<std::string> items;
  for (size_t at = 1; (at = cell.find_first_not_of(", \r\n", at)) + 1 < cell.size();) {
    std::string& item = items.emplace_back();
    const char quote = cell[at];
    if (quote != '\'' && quote != '"') {
      item = cell.substr(at, cell.find_first_not_of("-0123456789", at) - at);
      if (item.empty()) return std::nullopt;
      at += item.size();
      continue;
    }
    for (++at; at + 1 < cell.size() && cell[at] != quote; ++at) {
      if (cell[at] == '\\' && (cell[at + 1] == quote || cell[at + 1] == '\\')) ++at;
      item += cell[at];
    }
    if (++at >= cell.size()) return std::nullopt;
  }
  return items;
}

json array_in(std::string_view cell) { return cell.starts_with('[') ? json::parse(cell, nullptr, false) : json(); }

std::string item_from(const json& item) {
  if (item.is_null()) return "";
  // pandas turns a list of whole numbers with a gap into floats.
  if (item.is_number_float() && is_whole(item.get<double>())) return label_name(item.get<double>());
  return item.is_string() ? item.get<std::string>() : item.dump();
}

/// What a column's first rows are like.
struct ListSurvey {
  std::vector<size_t> lengths;
  std::set<std::string> values;
  bool is_nested = false;
  bool is_list = false;

  void add(std::string_view cell) {
    const json array = array_in(cell);
    is_nested |= array.is_array() && std::any_of(array.begin(), array.end(), std::mem_fn(&json::is_structured));
    is_list |= array.is_array() || printed_items(cell);
    const std::vector<std::string> items = items_in(cell);
    lengths.push_back(items.size());
    values.insert(items.begin(), items.end());
  }

  bool has_text() const {
    return std::ranges::any_of(values, [](const std::string& value) {
      return value.find_first_not_of("-+.e0123456789") != std::string::npos;
    });
  }

  /// A few rows may be broken, and are named when they are read.
  bool runs_beside(const ListSurvey& words) const {
    int64_t lead = 0;
    for (size_t row = 0; row < lengths.size(); ++row) {
      if (lengths[row] > 0) lead += lengths[row] != words.lengths[row] ? -3 : lengths[row] > 1 ? 1 : 0;
    }
    return !is_nested && lead > 0;
  }
};

}  // namespace

std::vector<std::string> items_in(std::string_view cell) {
  std::vector<std::string> items;
  if (const json array = array_in(cell); array.is_array()) {
    for (const json& item : array) items.push_back(item_from(item));
    return items;
  }
  if (std::optional<std::vector<std::string>> printed = printed_items(cell)) return std::move(*printed);
  for (const std::string_view word : split_at_blanks(cell)) items.emplace_back(word);
  return items;
}

ListColumns::ListColumns(tables::Sheet& sheet, const Columns& named) {
  constexpr int64_t surveyed_rows = 100;
  const std::vector<std::string>& header = sheet.header();
  std::vector<ListSurvey> surveys(header.size());
  for (int64_t row = 0; row < std::min(sheet.rows(), surveyed_rows); ++row) {
    const tables::Cells cells = sheet.cells(row);
    for (size_t c = 0; c < header.size(); ++c) surveys[c].add(cells[c]);
  }
  const auto column_named = [&](const std::string& name) {
    return name.empty() ? "" : named.may_lack ? sheet.find(name) : sheet.require(name);
  };
  const std::string label = column_named(named.label);

  // Lists go before texts, then the usual names before others, and then what has more different values.
  const auto merit = [&](const std::string& name) {
    static const std::set<std::string> usual{"tokens", "words", "token", "word", "sentence", "text"};
    const ListSurvey& own = surveys[sheet.position(name)];
    const bool is_usual = usual.contains(lower_case(name));
    const bool suits = name != label && !own.is_nested && own.has_text() && (own.is_list || is_usual);
    return std::tuple(suits, own.is_list, is_usual, own.values.size());
  };
  words = column_named(named.tokens);
  if (const std::string best = std::ranges::max(header, {}, merit); words.empty() && std::get<0>(merit(best)))
    words = best;
  if (words.empty()) return;

  const ListSurvey& of_words = surveys[sheet.position(words)];
  for (size_t c = 0; c < header.size(); ++c) {
    const bool is_another_text = of_words.is_list && !surveys[c].is_list && header[c] != label;
    // Beside words that are not a list, only tags are as regular as "O O B-PER".
    const bool is_prose =
        !of_words.is_list && !surveys[c].is_list && 4 * surveys[c].values.size() > of_words.values.size();
    if (header[c] != words && !is_another_text && !is_prose && surveys[c].runs_beside(of_words))
      tags.push_back(header[c]);
  }
  const std::vector<std::string> aligned = tags;
  for (const char* usual : {"ner", "label", "labels", "tags", "ner_tags"}) {
    const std::string name = sheet.find(usual);
    const bool is_next_best = aligned.empty() && !name.empty() && surveys[sheet.position(name)].is_list;
    if (std::ranges::count(aligned, name) > 0 || (is_next_best && name != words)) tags = {name};
  }
  if (!named.label.empty()) tags.assign(label.empty() ? 0 : 1, label);
  are_aligned = !tags.empty() && std::ranges::count(aligned, tags[0]) > 0;
}

Sentences ListFile::read() {
  const std::string id = named_.id.empty() ? "" : named_.may_lack ? sheet_.find(named_.id) : sheet_.require(named_.id);
  tables::Readings readings = sheet_.skipping_all();
  if (!id.empty()) readings[id] = tables::Reading::label_text;
  sheet_.parse(readings);
  choose_columns();
  Sentences found{.has_tags = !tags_.empty()};
  if (found.has_tags) found.declared_tags = sheet_.declared_classes(tags_);
  if (!id.empty()) found.ids = tables::ids_in(sheet_, id);
  const int of_words = sheet_.position(words_);
  const int of_tags = found.has_tags ? sheet_.position(tags_) : -1;
  sheet_.scan({words_, found.has_tags ? tags_ : words_}, [&](int64_t row, const tables::Cells& cells) {
    const std::vector<std::string> words = items_in(cells[of_words]);
    const std::vector<std::string> tags = items_in(found.has_tags ? cells[of_tags] : "");
    if (!tags.empty() && tags.size() != words.size()) {
      throw BadInput(sheet_.place(row), ": has ", words.size(), " in \"", words_, "\", but ", tags.size(), " in \"",
                     tags_, "\"; give each word one tag");
    }
    for (size_t i = 0; i < words.size(); ++i) found.add_word(words[i], tags.empty() ? "" : trimmed(tags[i]));
    found.end_sentence();
  });
  sheet_.forget_text();
  return found;
}

Fields ListFile::other_fields(int64_t row) {
  Fields fields;
  for (const std::string& name : sheet_.header()) {
    if (!name.empty() && name != words_ && name != tags_ && !sheet_.has_lists(name) && sheet_.content(name).empty())
      fields.emplace_back(name, cell(row, name));
  }
  return fields;
}

tables::TableEdits ListFile::edits(const Cleaning& cleaning, const NewTags& changes) {
  tables::TableEdits all{&sheet_, &cleaning, {}};
  for (const auto& [row, tags] : changes) {
    if (!cleaning.discarded.contains(row)) all.cells[row][tags_].value = edited_cell(row, tags);
  }
  return all;
}

void ListFile::write_copy(const Cleaning& cleaning, const NewTags& changes) {
  tables::write_table_copy(sheet_, cleaning, edits(cleaning, changes).cells);
}

std::string ListFile::cell(int64_t row, const std::string& column) {
  return std::string(sheet_.cells(row)[sheet_.position(column)]);
}

void ListFile::choose_columns() {
  const ListColumns found(sheet_, named_);
  const std::string& path = sheet_.source().path;
  if (found.words.empty()) {
    throw BadInput(path, ": none of the columns ", sheet_.header(),
                   R"( has lists of words; name the one with the sentences as "tokens")");
  }
  words_ = found.words;
  if (found.tags.size() == 1) tags_ = found.tags[0];
  if (words_ == tags_) throw BadInput(R"("tokens" and "label" name the same column; change one)");
  if (!tags_.empty() || named_.may_lack) return;
  if (found.tags.empty()) {
    throw BadInput(path, ": none of the columns ", sheet_.header(), " has a tag for each word in \"", words_,
                   R"("; add one, or name it as "label")");
  }
  throw BadInput(path, ": any of ", found.tags, R"( could be the tags; name one as "label", or give audit --label)");
}

json ListFile::edited_cell(int64_t row, const std::map<int64_t, std::string>& changes) {
  const std::string old = cell(row, tags_);
  std::vector<std::string> items = items_in(old);
  items.resize(items_in(cell(row, words_)).size());
  json array = array_in(old);
  const bool is_json = array.is_array() || (old.empty() && sheet_.has_lists(tags_));
  const bool is_printed = !is_json && printed_items(old);
  if (!array.is_array()) array = json::array();
  const auto is_number = [](const std::string& item) { return json::parse(item, nullptr, false).is_number(); };
  const bool has_quotes = is_json ? std::any_of(array.begin(), array.end(), std::mem_fn(&json::is_string))
                                  : old.find_first_of("'\"") != std::string::npos;
  array.get_ref<json::array_t&>().resize(items.size());
  for (const auto& [word, tag] : changes) {
    items.at(word) = tag;
    array[word] = tag.empty() ? json() : !has_quotes && is_number(tag) ? json::parse(tag) : json(tag);
  }
  if (is_json) return sheet_.has_lists(tags_) ? array : json(array.dump());
  const char* quote = is_printed && has_quotes ? "'" : "";
  const char* separator = is_printed && old.find(',') != std::string::npos ? ", " : " ";
  std::string spelt;
  for (const std::string& item : items)
    spelt += text(spelt.empty() ? "" : separator, quote, item.empty() ? "-100" : item, quote);
  return is_printed ? text('[', spelt, ']') : spelt;
}

}  // namespace tags
