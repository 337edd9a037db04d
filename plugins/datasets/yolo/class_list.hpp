// Datasets that have a list of their classes and no YAML file, as Label Studio, LabelImg and Darknet's exports do.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace yolo {

namespace fs = std::filesystem;

/// "classes.txt", Roboflow's "_darknet.labels", or one such as CVAT's "obj.names".
bool is_class_list(const fs::path& file);
/// The one that lies directly in `folder`, or "".
fs::path class_list_in(const fs::path& folder);

/// What a YAML file would say, going by the list and the folders around it.
struct ImpliedDescription {
  ImpliedDescription(const fs::path& class_list, const std::string& encoding);

  std::string yaml;
  /// The numbers that no class has. The YAML has a name for each all the same, since it can have no gaps.
  std::set<int64_t> gaps;
  /// Where the label files are, if Ultralytics' rule does not lead there; or "".
  fs::path labels;
};

}  // namespace yolo
