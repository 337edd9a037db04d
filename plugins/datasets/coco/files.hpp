// A COCO file and its images, whether it is read for masks or for boxes.
#pragma once

#include <filesystem>
#include <set>
#include <unordered_map>

#include "annotations_copy.hpp"
#include "copying/mirror.hpp"

namespace coco {

class Files {
 public:
  /// From the options "annotations", "encoding" and "images".
  explicit Files(const sluice::Context& context);
  /// Without a `folder` of images, `list` looks for one.
  Files(std::string path, std::string encoding, const std::filesystem::path& folder);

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
  /// `changes`, and what is discarded.
  Changes with_discards(const sluice::Dataset& dataset, const sluice::Cleaning& cleaning, Changes changes) const;
  /// Copies the annotations and the images.
  void write_copy(const sluice::Cleaning& cleaning, const Changes& changes) const;

  struct Split {
    const Files* files;
    const sluice::Cleaning* cleaning;  ///< null if the run did not use it
    Changes changes;
  };
  /// See sluice_dataset.write_splits. Two that have the same file must have the same changes.
  static void write_splits(std::vector<Split> splits);

 private:
  std::string name_in_folder(size_t index) const;
  void write_into(const copying::Mirror& mirror, Changes changes) const;

  std::string path_;
  std::string encoding_;
  std::filesystem::path folder_;
  bool is_folder_named_;
  std::vector<std::string> ids_;
  std::vector<std::string> names_;
  std::set<std::string> shared_short_names_;
};

/// The first of the usual places that holds the file's images, or "". Those named for the file come first, since
/// another split's photos may have the same names. `next` is tried after those.
std::filesystem::path folder_of_images(const std::filesystem::path& file, const std::vector<Image>& images,
                                       const std::filesystem::path& next = "");
/// Whether the folder has one of the first images, or of a few hundred that are spread over the rest.
bool holds_images(const std::filesystem::path& folder, const std::vector<Image>& images, bool may_shorten = true);

/// The start of a list that may be very long, for a message.
std::string first_few(std::span<const std::string> all);

}  // namespace coco
