// Where the XML files, the photos and the lists of a Pascal VOC folder are.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace voc {

namespace fs = std::filesystem;

struct Layout {
  /// Each is the root itself where that has no folder for it.
  explicit Layout(fs::path folder);
  /// The folder's own if it has XML files. Else that of its subfolder for `split`, as in Roboflow's exports.
  static Layout of(const fs::path& folder, const std::string& split);

  /// The root's subfolders hold other things, such as other splits; those of a folder for annotations do not.
  std::vector<fs::path> files() const;
  fs::path lists() const { return root / "ImageSets" / "Main"; }
  /// CVAT's "Validation.txt" will do for "val". It need not exist.
  fs::path list(const std::string& split) const;
  /// The split's folder among the annotations, as in "annotations/train"; or "".
  fs::path subfolder(const std::string& split) const;

  fs::path root;
  fs::path annotations;
  fs::path photos;
  bool is_one_split = false;  ///< the root was chosen for the split
};

/// As a list has it: the path within the folder, without its extension.
std::string name_of(const fs::path& file, const fs::path& folder);
/// Those lists that are for one class add a number to each name.
std::string_view without_mark(std::string_view line);

}  // namespace voc
