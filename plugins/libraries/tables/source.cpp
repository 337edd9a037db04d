#include "source.hpp"

#include "json_lines.hpp"
#include "prepared_file.hpp"

namespace tables {
namespace {

constexpr size_t max_file_bytes = size_t{8} << 30U;

/// Python turns the file into JSON Lines, once.
Records read_parquet(const std::string& path) {
  const std::string key = "1 " + sluice::python::fingerprint(path);
  const std::string lines = prepared_file("parquet", key, [&](const std::filesystem::path& output) {
    sluice::python::run("parquet", {{"path", path}, {"output", output}, {"max_bytes", max_file_bytes}});
  });
  Records records = parse_json_lines(lines, path);
  records.line_word = "row";
  return records;
}

}  // namespace

Format format_of(const std::string& path) {
  const std::string extension = sluice::lower_case(std::filesystem::path(path).extension().string());
  if (extension == ".parquet" || extension == ".pq") return Format::parquet;
  return extension == ".jsonl" || extension == ".ndjson" || extension == ".json" ? Format::json : Format::csv;
}

TableFile::TableFile(const Source& source)
    : path_(source.path), known_column_(source.known_column), has_quotes_(source.has_quotes) {
  if (source.records) {
    records_ = source.records;
  } else if (format_of(path_) == Format::parquet) {
    records_ = std::make_shared<Records>(read_parquet(path_));
  } else if (format_of(path_) == Format::json) {
    const std::string lines = sluice::read_text_file(path_, max_file_bytes, source.encoding);
    records_ = std::make_shared<Records>(parse_json_lines(lines, path_));
  } else {
    contents_ = sluice::read_text_file(path_, max_file_bytes, source.encoding);
    header_ = csv_.emplace(contents_, path_, source.known_column, source.has_quotes).header();
  }
  if (records_) {
    header_ = records_->header;
    lists_ = records_->lists;
    line_word_ = records_->line_word;
  }
  std::set<std::string> names;
  for (const std::string& name : header_) {
    if (!name.empty() && !names.insert(name).second)
      throw sluice::BadInput(header_place(), ": the column \"", name, "\" is there twice; rename one");
  }
}

int TableFile::find(std::string_view name) const {
  auto found = std::ranges::find(header_, name);
  if (found == header_.end()) found = std::ranges::find(header_, sluice::lower_case(name), sluice::lower_case);
  return found == header_.end() ? -1 : static_cast<int>(found - header_.begin());
}

size_t TableFile::expected_rows() const {
  if (records_) return records_->rows();
  size_t lines = 0;  // find() takes many bytes at a time, and std::count one
  for (size_t at = contents_.find('\n'); at != std::string::npos; at = contents_.find('\n', at + 1)) ++lines;
  return std::min(lines, contents_.size() / header_.size());
}

bool TableFile::take_stray_quotes_as_text() {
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
  if (plain.header() != header_ || has_row(plain, is_short, true) || !has_row(*csv_, swallows, separator() == '\t'))
    return false;
  csv_ = plain;
  has_quotes_ = false;
  return true;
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

std::shared_ptr<const Records> TableFile::records() const {
  if (records_) return records_;
  auto records = std::make_shared<Records>();
  records->header = header_;
  scan(INT64_MAX, [&](const Cells& cells, int64_t line) { records->add(cells, line); });
  return records;
}

void TableFile::forget_rows() {
  std::string().swap(contents_);  // assigning would keep the memory
  records_.reset();
}

}  // namespace tables
