#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "annotations.hpp"

namespace coco {

struct Changes {
  /// An image's id and an annotation's.
  using Instance = std::pair<std::string, std::string>;
  struct Box {
    std::string image_key;  ///< as JSON, like the next
    std::optional<std::string> category_key;
    std::optional<sluice::Rect> place;
  };

  Shapes shapes = Shapes::masks;
  std::set<std::string> images;  ///< these go, with their annotations
  std::set<Instance> instances;  ///< and these
  std::map<Instance, Box> changed;
  std::vector<Box> added;
  std::map<std::string, std::string> file_names;  ///< new ones, by the image's id
};

/// Writes a file that parse_annotations has accepted again, with the changes and every other byte as it was.
void write_annotations_copy(const std::string& path, const std::string& encoding, const std::filesystem::path& copy,
                            const Changes& changes);

/// The text of each entry of the list `key` that is not null.
std::vector<std::string_view> entries_of(std::string_view contents, const char* key);

}  // namespace coco
