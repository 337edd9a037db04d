// The files that a table's "path" stands for: one file, a pattern of shards, or a split of a dataset's folder.
#pragma once

#include <map>

#include "source.hpp"

namespace tables {

/// By column, the names of the classes 0, 1, 2 ...
using DeclaredClasses = std::map<std::string, std::vector<std::string>>;

struct Location {
  std::vector<std::string> files;  ///< of one format
  /// The rest is for a dataset's folder, and else empty.
  std::string split;
  std::string subset;
  DeclaredClasses classes;
};

Location locate(const Source& source);

}  // namespace tables
