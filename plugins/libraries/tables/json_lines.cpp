#include "json_lines.hpp"

#include <nlohmann/json.hpp>
#include <sluice/csv.hpp>
#include <unordered_map>

namespace tables {
namespace {

using Record = nlohmann::ordered_json;

constexpr const char* white_space = " \t\r\n";

std::string cell_from(const Record& value) {
  if (value.is_null()) return "";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

/// Writing a value out again recurses, so its depth is bounded.
bool limit_depth(int depth, Record::parse_event_t /*event*/, Record& /*value*/) {
  constexpr int deepest = 32;
  if (depth > deepest) throw sluice::BadInput("is nested deeper than the limit of ", deepest, " levels");
  return true;
}

constexpr const char* row_form = R"(each row must be one whole object, such as {"text": "...", "label": "..."})";

bool is_surrogate(std::string_view escape, std::string_view second_digits) {
  return escape.size() >= 6 && (escape.starts_with("\\ud") || escape.starts_with("\\uD")) &&
         second_digits.find(escape[3]) != std::string_view::npos;
}

/// Python's json writes two things that the standard lacks: NaN for a missing number, and half of an emoji from a text
/// that was cut. They become null and the replacement character.
std::string standard_json(std::string_view json) {
  std::string mended;
  mended.reserve(json.size());
  for (bool is_in_string = false; !json.empty();) {
    size_t taken = is_in_string && json[0] == '\\' ? 2 : 1;
    std::string_view with;
    if (!is_in_string && json.starts_with("NaN")) {
      std::tie(taken, with) = std::pair(3, "null");
    } else if (is_surrogate(json, "89abAB") && is_surrogate(json.substr(6), "cdefCDEF")) {
      taken = 12;
    } else if (is_surrogate(json, "89abcdefABCDEF")) {
      std::tie(taken, with) = std::pair(6, "\\ufffd");
    }
    is_in_string = is_in_string != (json[0] == '"');
    mended += with.empty() ? json.substr(0, taken) : with;
    json.remove_prefix(std::min(taken, json.size()));
  }
  return mended;
}

bool may_be_pythons(std::string_view json) {
  return std::ranges::any_of(std::array{"NaN", "\\ud", "\\uD"},
                             [&](const char* mark) { return json.find(mark) != std::string_view::npos; });
}

/// `first_line` is the line of the file on which `json` starts.
Record parse(std::string_view json, const Record::parser_callback_t& callback, const std::string& path,
             int64_t first_line) {
  const std::string mended = may_be_pythons(json) ? standard_json(json) : "";
  if (!mended.empty()) json = mended;
  const auto place = [&](size_t byte) {
    return sluice::text(path, ", line ", first_line + std::ranges::count(json.substr(0, byte), '\n'));
  };
  try {
    return Record::parse(json, callback);
  } catch (const Record::parse_error& error) {
    const size_t at = std::min(std::max<size_t>(error.byte, 1) - 1, json.size());
    if (json.substr(at).starts_with("Infinity"))
      throw sluice::BadInput(place(at), ": has Infinity, which is not JSON; write null instead");
    const size_t column = at - (json.substr(0, at).rfind('\n') + 1) + 1;
    throw sluice::BadInput(place(at), ": is not valid JSON from its byte ", column, " on; ", row_form);
  } catch (const Record::out_of_range&) {
    throw sluice::BadInput(json.find('\n') == std::string_view::npos ? place(0) : path,
                           ": has a number that is too large; correct it, or put it in quotes");
  } catch (const sluice::BadInput& error) {
    throw sluice::BadInput(json.find('\n') == std::string_view::npos ? place(0) : path, ": ", error.what());
  }
}

class RecordCollector {
 public:
  void add(const Record& record, int64_t line) {
    if (!record.is_object()) throw sluice::BadInput(records.line_word, ' ', line, ": is not an object; ", row_form);
    std::vector<std::string> cells(records.header.size());
    for (const auto& [key, value] : record.items()) {
      const auto [column, is_new] = columns_.try_emplace(key, cells.size());
      if (is_new) {
        if (cells.size() == sluice::CsvReader::max_columns)
          throw sluice::BadInput(records.line_word, ' ', line, ": brings the keys past the limit of ", cells.size(),
                                 " columns");
        records.header.push_back(key);
        cells.emplace_back();
      }
      if (value.is_array()) records.lists.insert(key);
      cells[column->second] = cell_from(value);
    }
    records.add(cells, line);
  }

  Records records;

 private:
  std::unordered_map<std::string, size_t> columns_;
};

void collect_lines(std::string_view contents, const std::string& path, RecordCollector& collector) {
  collector.records.line_word = "line";
  const char line_end = contents.find('\n') == std::string_view::npos ? '\r' : '\n';
  for (int64_t number = 1; !contents.empty(); ++number) {
    const std::string_view line = contents.substr(0, contents.find(line_end));
    contents.remove_prefix(std::min(line.size() + 1, contents.size()));
    if (line.find_first_not_of(white_space) == std::string_view::npos) continue;
    const Record record = parse(line, limit_depth, path, number);
    try {
      collector.add(record, number);
    } catch (const sluice::BadInput& error) {
      throw sluice::BadInput(path, ", ", error.what());
    }
  }
}

/// The parser drops each entry once it is collected, so the array is never in memory as a whole.
void collect_array(std::string_view contents, const std::string& path, RecordCollector& collector) {
  using Event = Record::parse_event_t;
  const auto take_entry = [&](int depth, Event event, Record& value) {
    const bool ends_entry = depth == 1 && event != Event::object_start && event != Event::array_start;
    if (ends_entry) collector.add(value, collector.records.rows() + 1);
    return !ends_entry && limit_depth(depth, event, value);
  };
  parse(contents, take_entry, path, 1);
}

}  // namespace

Records parse_json_lines(std::string_view contents, const std::string& path) {
  RecordCollector collector;
  const size_t start = contents.find_first_not_of(white_space);
  if (start != std::string_view::npos && contents[start] == '[') {
    collect_array(contents, path, collector);
  } else {
    collect_lines(contents, path, collector);
  }
  if (collector.records.header.empty()) throw sluice::BadInput(path, ": has no rows; add the data");
  return std::move(collector.records);
}

std::vector<std::string> items_of_list(const std::string& cell) {
  const Record list = cell.starts_with('[') ? Record::parse(cell, limit_depth, false) : Record();
  if (!list.is_array()) return {cell};
  std::vector<std::string> items;
  for (const Record& item : list) {
    if (!item.is_null()) items.push_back(cell_from(item));
  }
  return items;
}

}  // namespace tables
