// A COCO file and its images, whether it is read for masks or for boxes.
#pragma once

#include <filesystem>
#include <set>
#include <unordered_map>

#include "annotations_copy.hpp"

namespace coco {

class Files {
 public:
  /// From the options "annotations", "encoding" and "images".
  explicit Files(const sluice::Context& context);

  /// Of the annotations.
  const std::string& path() const { return path_; }
  std::string read_annotations() const;

  /// Each image's place by its id, which it borrows from the image.
  using Places = std::unordered_map<std::string_view, size_t>;
  /// Passes over repeats.
  Places list(const std::vector<Image>& images);
  /// The images' files, as they are listed.
  const std::vector<std::string>& names() const { return names_; }
  std::string locate(size_t index) const { return folder_ / name_in_folder(index); }

  /// The file's own ids for a sample and an instance of `dataset`.
  Changes::Instance ids_of(const sluice::Dataset& dataset, std::pair<int64_t, int64_t> instance) const;
  /// Copies the annotations and the images, with `changes` and without what is discarded.
  void write_copy(const sluice::Dataset& dataset, const sluice::Cleaning& cleaning, Changes changes) const;

 private:
  std::string name_in_folder(size_t index) const;

  std::string path_;
  std::string encoding_;
  std::filesystem::path folder_;
  bool is_folder_named_;
  std::vector<std::string> ids_;
  std::vector<std::string> names_;
  std::set<std::string, std::less<>> shared_last_parts_;
};

/// The folders near a file that are named for it, as "val2017" and "images/val2017" are for "instances_val2017.json".
std::vector<std::filesystem::path> folders_named_for(const std::filesystem::path& file);
/// Whether the folder has one of the first images.
bool holds_images(const std::filesystem::path& folder, const std::vector<Image>& images);

/// The start of a list that may be very long, for a message.
std::string first_few(std::span<const std::string> all);

}  // namespace coco
