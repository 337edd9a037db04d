// A COCO file as photos with boxes.
#pragma once

#include "boxes/photo_set.hpp"
#include "files.hpp"

namespace coco {

class BoxSet : public boxes::PhotoSet {
 public:
  explicit BoxSet(const sluice::Context& context);
  const Files& files() const { return files_; }
  Changes changes_for(const sluice::Cleaning& cleaning) const;

 private:
  /// Returns each category's class.
  std::map<std::string, int64_t> list_classes(const Annotations& all);
  std::vector<boxes::Photo> list_photos(const std::string& contents);

  Files files_;
};

}  // namespace coco
