// Where the XML files, the photos and the lists of a Pascal VOC folder are.
#pragma once

#include "folders/entries.hpp"
#include "images/extensions.hpp"

namespace voc {

namespace fs = std::filesystem;

struct Layout {
  /// Each is the root itself where that has no folder of a usual name.
  explicit Layout(fs::path folder) : root(std::move(folder)), annotations(root), photos(root) {
    if (images::is_photo_file(root)) return;
    if (!fs::is_directory(root))
      throw sluice::BadInput(root, ": is not a folder; name the one with Annotations and JPEGImages");
    for (const fs::path& below : sluice::subfolders_of(root)) {
      const std::string name = sluice::lower_case(below.filename().string());
      if (name == "annotations" ||
          ((name == "labels" || name == "xmls") && annotations == root && !sluice::files_in(below, {".xml"}).empty()))
        annotations = below;
      if (name == "jpegimages" || (name == "images" && photos == root)) photos = below;
    }
  }

  /// The root's subfolders hold other things, such as other splits; those of a folder for annotations do not.
  std::vector<fs::path> files() const {
    if (annotations == root) return sluice::files_in(root, {".xml"});
    return sluice::files_below(
        annotations, [](const fs::path& file) { return sluice::lower_case(file.extension().string()) == ".xml"; });
  }
  fs::path lists() const { return root / "ImageSets" / "Main"; }
  fs::path list(const std::string& split) const { return lists() / (split + ".txt"); }

  fs::path root;
  fs::path annotations;
  fs::path photos;
};

}  // namespace voc
