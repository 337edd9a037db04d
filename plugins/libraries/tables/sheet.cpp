#include "sheet.hpp"

#include <set>
#include <unordered_map>
#include <utility>

#include "joined_labels.hpp"
#include "numbers.hpp"

namespace tables {

using sluice::BadInput;
using sluice::text;

struct WordHash : std::hash<std::string_view> {
  using is_transparent = void;
};

/// What a column's cells looked like.
struct Sheet::Tally {
  int64_t numbers = 0;
  Sighting words;
  Sighting needs_point;
  Sighting needs_comma;
  Sighting ambiguous;
  std::unordered_map<std::string, size_t, WordHash, std::equal_to<>> codes;

  bool looks_numeric() const { return numbers + needs_comma.count >= 2 * (words.count - needs_comma.count); }

  double number(std::string_view cell, char decimal, int64_t row) {
    std::optional<double> value = plain_number(cell, decimal);
    // Cells with a separator tell which kind the file uses. One that settles it is enough.
    if (!value || (needs_point.count == 0 && cell.find('.') != std::string_view::npos)) {
      if (is_blank(cell)) return NAN;
      const std::optional<double> with_point = formatted_number(cell, '.');
      const std::optional<double> with_comma = formatted_number(cell, ',');
      Sighting& kind = !with_comma ? needs_point : !with_point ? needs_comma : ambiguous;
      if (with_point != with_comma) kind.note(row, cell);
      value = decimal == '.' ? with_point : with_comma;
    }
    if (value) {
      ++numbers;
    } else {
      words.note(row, cell);
    }
    return value.value_or(NAN);
  }

