// An HDF5 file written again, without some samples.
#pragma once

#include <set>
#include <vector>

#include "handle.hpp"

namespace h5 {

/// Some rows of an array, for reading or writing them.
struct RowRange {
  RowRange(hid_t dataset, hsize_t first, hsize_t count);
  Handle in_file;
  Handle in_memory;
};

/// The arrays that have a row for each of a split's samples, and the rows that go.
struct Selection {
  std::vector<std::string> arrays;
  std::set<int64_t> discarded;
};

/// Copies every group, array, link and attribute. What the file takes from other files is copied in, so that the copy
/// stands alone. A selection's rows are left out of its arrays, and out of every array of equal length within the
/// innermost group that holds all of those, unless that array is another split's.
Handle copy_file(const std::string& path, const std::string& copy, const std::vector<Selection>& selections);

}  // namespace h5
