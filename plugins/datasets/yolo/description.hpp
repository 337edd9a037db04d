// A YOLO dataset's YAML file, or the list of classes that stands in for it: its classes, and where its files are.
#pragma once

#include <map>

#include "class_list.hpp"

namespace yolo {

class Description {
 public:
  /// Folders, lists and photos, by the key that the file has for their split.
  using Entries = std::map<std::string, std::vector<std::string>>;

  /// `encoding` is as for read_text_file.
  explicit Description(const fs::path& file, std::string encoding = "");

  /// The keys that stand for `split`, which is "train", "val", "test" or a key. Empty if it has none.
  std::vector<std::string> keys_of(const std::string& split) const;
  /// The folders, lists and photos that the split names. Refuses one that is not there.
  std::vector<fs::path> sources_of(const std::string& split) const;
  /// A folder's are sorted, and a list has one for each line that is not blank.
  std::vector<fs::path> photos_in(const fs::path& source) const;
  /// Each once.
  std::vector<fs::path> photos_of(const std::string& split) const;
  /// One for each photo, which need not exist.
  std::vector<fs::path> label_files_of(const std::vector<fs::path>& photos) const;

  /// The YAML with these entries, without "path" and the keys that have none, and with every other line as it is.
  std::string for_copy(const Entries& entries) const;

  bool has_own_label_folder() const { return !labels_.empty(); }
  const fs::path& file() const { return file_; }
  const std::string& encoding() const { return encoding_; }

  fs::path root;
  bool is_root_relative = false;   ///< "path" leads there from the file's folder, or is not given
  std::vector<std::string> names;  ///< by the number that the rows have
  std::set<int64_t> gaps;          ///< those of the numbers that are no class
  bool has_keypoints = false;
  int64_t keypoint_numbers = 0;  ///< in each row
  Entries splits;

 private:
  void read_root(const std::string& stated);
  fs::path locate(const std::string& entry) const;
  std::vector<fs::path> listed_in(const fs::path& list) const;

  fs::path file_;
  std::string encoding_;
  std::string contents_;  ///< as YAML
  fs::path stated_root_;
  fs::path labels_;  ///< see ImpliedDescription
};

/// The YAML file or the list of classes that `path` is, or that the folder has for `split`; or "".
fs::path description_at(const fs::path& path, const std::string& split, const std::string& encoding);

}  // namespace yolo
