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

TableFile::TableFile(const Source& source) : path_(source.path) {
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
    if (source.has_quotes && separator() == '\t') check_quotes_among_tabs();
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

/// Many programs write tab-separated files without quoting, and then a text may begin with a quote.
void TableFile::check_quotes_among_tabs() const {
  constexpr const char* advice = R"(; if quotes in this file are just text, set "quotes" to false)";
  if (!csv_ || contents_.find('"') == std::string::npos) return;
  const auto holds_rows = [&](std::string_view cell) {
    return cell.find('\n') != std::string_view::npos && std::ranges::count(cell, '\t') + 1 >= std::ssize(header_);
  };
  sluice::CsvReader reader = *csv_;
  try {
    for (Cells cells; reader.next(cells);) {
      if (std::ranges::none_of(cells, holds_rows)) continue;
      sluice::warn(reader.place(), ": a quote opens a cell that runs over several rows", advice);
      return;
    }
  } catch (const sluice::BadInput& error) {
    throw sluice::BadInput(error.what(), advice);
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
