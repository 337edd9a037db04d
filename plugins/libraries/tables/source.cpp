#include "source.hpp"

#include "json_lines.hpp"
#include "workbook.hpp"

namespace tables {
namespace {

constexpr size_t max_file_bytes = size_t{8} << 30U;

/// Those that would be misread as CSV.
void refuse_other_formats(const std::string& path) {
  const std::string extension = sluice::lower_case(fs::path(path).extension().string());
  if (std::set<std::string>{".xls", ".xlsb", ".ods", ".numbers"}.contains(extension)) {
    // Many programs export CSV under the name ".xls".
    const std::string contents = sluice::read_file(path, max_file_bytes);
    if (contents.starts_with("\xd0\xcf") || contents.starts_with("PK\x03\x04"))
      throw sluice::BadInput(path, ": is a spreadsheet in a format that Sluice does not read; save it as .xlsx or CSV");
  }
  if (std::set<std::string>{".gz", ".bz2", ".xz", ".zst"}.contains(extension))
    throw sluice::BadInput(path, ": is not a text file, but a compressed one; unpack it");
}

}  // namespace

Format format_of(const std::string& path) {
  const std::string extension = sluice::lower_case(std::filesystem::path(path).extension().string());
  if (extension == ".parquet" || extension == ".pq") return Format::parquet;
  if (extension == ".arrow" || extension == ".feather") return Format::arrow;
  if (extension == ".xlsx" || extension == ".xlsm") return Format::workbook;
  return extension == ".jsonl" || extension == ".ndjson" || extension == ".json" ? Format::json : Format::csv;
}

TableFile::TableFile(std::string path, const Source& source)
    : path_(std::move(path)), known_column_(source.known_column), has_quotes_(source.has_quotes) {
  if (source.records) {
    records_ = source.records;
  } else if (format_of(path_) == Format::workbook) {
    records_ = std::make_shared<Records>(read_workbook(path_, source));
  } else if (format_of(path_) == Format::json) {
    const std::string lines = sluice::read_text_file(path_, max_file_bytes, source.encoding);
    records_ = std::make_shared<Records>(parse_json_lines(lines, path_));
  } else {
    refuse_other_formats(path_);
    contents_ = sluice::read_text_file(path_, max_file_bytes, source.encoding);
    header_ = csv_.emplace(contents_, path_, source.known_column, source.has_quotes).header();
  }
  if (records_) {
    header_ = records_->header;
    lists_ = records_->lists;
    line_word_ = records_->line_word;
    sheet_ = records_->sheet;
  }
  std::set<std::string> names;
  for (const std::string& name : header_) {
    if (!name.empty() && !names.insert(name).second)
      throw sluice::BadInput(header_place(), ": the column \"", name, "\" is there twice; rename one");
  }
}

size_t TableFile::expected_rows() const {
  if (records_) return records_->rows();
  size_t lines = 0;  // find() takes many bytes at a time, and std::count one
  for (size_t at = contents_.find('\n'); at != std::string::npos; at = contents_.find('\n', at + 1)) ++lines;
  return std::min(lines, contents_.size() / header_.size());
}

bool TableFile::has_stray_quotes() const {
  if (!csv_ || !has_quotes_ || header_.size() < 2 || contents_.find('"') == std::string::npos) return false;
  // A tab is seldom part of a text, but a few commas may line up by chance.
  const int64_t least_separators = std::max<int64_t>(std::ssize(header_) - 1, separator() == '\t' ? 1 : 6);
  const auto holds_rows = [&](std::string_view cell) {
    return cell.find_first_of("\r\n") != std::string_view::npos &&
           std::ranges::count(cell, separator()) >= least_separators;
  };
  const auto has_row = [](sluice::CsvReader reader, const auto& is_so, bool if_malformed) {
    try {
      for (Cells cells; reader.next(cells);) {
        if (is_so(cells)) return true;
      }
      return false;
    } catch (const sluice::BadInput&) {
      return if_malformed;
    }
  };
  const sluice::CsvReader plain(contents_, path_, known_column_, false);
  const auto is_short = [&](const Cells& cells) { return cells.size() < header_.size(); };
  const auto swallows = [&](const Cells& cells) { return std::ranges::any_of(cells, holds_rows); };
  return plain.header() == header_ && !has_row(plain, is_short, true) && has_row(*csv_, swallows, separator() == '\t');
}

void TableFile::take_quotes_as_text() {
  csv_.emplace(contents_, path_, known_column_, false);
  has_quotes_ = false;
}

bool TableFile::next_row(sluice::CsvReader& reader, Cells& cells) const {
  try {
    return reader.next(cells);
  } catch (const sluice::BadInput& error) {
    if (!has_quotes_ || contents_.find('"') == std::string::npos) throw;
    throw sluice::BadInput(error.what(), R"(; if quotes in this file are just text, set "quotes" to false)");
  }
}

void TableFile::refuse_row(const sluice::CsvReader& reader, const Cells& cells) const {
  if (cells.size() == header_.size()) throw sluice::BadInput(reader.place(), ": repeats the header; remove that line");
  throw sluice::BadInput(reader.place(), ": has ", cells.size(), " cells, but the header has ", header_.size(),
                         "; complete the row, or remove it if it is a note");
}

void TableFile::forget_rows() {
  std::string().swap(contents_);  // assigning would keep the memory
  records_.reset();
}

}  // namespace tables