  double code(std::string_view cell, bool keeps_marks, std::vector<std::string>& known) {
    if (const auto found = codes.find(cell); found != codes.end()) return static_cast<double>(found->second);
    if (keeps_marks ? cell.empty() : is_blank(cell)) return NAN;
    const bool is_ascii = std::ranges::all_of(cell, [](uint8_t byte) { return byte < 0x80; });
    const auto [entry, is_new] = codes.emplace(is_ascii ? std::string(cell) : sluice::composed(cell), known.size());
    const size_t place = entry->second;
    if (is_new) known.push_back(entry->first);
    if (!is_ascii) codes.emplace(cell, place);
    return static_cast<double>(place);
  }
};

std::vector<int64_t> rows_of_words(const Column& column) {
  std::vector<int64_t> rows(column.words.size());
  for (const double code : column.values) {
    if (!std::isnan(code)) ++rows[static_cast<size_t>(code)];
  }
  return rows;
}

int64_t first_row_of_word(const Column& column, size_t word) {
  return std::ranges::find(column.values, static_cast<double>(word)) - column.values.begin();
}

Sheet::Sheet(Source source)
    : source_(std::move(source)), table_(source_), label_(source_.label.empty() ? -1 : position(source_.label)) {}

std::string Sheet::find(const std::string& name) const { return position(name) < 0 ? "" : header()[position(name)]; }

const ColumnType& Sheet::type(const std::string& name) const {
  static const ColumnType none;
  return position(name) < 0 ? none : table_.type(position(name));
}

std::vector<std::string> Sheet::columns_of(std::string_view content) const {
  std::vector<std::string> found;
  for (size_t i = 0; i < header().size(); ++i) {
    if (table_.type(i).content == content) found.push_back(header()[i]);
  }
  return found;
}

Readings Sheet::skipping_all() const {
  Readings readings;
  for (const std::string& name : header()) readings[name] = Reading::skip;
  return readings;
}

std::string Sheet::require(const std::string& name) const {
  if (position(name) < 0) throw BadInput(lacking(name));
  return find(name);
}

std::string Sheet::lacking(const std::string& name) const {
  const std::vector shown(header().begin(), header().begin() + std::min<ptrdiff_t>(std::ssize(header()), 40));
  return text(table_.header_place(), ": there is no column \"", name, "\"; the ", table_.is_csv() ? "header" : "file",
              " has ", shown);
}

std::vector<Sheet::Tally> Sheet::read_rows(const std::vector<Reading>& readings, int64_t most) {
  std::vector<Tally> tallies(readings.size());
  const auto expected_rows = std::min<size_t>(most, table_.expected_rows());
  lines_.clear();
  label_cells_.clear();
  ignored_rows_.clear();
  lines_.reserve(expected_rows);
  columns_.resize(readings.size());
  std::vector<bool> as_cells(readings.size());
  std::vector<bool> as_numbers(readings.size());
  std::vector<size_t> spelt;
  for (size_t i = 0; i < readings.size(); ++i) {
    columns_[i] = {header()[i], readings[i] == Reading::text || readings[i] == Reading::label_text};
    if (readings[i] != Reading::skip) columns_[i].values.reserve(expected_rows);
    as_numbers[i] = readings[i] == Reading::number && table_.type(i).is_number && std::cmp_not_equal(i, label_);
    as_cells[i] = readings[i] != Reading::skip && !as_numbers[i];
    if (as_cells[i]) spelt.push_back(i);
  }
  last_row_start_.clear();
  bool keeps_label_cells = label_ >= 0 && readings[label_] == Reading::number;
  table_.scan(most, as_cells, [&](Cells& cells, int64_t line) {
    last_row_start_ = cells[0];
    if (label_ >= 0 && !source_.ignored.empty() && source_.ignored.has(cells[label_])) {
      ignored_rows_.push_back(rows());
      cells[label_] = "";
    }
    for (const size_t i : spelt) {
      Column& column = columns_[i];
      column.values.push_back(column.is_text
                                  ? tallies[i].code(cells[i], readings[i] == Reading::label_text, column.words)
                                  : tallies[i].number(cells[i], decimal_, rows()));
    }
    lines_.push_back(line);
    if (!keeps_label_cells) return;
    const double label = columns_[label_].values.back();
    keeps_label_cells = std::isnan(label) || label == std::floor(label) || may_list_numbers(cells[label_]);
    if (keeps_label_cells) {
      label_cells_.append(cells[label_]).push_back('\0');
    } else {
      label_cells_.clear();
    }
  });
  if (most == INT64_MAX && std::ranges::count(as_numbers, true) > 0) read_numbers(as_numbers, tallies);
  return tallies;
}

void Sheet::read_numbers(const std::vector<bool>& columns, std::vector<Tally>& tallies) {
  ArrowTable& arrow = *table_.arrow();
  for (size_t number = 0; number < arrow.spans().size(); ++number) {
    const ArrowTable::Span& span = arrow.spans()[number];
    const ArrowTable::Arrays& arrays = arrow.read(number, columns);
    for (size_t i = 0; i < columns.size(); ++i) {
      Tally& tally = tallies[i];
      for (int64_t row = 0; columns[i] && row < span.rows; ++row) {
        const double value = arrays[i]->number(row);
        if (std::isinf(value)) tally.words.note(span.first + row, text(value));
        tally.numbers += std::isfinite(value) ? 1 : 0;
        columns_[i].values.push_back(std::isinf(value) ? NAN : value);
      }
    }
  }
}

bool Sheet::has_number_lists(const std::vector<Tally>& tallies) const {
  if (label_cells_.empty()) return false;
  const Tally& own = tallies[label_];
  if (own.words.count + own.ambiguous.count + own.needs_comma.count == 0) return false;
  char decimal = source_.decimal != 0 ? source_.decimal : table_.separator() == ';' ? ',' : '\0';
  for (const Tally& other : tallies) {
    if (&other == &own || source_.decimal != 0 || !other.looks_numeric()) continue;
    if (other.needs_point.count > 0) decimal = '.';
    if (other.needs_comma.count > 0 && decimal != '.') decimal = ',';
  }
  const std::optional<Joining> joining = find_number_lists(spelt_labels(), decimal);
  return joining && (joining->is_sure || source_.decimal != ',');
}

char Sheet::infer_decimal(const std::vector<Tally>& tallies) const {
  const auto first = [&](Sighting Tally::* kind) -> const Sighting* {
    const auto found =
        std::ranges::find_if(tallies, [&](const Tally& t) { return t.looks_numeric() && (t.*kind).count > 0; });
    return found != tallies.end() ? &(*found.*kind) : nullptr;
  };
  if (first(&Tally::needs_point) != nullptr) return '.';
  if (first(&Tally::needs_comma) != nullptr) return ',';
  const Sighting* unclear = first(&Tally::ambiguous);
  if (unclear == nullptr || (table_.separator() != ';' && unclear->cell.find(',') == std::string::npos)) return 0;
  throw BadInput(place(unclear->row), ": \"", unclear->cell,
                 R"(" may have a decimal mark or a thousands separator; set "decimal" to "." or ",")");
}

void Sheet::refuse_row_of_totals() const {
  static const std::set<std::string> marks{"total", "totals", "total:", "grand total", "sum"};
  const std::vector<double>& first = columns_[0].values;
  if (!marks.contains(sluice::lower_case(last_row_start_)) ||
      (!first.empty() && std::ranges::count(first, first.back()) > 1))
    return;
  throw BadInput(place(rows() - 1), ": looks like a row of totals; remove it, or move it up if it is a sample");
}

void Sheet::parse(const Readings& readings) {
  // A stray quote shows as an error, or as more lines than rows. Only then is the file read once more.
  try {
    parse_rows(readings);
    const bool has_more_lines = std::cmp_greater_equal(table_.expected_rows(), lines_.front() + rows());
    if ((!has_more_lines && location().files.size() == 1 && table_.separator() != '\t') ||
        !table_.take_stray_quotes_as_text())
      return;
  } catch (const BadInput&) {
    if (!table_.take_stray_quotes_as_text()) throw;
  }
  sluice::info(source_.path, ": taking quotes as text, since each line is a whole row");
  source_.has_quotes = false;
  parse_rows(readings);
}

void Sheet::parse_rows(const Readings& readings) {
  constexpr int64_t rows_sampled = 1000;
  std::vector<Reading> chosen;
  for (const std::string& name : header()) {
    const bool has_values = !name.empty() && table_.type(chosen.size()).content.empty();
    chosen.push_back(readings.contains(name) ? readings.at(name) : has_values ? Reading::number : Reading::skip);
  }
  // Returns whether a column that was read as numbers turned out to be text.
  const auto notice_text = [&](const std::vector<Tally>& tallies, bool whole_file) {
    const std::vector<Reading> before = chosen;
    for (size_t i = 0; i < chosen.size(); ++i) {
      const bool is_text = !tallies[i].looks_numeric() && (whole_file || tallies[i].numbers == 0);
      if (is_text && !readings.contains(header()[i]))
        chosen[i] = std::cmp_equal(i, label_) ? Reading::label_text : Reading::text;
    }
    return chosen != before;
  };
  // A sample of rows nearly always settles the types, so that one pass over the file is enough.
  decimal_ = source_.decimal != 0 ? source_.decimal : '.';
  notice_text(read_rows(chosen, rows_sampled), false);
  std::vector<Tally> tallies = read_rows(chosen, INT64_MAX);
  if (label_ >= 0 && !readings.contains(header()[label_]) && has_number_lists(tallies)) {
    chosen[label_] = Reading::label_text;
    tallies = read_rows(chosen, INT64_MAX);
  }
  const char mark = source_.decimal != 0 ? source_.decimal : infer_decimal(tallies);
  is_decimal_known_ = mark != 0;
  const bool has_commas = source_.decimal == 0 && mark == ',';
  if (has_commas) decimal_ = ',';
  if (notice_text(tallies, true) || has_commas) tallies = read_rows(chosen, INT64_MAX);
  if ((table_.is_csv() || !worksheet().empty()) && header().size() > 1) refuse_row_of_totals();
  for (size_t i = 0; i < chosen.size(); ++i) columns_[i].misfits = tallies[i].words;
  if (rows() == 0) throw BadInput(source_.path, ": has a header but no rows; add the data");
}

void Sheet::take_as_label(const std::string& name) {
  if (position(name) == label_) return;
  source_.label = name;
  label_ = position(name);
  parse({});
}

void Sheet::forget_text() {
  table_.forget_rows();
  std::string().swap(label_cells_);  // assigning would keep the memory
}

Cells Sheet::cells(int64_t row) {
  if (table_.arrow() != nullptr) return table_.arrow()->cells(row);
  if (!written_) {
    const std::shared_ptr<const Records> read = table_.has_rows() ? table_.records() : Table(source_).records();
    if (read->rows() != rows() || read->header != header())
      throw sluice::Error(source_.path, ": changed while it was being read; try again");
    written_ = read;
  }
  Cells found;
  written_->read(row, found);
  return found;
}

void Sheet::scan(const std::vector<std::string>& named, const std::function<void(int64_t, const Cells&)>& visit) const {
  std::vector<bool> wanted(header().size());
  for (const std::string& name : named) wanted.at(position(name)) = true;
  int64_t row = 0;
  table_.scan(INT64_MAX, wanted, [&](const Cells& cells, int64_t /*line*/) { visit(row++, cells); });
}

void Sheet::make_numbers(const std::string& name, std::span<const double> of_word) {
  Column& changed = columns_.at(position(name));
  for (double& value : changed.values) {
    if (!std::isnan(value)) value = of_word[static_cast<size_t>(value)];
  }
  changed.is_text = false;
  changed.words = std::vector<std::string>();
}

Column Sheet::spelt_labels() const {
  const Column& read = columns_.at(label_);
  if (read.is_text) return read;
  Column spelt{.name = read.name, .is_text = true};
  spelt.values.reserve(read.values.size());
  Tally tally;
  for (size_t at = 0; at < label_cells_.size();) {
    const std::string_view cell(&label_cells_[at]);
    spelt.values.push_back(tally.code(cell, true, spelt.words));
    at += cell.size() + 1;
  }
  if (!label_cells_.empty()) return spelt;
  scan({read.name}, [&](int64_t /*row*/, const Cells& cells) {
    spelt.values.push_back(source_.ignored.has(cells[label_]) ? NAN : tally.code(cells[label_], true, spelt.words));
  });
  return spelt;
}

std::optional<double> Sheet::number(std::string_view cell) const {
  const std::optional<double> plain = plain_number(cell, decimal_);
  return plain ? plain : formatted_number(cell, decimal_);
}

std::vector<double> Sheet::numbers_for_words(const Column& column, const Cells& numbers) const {
  const auto read_with = [&](char decimal, Tally& tally) {
    std::vector<double> values;
    values.reserve(numbers.size());
    for (const std::string_view cell : numbers) values.push_back(tally.number(cell, decimal, std::ssize(values)));
    return values;
  };
  std::vector<Tally> tallies(1);
  Tally& tally = tallies[0];
  std::vector<double> values = read_with(decimal_, tally);
  if (!is_decimal_known_) {
    if (tally.ambiguous.count > 0) tally.ambiguous.row = first_row_of_word(column, tally.ambiguous.row);
    if (infer_decimal(tallies) == ',') values = read_with(',', tally = {});
  }
  if (tally.words.count == 0) return values;
  throw BadInput(place(first_row_of_word(column, tally.words.row)), ": \"", tally.words.cell, "\" in the column \"",
                 column.name, "\" has another decimal mark than the rest of the file; correct it");
}

}  // namespace tables
