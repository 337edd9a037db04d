#include "table.hpp"

#include <nlohmann/json.hpp>

#include "numbers.hpp"

namespace tables {
namespace {

/// Nothing unless it has only whole numbers, or none. A null in a list is -1.
std::optional<std::vector<int64_t>> class_numbers_in(std::string_view cell, bool is_list) {
  std::vector<int64_t> numbers;
  const auto add = [&](std::optional<double> number) {
    if (!number || !sluice::is_whole(*number)) return false;
    numbers.push_back(static_cast<int64_t>(*number));
    return true;
  };
  if (cell.empty()) return numbers;
  if (!is_list || !cell.starts_with('[')) return add(plain_number(cell)) ? std::optional(numbers) : std::nullopt;
  const nlohmann::json list = nlohmann::json::parse(cell, nullptr, false);
  if (!list.is_array()) return std::nullopt;
  for (const nlohmann::json& item : list) {
    if (!add(item.is_null() ? -1 : item.is_number() ? std::optional(item.get<double>()) : std::nullopt))
      return std::nullopt;
  }
  return numbers;
}

}  // namespace

Table::Table(const Source& source) : location_(locate(source)) {
  if (!source.records && is_arrow(location_.files[0])) {
    arrow_ = std::make_unique<ArrowTable>(location_);
    types_ = arrow_->columns();
    for (const ColumnType& type : types_) header_.push_back(type.name);
    return;
  }
  for (const std::string& file : location_.files) files_.emplace_back(file, source);
  join_headers();
  for (const std::string& name : header_) {
    const auto has_lists = [&](const TableFile& file) { return file.has_lists(name); };
    types_.push_back({.name = name, .is_list = std::ranges::any_of(files_, has_lists)});
  }
  declare_classes();
}

void Table::declare_classes() {
  constexpr int64_t rows_sampled = 1000;
  std::vector<size_t> columns;
  for (size_t i = 0; i < header_.size(); ++i) {
    if (location_.classes.contains(header_[i])) columns.push_back(i);
  }
  if (columns.empty()) return;
  sluice::guard([&] {  // a faulty row is reported when the table is parsed
    scan(rows_sampled, std::vector(header_.size(), true), [&](const Cells& cells, int64_t /*line*/) {
      std::erase_if(columns, [&](size_t i) { return !class_numbers_in(cells[i], types_[i].is_list); });
    });
  });
  numbered_ = std::move(columns);
  for (const size_t i : numbered_) types_[i].classes = location_.classes.at(header_[i]);
}

void Table::name_classes(Cells& cells, int64_t line, std::vector<std::string>& rooms) const {
  for (size_t i = 0; i < numbered_.size(); ++i) {
    const ColumnType& type = types_[numbered_[i]];
    std::string_view& cell = cells[numbered_[i]];
    const std::optional<std::vector<int64_t>> numbers = class_numbers_in(cell, type.is_list);
    if (cell.empty() || !numbers) continue;
    nlohmann::json names = nlohmann::json::array();
    for (const int64_t number : *numbers) {
      if (number >= std::ssize(type.classes)) {
        throw sluice::BadInput(place(line), ": the column \"", type.name, "\" has the label ", number,
                               ", but README.md names only the classes 0 to ", type.classes.size() - 1,
                               "; correct either");
      }
      names.push_back(number >= 0 ? nlohmann::json(type.classes[number]) : nlohmann::json());
    }
    if (!cell.starts_with('[') && names[0].is_null()) {
      cell = "";
    } else {
      cell = rooms[i] = type.is_list ? names.dump() : names[0].get<std::string>();
    }
  }
}

void Table::join_headers() {
  header_ = files_[0].header();
  for (size_t file = 1; file < files_.size(); ++file) {
    const std::string& path = location_.files[file];
    const std::vector<std::string>& own = files_[file].header();
    if (format_of(path) != Format::json && !std::ranges::is_permutation(own, header_)) {
      throw sluice::BadInput(files_[file].header_place(), ": has the columns ", own, ", but ", location_.files[0],
                             " has ", header_, "; name only the shards of one table");
    }
    // A key may be absent from every object in one file of JSON.
    for (const std::string& name : own) {
      if (std::ranges::count(header_, name) == 0) header_.push_back(name);
    }
  }
  for (const TableFile& file : files_) {
    std::vector<int>& places = places_.emplace_back();
    if (file.header() == header_) continue;
    for (const std::string& name : header_) {
      const auto found = std::ranges::find(file.header(), name);
      places.push_back(found == file.header().end() ? -1 : static_cast<int>(found - file.header().begin()));
    }
  }
}

int Table::find(std::string_view name) const {
  auto found = std::ranges::find(header_, name);
  if (found == header_.end()) found = std::ranges::find(header_, sluice::lower_case(name), sluice::lower_case);
  return found == header_.end() ? -1 : static_cast<int>(found - header_.begin());
}

std::string Table::place(int64_t line) const {
  const size_t file = file_of(line);
  return sluice::text(location_.files[file], ", ", arrow_ ? "row" : files_[file].line_word(), ' ',
                      line % lines_in_a_file);
}

size_t Table::expected_rows() const {
  size_t rows = arrow_ ? arrow_->rows() : 0;
  for (const TableFile& file : files_) rows += file.expected_rows();
  return rows;
}

bool Table::take_stray_quotes_as_text() {
  if (std::ranges::none_of(files_, &TableFile::has_stray_quotes)) return false;
  for (TableFile& file : files_) file.take_quotes_as_text();
  return true;
}

std::shared_ptr<const Records> Table::records() const {
  if (files_.size() == 1 && files_[0].records() && numbered_.empty()) return files_[0].records();
  auto records = std::make_shared<Records>();
  records->header = header_;
  scan(INT64_MAX, std::vector(header_.size(), true),
       [&](const Cells& cells, int64_t line) { records->add(cells, line); });
  return records;
}

void Table::forget_rows() {
  if (arrow_) arrow_->forget();
  for (TableFile& file : files_) file.forget_rows();
}

}  // namespace tables
