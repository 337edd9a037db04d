// The files that hold an array's values. The HDF5 library reads zeros in silence wherever one is missing or too short.
#pragma once

#include <sys/stat.h>

#include <cstdio>
#include <memory>
#include <vector>

#include "handle.hpp"

namespace h5 {

struct Rows {
  int64_t first = 0;
  int64_t last = INT64_MAX;
};

class Storage {
 public:
  /// Refuses an array that lies partly in a file that is gone or cut.
  Storage(hid_t dataset, std::string place);

  /// Stops the run, whatever `data.unreadable` says, if a file that these rows come from has been written to.
  void require_unchanged(int64_t first, int64_t rows) const;
  const std::string& file_of(int64_t row) const;
  /// Those that lack a chunk, or that no source of a virtual array covers.
  const std::vector<Rows>& unwritten_rows() const { return unwritten_; }

 private:
  struct File {
    std::string path;
    Rows rows;
    struct stat seen{};
  };

  void watch(const std::string& path, Rows rows);
  void inspect(hid_t dataset, Rows rows, int depth);
  void inspect_raw_files(hid_t dataset, hid_t creation, Rows rows);
  void inspect_sources(hid_t dataset, hid_t creation, Rows rows, int depth);

  std::string place_;
  std::vector<Rows> unwritten_;
  std::vector<File> files_;  ///< the array's own comes first
  /// Its own file stays open, so moving or replacing that one changes nothing.
  std::shared_ptr<std::FILE> own_file_;
};

}  // namespace h5
