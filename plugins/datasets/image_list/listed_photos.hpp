// Photos that a table lists by the names of their files.
#pragma once

#include "photo_folder.hpp"
#include "tables/sheet.hpp"

namespace image_list {

/// The deepest one that holds all the table's files.
Path folder_of(const tables::Sheet& sheet);

/// Each row's cell in `column`. Where the table's files lie in several folders, and the names are taken to be
/// `beside_table`, each gets its file's folder before it.
std::vector<std::string> listed_names(tables::Sheet& sheet, const std::string& column, bool beside_table);

class ListedPhotos {
 public:
  ListedPhotos() = default;
  /// Warns of missing files, and refuses if all are.
  ListedPhotos(const tables::Sheet& sheet, const std::string& column, Path folder,
               const std::vector<std::string>& names, bool is_predicting);

  const Path& folder() const { return folder_; }
  /// Each row's, relative to the folder.
  const std::vector<std::string>& files() const { return files_; }
  Path path(int64_t row) const { return folder_ / files_[row]; }
  bool is_missing(int64_t row) const { return std::ranges::binary_search(missing_, row); }

 private:
  void report_missing(const tables::Sheet& sheet, const std::string& column, bool is_predicting) const;

  Path folder_;
  std::vector<std::string> files_;
  std::vector<int64_t> missing_;
};

/// Those that a table of an unused split lists, as far as they can be found.
std::vector<Path> photos_of_unused(const Path& table, const tables::Sheet& like, const std::string& column,
                                   const TrainingPhotos& training);

}  // namespace image_list
