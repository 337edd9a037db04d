// A YOLO dataset's YAML file: its classes, and where each split's photos are.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace yolo {

namespace fs = std::filesystem;

class Description {
 public:
  explicit Description(const fs::path& file);

  /// The folders and lists that the split names. Refuses one that is not there.
  std::vector<fs::path> sources_of(const std::string& split) const;
  /// Sorted within each source.
  std::vector<fs::path> photos_of(const std::string& split) const;
  /// The YAML of a copy in which `split` is at `entries`, relative to that copy. The other splits stay where they are.
  std::string for_copy(const std::string& split, const std::vector<std::string>& entries) const;

  fs::path root;
  std::vector<std::string> names;
  bool has_keypoints = false;
  std::map<std::string, std::vector<std::string>> splits;

 private:
  void read_root(const std::string& stated);

  fs::path file_;
  std::string contents_;
};

/// The YAML file that `path` is, or the only one in it that has classes; or "".
fs::path description_at(const fs::path& path);

/// As Ultralytics has it: "labels" for the last folder named "images", or else beside the photo.
fs::path labels_file_of(const fs::path& photo);

}  // namespace yolo
