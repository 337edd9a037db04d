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

/// Copies every group, array, link and attribute. What the file takes from other files is copied in, so that the copy
/// stands alone. The `discarded` rows are left out of `arrays`, and out of every array of equal length within the
/// innermost group that holds all of those.
Handle copy_file(const std::string& path, const std::string& copy, const std::vector<std::string>& arrays,
                 const std::set<int64_t>& discarded);

}  // namespace h5
