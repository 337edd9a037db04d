#include "text_copy.hpp"

#include "copying/json_text.hpp"
#include "numbers.hpp"

namespace tables {
namespace {

using copying::EditedText;

/// The cell as it is written, with any quotes and spaces.
std::string_view written_cell(std::string_view row, int column, char separator, bool has_quotes) {
  row = row.substr(0, row.find_last_not_of("\r\n") + 1);
  size_t start = 0;
  for (int i = 0;; ++i) {
    size_t at = std::min(row.find_first_not_of(' ', start), row.size());
    while (has_quotes && at < row.size() && row[at] == '"') at = row.find('"', at + 1) + 1;
    at = std::min(row.find(separator, at), row.size());
    if (i == column) return row.substr(start, at - start);
    start = at + 1;
  }
}

/// It is quoted where it must be, and where the cell that it replaces was.
std::string csv_cell(const nlohmann::json& value, std::string_view old, char separator, const Sheet& sheet) {
  std::string cell = value.is_string() ? value.get<std::string>() : value.dump();
  if (value.is_number()) std::ranges::replace(cell, '.', sheet.decimal());
  if (!sheet.source().has_quotes) {
    if (cell.find_first_of(sluice::text("\r\n", separator)) == std::string::npos) return cell;
    throw sluice::BadInput(sheet.source().path, ": has no quotes, so \"", cell,
                           "\" cannot be a cell in it; choose another label");
  }
  const bool is_plain = cell.find_first_of(sluice::text("\"\r\n", separator)) == std::string::npos &&
                        sluice::trimmed(cell) == cell && !sluice::trimmed(old).starts_with('"');
  const std::string spaces(old.substr(0, old.find_first_not_of(' ')));
  if (is_plain) return spaces + cell;
  std::string quoted = spaces + '"';
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

/// A list that keeps its length keeps its spacing, and the spelling of the items that stay.
std::string json_cell(const nlohmann::json& value, std::string_view old) {
  const std::vector items = old.starts_with('[') ? copying::parts_of(old) : std::vector<std::string_view>();
  if (!value.is_array() || items.empty() || items.size() != value.size()) return value.dump();
  std::string cell;
  const char* from = old.data();
  for (size_t i = 0; i < items.size(); ++i) {
    const bool stays_unlabelled = value[i].is_null() && items[i].starts_with('-');  // as a ClassLabel's -100 reads
    if (stays_unlabelled || nlohmann::json::parse(items[i]) == value[i]) continue;
    cell.append(from, static_cast<size_t>(items[i].data() - from)).append(value[i].dump());
    from = items[i].data() + items[i].size();
  }
  return cell.append(from, old.data() + old.size());
}

/// A ClassLabel, or a list of them, stays a number.
nlohmann::json numbered(nlohmann::json label, const std::vector<std::string>& classes, const std::string& path) {
  if (classes.empty() || label.is_null()) return label;
  if (label.is_array()) {
    for (nlohmann::json& item : label) item = numbered(item, classes, path);
    return label;
  }
  const auto found = std::ranges::find_if(classes, [&](const std::string& name) {
    return label.is_number() ? plain_number(name) == label.get<double>() : label == name;
  });
  if (found != classes.end()) return found - classes.begin();
  throw sluice::BadInput(path, ": has the numbers of the classes in README.md, and the new class ", label.dump(),
                         " is none of those; choose another label");
}

/// With the spaces before it, and its line end.
std::string_view line_of(std::string_view object, std::string_view contents) {
  const size_t start = contents.substr(0, object.data() - contents.data()).find_last_of("\r\n") + 1;
  size_t end = std::min(contents.find_first_of("\r\n", object.end() - contents.begin()), contents.size());
  end += contents.substr(end).starts_with("\r\n") ? 2 : 1;
  return contents.substr(start, end - start);
}

/// A file's rows as they are written.
class WrittenRows {
 public:
  WrittenRows(const std::string& path, const Sheet& sheet) : text(path, sheet.source().encoding), sheet_(sheet) {
    const std::string_view contents = text.contents();
    if (format_of(path) == Format::csv) {
      csv_.emplace(contents, path, sheet.source().known_column, sheet.source().has_quotes);
      for (Cells unused; csv_->next(unused);) rows.push_back(csv_->row_text());
      return;
    }
    for (size_t at = 0; (at = copying::next_token(contents, at)) < contents.size(); at += rows.back().size())
      rows.push_back(copying::value_at(contents, at));
    is_array_ = rows.size() == 1 && rows[0].starts_with('[');
    if (is_array_) rows = copying::parts_of(rows[0]);
  }

  /// Empty if an object lacks the key.
  std::string_view cell(int64_t row, const std::string& column) const {
    if (!csv_) return copying::member_of(rows.at(row), column);
    return written_cell(rows.at(row), csv_->find(column), csv_->separator(), sheet_.source().has_quotes);
  }

  /// As it would be written in place of that cell.
  std::string spelt(const nlohmann::json& value, int64_t row, const std::string& column) const {
    return csv_ ? csv_cell(value, cell(row, column), csv_->separator(), sheet_) : json_cell(value, cell(row, column));
  }

  void change(int64_t row, const std::map<std::string, std::string>& cells) {
    bool has_members = csv_ || !copying::parts_of(rows[row]).empty();
    std::string added;
    for (const auto& [column, written] : cells) {
      const std::string value = csv_ || !written.empty() ? written : "null";
      if (const std::string_view old = cell(row, column); csv_ || !old.empty()) {
        text.replace(old, value);
      } else {
        added += sluice::text(std::exchange(has_members, true) ? ", " : "", nlohmann::json(column).dump(), ": ", value);
      }
    }
    if (!added.empty()) text.replace(rows[row].substr(rows[row].size() - 1), added + '}');
  }

  void remove(const std::set<int64_t>& discarded) {
    if (is_array_) return copying::remove_items(text, rows, discarded);
    for (const int64_t row : discarded) text.replace(csv_ ? rows[row] : line_of(rows[row], text.contents()), "");
  }

  EditedText text;
  std::vector<std::string_view> rows;

 private:
  const Sheet& sheet_;
  std::optional<sluice::CsvReader> csv_;
  bool is_array_ = false;
};

}  // namespace

void copy_text_file(const std::string& path, const FileEdits& edits, const fs::path& output) {
  std::map<std::string, WrittenRows> files;
  const auto rows_in = [&](const std::string& file) -> WrittenRows& {
    return files.try_emplace(file, file, *edits.sheet).first->second;
  };
  WrittenRows& own = rows_in(path);
  if (std::ssize(own.rows) != edits.rows) throw sluice::Error(path, ": changed while it was being read; try again");
  own.remove(edits.discarded);
  for (const auto& [row, changes] : edits.cells) {
    std::map<std::string, std::string> cells;
    for (const auto& [column, cell] : changes) {
      cells[column] = cell.like
                          ? std::string(rows_in(cell.like->first).cell(cell.like->second, column))
                          : own.spelt(numbered(cell.value, edits.sheet->declared_classes(column), path), row, column);
    }
    own.change(row, cells);
  }
  own.text.write(output);
}

}  // namespace tables
