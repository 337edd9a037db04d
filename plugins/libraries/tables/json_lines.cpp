#include "json_lines.hpp"

#include <nlohmann/json.hpp>
#include <sluice/csv.hpp>
#include <unordered_map>

namespace tables {
namespace {

using Record = nlohmann::ordered_json;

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

Record parse_record(std::string_view line) {
  constexpr const char* form = R"(each line must hold one whole object, such as {"text": "...", "label": "..."})";
  if (line.starts_with('['))
    throw sluice::BadInput("starts a list, but ", form, R"(; pandas writes that with orient="records", lines=True)");
  try {
    Record record = Record::parse(line, limit_depth);
    if (!record.is_object()) throw sluice::BadInput("is not an object; ", form);
    return record;
  } catch (const Record::parse_error& error) {
    if (error.byte > 0 && error.byte <= line.size() && line.substr(error.byte - 1).starts_with("NaN"))
      throw sluice::BadInput("has NaN, which is not JSON; write null instead");
    throw sluice::BadInput("is not valid JSON from its byte ", error.byte, " on; ", form);
  } catch (const Record::out_of_range&) {
    throw sluice::BadInput("has a number that is too large; correct it, or put it in quotes");
  }
}

class RecordCollector {
 public:
  void add(const Record& record, int64_t line) {
    std::vector<std::string> cells(records.header.size());
    for (const auto& [key, value] : record.items()) {
      const auto [column, is_new] = columns_.try_emplace(key, cells.size());
      if (is_new) {
        if (cells.size() == sluice::CsvReader::max_columns)
          throw sluice::BadInput("brings the keys past the limit of ", cells.size(), " columns");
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

}  // namespace

Records parse_json_lines(std::string_view contents, const std::string& path) {
  RecordCollector collector;
  const char line_end = contents.find('\n') == std::string_view::npos ? '\r' : '\n';
  for (int64_t number = 1; !contents.empty(); ++number) {
    std::string_view line = contents.substr(0, contents.find(line_end));
    contents.remove_prefix(std::min(line.size() + 1, contents.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    line = sluice::trimmed(line);
    if (line.empty()) continue;
    try {
      collector.add(parse_record(line), number);
    } catch (const sluice::BadInput& error) {
      throw sluice::BadInput(path, ", line ", number, ": ", error.what());
    }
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
