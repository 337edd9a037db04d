// Which folder holds the photos of a table that does not say.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <span>

namespace image_list {

using Path = std::filesystem::path;

/// The table's own folder and those up to two levels below it, with any that is named for the table first.
std::vector<Path> places_near(const Path& table);
/// As "test" and "images/test_photos" are for "test.csv".
bool is_named_for(const Path& folder, const Path& table);
/// Whether most of some of the names, spread evenly, are those of photos in the folder.
bool holds(const Path& folder, std::span<const std::string> names);

/// The training set's photos, as its state has them. Runs up to 1.1 have no table and no names.
struct TrainingPhotos {
  std::string images;  ///< that option, or ""
  std::string table;
  /// The first of its files in numeric order, without extensions. Numbered photos of another set start alike.
  std::vector<std::string> names;

  static TrainingPhotos of(const std::string& images, const Path& table, std::span<const std::string> files);
  NLOHMANN_DEFINE_TYPE_INTRUSIVE_WITH_DEFAULT(TrainingPhotos, images, table, names)
};

/// For a table to validate or predict on. It is the table's own folder where none has the files. Refuses where they may
/// be other photos with the same names.
Path folder_for(const Path& table, std::span<const std::string> names, const TrainingPhotos& training);

}  // namespace image_list
