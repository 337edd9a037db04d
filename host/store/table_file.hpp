// Tables in an ordinary HDF5 file: a group per table, a dataset per column. Segments and signals.h5 are both this.
#pragma once

#include <optional>

#include "files/durable.hpp"
#include "store/table.hpp"

namespace sluice {

/// An HDF5 identifier that closes itself.
class Hdf5Id {
 public:
  Hdf5Id() = default;
  explicit Hdf5Id(int64_t id);
  Hdf5Id(const Hdf5Id&) = delete;
  Hdf5Id(Hdf5Id&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Hdf5Id& operator=(const Hdf5Id&) = delete;
  Hdf5Id& operator=(Hdf5Id&& other) noexcept;
  ~Hdf5Id();
  int64_t operator*() const { return id_; }
  explicit operator bool() const { return id_ >= 0; }
  /// Closes now, and reports a failure.
  void close();

 private:
  int64_t id_ = -1;
};

struct TableLayout {
  int64_t rows = 0;
  std::vector<ColumnType> columns;
};

class TableFileWriter {
 public:
  /// `attempt` is the latest attempt whose rows the file holds.
  TableFileWriter(const fs::path& path, int64_t attempt);
  /// Starts a table, which append() must then fill exactly.
  void begin_table(const std::string& name, const TableLayout& layout);
  void append(const Table& rows);
  /// Commits the file and returns its size.
  int64_t seal();

 private:
  template <class Work>
  void writing(const Work& work);
  void close_table();

  PendingFile pending_;
  Hdf5Id file_;
  TableLayout layout_;
  std::vector<Hdf5Id> datasets_;
  int64_t written_ = 0;
};

class TableFile {
 public:
  /// With `keep_open`, the file stays readable if a live run replaces it. Otherwise it takes no memory between reads.
  TableFile(fs::path path, bool keep_open);
  int64_t attempt() const { return attempt_; }
  const std::map<std::string, TableLayout>& tables() const { return tables_; }
  /// Appends rows to `into`, with missing values for the columns that this file lacks.
  void read(const std::string& table, int64_t first, int64_t count, Table& into) const;

 private:
  fs::path path_;
  Hdf5Id kept_;
  int64_t attempt_ = 0;
  std::map<std::string, TableLayout> tables_;
};

}  // namespace sluice
