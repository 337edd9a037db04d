// Rows of cells in memory, whatever format they came from.
#pragma once

#include <cstdint>
#include <cstring>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace tables {

using Cells = std::vector<std::string_view>;

struct Records {
  std::vector<std::string> header;
  /// The columns in which some cell is a list, written as a JSON array.
  std::set<std::string> lists;
  /// For each row, where it is in its file, and what that number counts.
  std::vector<int64_t> lines;
  const char* line_word = "entry";
  std::string sheet;  ///< of a workbook

  int64_t rows() const { return std::ssize(lines); }

  /// A row may be shorter than the header, which may grow later.
  template <class Cell>
  void add(const std::vector<Cell>& cells, int64_t line) {
    for (const std::string_view cell : cells) {
      const auto size = static_cast<uint32_t>(cell.size());
      bytes_.append(reinterpret_cast<const char*>(&size), sizeof size).append(cell.substr(0, size));
    }
    starts_.push_back(bytes_.size());
    lines.push_back(line);
  }

  /// Gives `cells` one for each column.
  void read(int64_t row, Cells& cells) const {
    cells.clear();
    for (size_t at = starts_[row]; at < starts_[row + 1];) {
      uint32_t size = 0;
      std::memcpy(&size, &bytes_[at], sizeof size);
      cells.emplace_back(&bytes_[at + sizeof size], size);
      at += sizeof size + size;
    }
    cells.resize(header.size());
  }

 private:
  std::string bytes_;  ///< each cell's size, and then its text
  std::vector<size_t> starts_{0};
};

}  // namespace tables
