// Tables in an ordinary HDF5 file: a group per table, a dataset per column. Segments and signals.h5 are both this.
#pragma once

#include <memory>

#include "files/durable.hpp"
#include "tables/table.hpp"

namespace sluice {

/// A file that is cut short, or whose checksums do not match.
class DamagedFile : public Error {
 public:
  DamagedFile(fs::path damaged, const std::string& reason)
      : Error(damaged, ": is damaged (", reason, ')'), path(std::move(damaged)) {}
  fs::path path;
};

class TableFileWriter {
 public:
  /// `attempt` is the latest attempt whose rows the file holds.
  TableFileWriter(const fs::path& path, int64_t attempt);
  ~TableFileWriter();
  /// Starts a table, which append() must then fill exactly.
  void begin_table(const std::string& name, const TableLayout& layout);
  void append(const Table& rows);
  /// Commits the file and returns its size.
  int64_t seal();

 private:
  struct Open;
  template <class Work>
  void writing(const Work& work);
  void end_table();

  PendingFile pending_;
  std::unique_ptr<Open> open_;
  TableLayout layout_;
  int64_t written_ = 0;
};

class TableFile {
 public:
  /// With `keep_open`, the file stays readable if a live run replaces it. Otherwise it takes no memory between reads.
  TableFile(fs::path path, bool keep_open);
  const fs::path& path() const { return path_; }
  int64_t attempt() const { return attempt_; }
  const std::map<std::string, TableLayout>& tables() const { return tables_; }
  /// How many rows a stored chunk of the table's narrow columns has. HDF5 decodes a chunk whole for each read.
  int64_t chunk_rows(const std::string& table) const { return chunk_rows_.at(table); }
  /// Appends rows to `into`, with missing values for the columns that this file lacks.
  void read(const std::string& table, int64_t first, int64_t count, Table& into) const;

 private:
  struct Open;

  fs::path path_;
  std::shared_ptr<Open> kept_;
  int64_t attempt_ = 0;
  std::map<std::string, TableLayout> tables_;
  RowCounts chunk_rows_;
};

}  // namespace sluice
