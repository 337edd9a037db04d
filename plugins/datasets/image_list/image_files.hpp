// From the names in a table to files in a folder.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace image_list {

class Finder {
 public:
  explicit Finder(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// The files that `name` may mean, relative to the folder: the one of that very name, or else each image that has it
  /// before its extension. Backslashes and accents may be written in either way.
  std::vector<std::string> candidates(std::string name);

 private:
  using Index = std::multimap<std::string, std::string>;
  const Index& index_of(const std::filesystem::path& subfolder);

  std::filesystem::path folder_;
  std::map<std::filesystem::path, Index> indices_;
};

}  // namespace image_list
