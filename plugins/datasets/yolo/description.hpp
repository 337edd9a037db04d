// A YOLO dataset's YAML file, or the classes.txt that stands in for it: its classes, and where each split's photos are.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace yolo {

namespace fs = std::filesystem;

class Description {
 public:
  /// `encoding` is as for read_text_file.
  explicit Description(const fs::path& file, std::string encoding = "");

  /// The folders and lists that the split names. Refuses one that is not there.
  std::vector<fs::path> sources_of(const std::string& split) const;
  /// Sorted within each source.
  std::vector<fs::path> photos_of(const std::string& split) const;
  /// The YAML of a copy in which `split` is at `entries`, relative to that copy. The other splits stay where they are.
  std::string for_copy(const std::string& split, const std::vector<std::string>& entries) const;

  fs::path root;
  std::vector<std::string> names;
  bool has_keypoints = false;
  int64_t keypoint_numbers = 0;  ///< in each row
  std::map<std::string, std::vector<std::string>> splits;

 private:
  void read_root(const std::string& stated);
  std::vector<fs::path> listed_in(const fs::path& list) const;

  fs::path file_;
  std::string encoding_;
  std::string contents_;  ///< as YAML
};

/// The YAML file that `path` is, or the only one in it that has classes, or else its classes.txt; or "".
fs::path description_at(const fs::path& path);

bool is_class_list(const fs::path& description);

/// As Ultralytics has it: "labels" for the last folder named "images", or else beside the photo. Some
/// tools keep the photo's extension before ".txt".
fs::path labels_file_of(const fs::path& photo);

}  // namespace yolo
