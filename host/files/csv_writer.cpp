#include "files/csv_writer.hpp"

#include <unistd.h>

#include <sluice/text_file.hpp>
#include <utility>

#include "terminal/messages.hpp"

namespace sluice {

std::string defused(std::string_view cell) {
  const size_t first = cell.find_first_not_of("' ");
  if (first == std::string_view::npos || std::string_view("=+-@\t\r").find(cell[first]) == std::string_view::npos) {
    return std::string(cell);
  }
  const bool negative_number =
      cell[0] == '-' && cell.size() > 1 && cell.find_first_not_of("0123456789.", 1) == std::string_view::npos;
  return text(negative_number ? "" : "'", cell);
}

std::string undefused(const std::string& cell) {
  return cell.starts_with('\'') && defused(cell.substr(1)) == cell ? cell.substr(1) : cell;
}

CsvWriter::CsvWriter(std::FILE* stream)
    : stream_(stream), is_for_terminal_(stream != nullptr && isatty(fileno(stream)) == 1) {}

void CsvWriter::separate() {
  if (std::exchange(in_row_, true)) buffer_ += ',';
}

CsvWriter& CsvWriter::cell(std::string_view value) {
  separate();
  // Semicolons and tabs are quoted too, for spreadsheets that split on them.
  const auto needs_quotes = [](char c) {
    return c == ',' || c == ';' || c == '\t' || c == '"' || c == '\r' || c == '\n';
  };
  const bool quoted = std::ranges::any_of(value, needs_quotes) || trimmed(value) != value;
  std::string safe = defuses_ ? defused(value) : std::string(value);
  if (is_for_terminal_) safe = printable(safe);
  if (!quoted) {
    buffer_ += safe;
    return *this;
  }
  buffer_ += '"';
  for (const char c : safe) buffer_.append(c == '"' ? 2 : 1, c);
  buffer_ += '"';
  return *this;
}

void CsvWriter::end_row() {
  constexpr size_t flush_bytes = 1 << 16;
  buffer_ += '\n';
  in_row_ = false;
  if (stream_ != nullptr && buffer_.size() > flush_bytes) flush();
}

void CsvWriter::flush() {
  if (std::fwrite(buffer_.data(), 1, buffer_.size(), stream_) != buffer_.size() || std::fflush(stream_) != 0) {
    throw Error("the output cannot be written (", last_system_error(), ")");
  }
  buffer_.clear();
}

}  // namespace sluice
