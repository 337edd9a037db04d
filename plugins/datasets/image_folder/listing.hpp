// Finding the images among people's files, and accounting for the rest.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace image_folder {

/// Whether most of the folders are named for splits, and not all for one. Alone, "train" is a class among vehicles.
bool are_splits(const std::vector<std::filesystem::path>& folders);

/// All paths are relative to the root, and in the order of their names' bytes.
class Listing {
 public:
  struct Folder {
    std::string name;
    size_t end;  ///< its images are those before this place in `images`, and after the folder before it
  };
  std::vector<Folder> folders;      ///< those directly in the root that hold images
  std::vector<std::string> images;  ///< within those, at any depth
  std::vector<std::string> loose;   ///< images directly in the root

  /// Logs what is passed over, other than the litter of operating systems.
  explicit Listing(std::filesystem::path root);

 private:
  struct Entry {
    std::string path;
    bool is_folder;
    bool is_special;  ///< a pipe, socket or device
  };
  /// Counts files by their extension.
  class Tally {
   public:
    void add(const std::string& path, const std::string& kind);
    bool empty() const { return counts_.empty(); }
    /// As in "3 .dcm, 1 .psd (such as a/1.dcm)".
    std::string string() const;

   private:
    std::map<std::string, size_t> counts_;
    std::string example_;
  };

  std::vector<Entry> entries_of(const std::string& folder);
  void add_class(const std::string& folder);
  void add_images(const std::string& folder, std::set<std::filesystem::path> above, std::vector<std::string>& found);
  bool is_sample(const Entry& file);
  bool is_sample_by_contents(const std::string& path);
  void report() const;

  std::filesystem::path root_;
  std::vector<std::string> artwork_;  ///< in the folder that is being listed
  Tally hidden_;
  Tally others_;
};

}  // namespace image_folder
