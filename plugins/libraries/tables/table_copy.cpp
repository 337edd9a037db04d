#include "table_copy.hpp"

#include "copying/json_text.hpp"
#include "python/python.hpp"

namespace tables {
namespace {

using copying::EditedText;

void require_same_rows(const Sheet& sheet, size_t rows) {
  if (std::cmp_not_equal(rows, sheet.rows()))
    throw sluice::Error(sheet.source().path, ": changed while it was being read; try again");
}

/// The cell as it is written, with any quotes and spaces.
std::string_view written_cell(std::string_view row, int column, char separator, bool has_quotes) {
  const std::array ends{separator, '\r', '\n'};
  size_t start = 0;
  for (int i = 0;; ++i) {
    size_t at = std::min(row.find_first_not_of(' ', start), row.size());
    while (has_quotes && at < row.size() && row[at] == '"') at = row.find('"', at + 1) + 1;
    at = std::min(row.find_first_of({ends.data(), ends.size()}, at), row.size());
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
  if (is_plain) return cell;
  std::string quoted = "\"";
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

void edit_csv(EditedText& text, const Sheet& sheet, const std::set<int64_t>& discarded, const NewCells& cells) {
  sluice::CsvReader reader(text.contents(), sheet.source().path, sheet.source().known_column,
                           sheet.source().has_quotes);
  std::vector<std::string_view> rows;
  for (Cells unused; reader.next(unused);) rows.push_back(reader.row_text());
  require_same_rows(sheet, rows.size());
  for (const int64_t row : discarded) text.replace(rows[row], "");
  for (const auto& [row, changes] : cells) {
    for (const auto& [column, cell] : changes) {
      const auto in_row = [&](int64_t at) {
        return written_cell(rows[at], sheet.position(column), reader.separator(), sheet.source().has_quotes);
      };
      text.replace(in_row(row), cell.like_row ? std::string(in_row(*cell.like_row))
                                              : csv_cell(cell.value, in_row(row), reader.separator(), sheet));
    }
  }
}

void edit_object(EditedText& text, std::span<const std::string_view> objects, int64_t row,
                 const std::map<std::string, NewCell>& changes) {
  const std::string_view object = objects[row];
  bool has_members = !copying::parts_of(object).empty();
  std::string added;
  for (const auto& [column, cell] : changes) {
    std::string value =
        cell.like_row ? std::string(copying::member_of(objects[*cell.like_row], column)) : cell.value.dump();
    if (value.empty()) value = "null";
    if (const std::string_view old = copying::member_of(object, column); !old.empty()) {
      text.replace(old, value);
    } else {
      added += sluice::text(std::exchange(has_members, true) ? ", " : "", nlohmann::json(column).dump(), ": ", value);
    }
  }
  if (!added.empty()) text.replace(object.substr(object.size() - 1), added + '}');
}

/// With the spaces before it, and its line end.
std::string_view line_of(std::string_view object, std::string_view contents) {
  const size_t start = contents.substr(0, object.data() - contents.data()).find_last_of("\r\n") + 1;
  size_t end = std::min(contents.find_first_of("\r\n", object.end() - contents.begin()), contents.size());
  end += contents.substr(end).starts_with("\r\n") ? 2 : 1;
  return contents.substr(start, end - start);
}

void edit_json(EditedText& text, const Sheet& sheet, const std::set<int64_t>& discarded, const NewCells& cells) {
  const std::string_view contents = text.contents();
  std::vector<std::string_view> objects;
  for (size_t at = 0; (at = copying::next_token(contents, at)) < contents.size(); at += objects.back().size())
    objects.push_back(copying::value_at(contents, at));
  const bool is_array = objects.size() == 1 && objects[0].starts_with('[');
  if (is_array) objects = copying::parts_of(objects[0]);
  require_same_rows(sheet, objects.size());
  if (is_array) {
    copying::remove_items(text, objects, discarded);
  } else {
    for (const int64_t row : discarded) text.replace(line_of(objects[row], contents), "");
  }
  for (const auto& [row, changes] : cells) edit_object(text, objects, row, changes);
}

void copy_parquet(const std::string& path, const std::set<int64_t>& discarded, const NewCells& cells,
                  const std::string& file) {
  nlohmann::json listed = nlohmann::json::array();
  for (const auto& [row, changes] : cells) {
    for (const auto& [column, cell] : changes) {
      listed.push_back({{"row", row}, {"column", column}, {"value", cell.value}});
      if (cell.like_row) listed.back()["like_row"] = *cell.like_row;
    }
  }
  sluice::python::run("parquet_copy", {{"path", path}, {"output", file}, {"discarded", discarded}, {"cells", listed}});
}

}  // namespace

void write_table_copy(const Sheet& sheet, const std::set<int64_t>& discarded, const NewCells& cells,
                      const std::filesystem::path& file) {
  const Source& source = sheet.source();
  if (format_of(source.path) == Format::parquet) {
    copy_parquet(source.path, discarded, cells, file);
    return;
  }
  EditedText text(source.path, source.encoding);
  if (format_of(source.path) == Format::json) {
    edit_json(text, sheet, discarded, cells);
  } else {
    edit_csv(text, sheet, discarded, cells);
  }
  text.write(file);
}

}  // namespace tables
