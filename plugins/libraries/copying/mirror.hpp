// One copy of every split, laid out as the original is.
#pragma once

#include <functional>

#include "files.hpp"
#include "folders/splits.hpp"
#include "images/extensions.hpp"

namespace copying {

/// With no "..", and no slash at its end.
inline fs::path plain(const fs::path& path) { return (path.lexically_normal() / "").parent_path(); }

inline bool lies_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

/// Files keep their places below the deepest folder that holds them all, so their paths to each other stay true.
class Mirror {
 public:
  /// `originals` are the absolute paths of all files and folders that will be copied, or of folders that hold them.
  Mirror(fs::path folder, const std::vector<fs::path>& originals)
      : folder_(std::move(folder)), root_(plain(originals.at(0))) {
    if (!fs::is_directory(root_)) root_ = root_.parent_path();
    for (const fs::path& original : originals) {
      while (!lies_within(plain(original), root_)) root_ = root_.parent_path();
    }
    // A lone "train" keeps its name.
    if (const sluice::SplitName name(root_.filename()); name.is_bare() && name.part() == "train")
      root_ = root_.parent_path();
  }

  /// The original that the copy's folder stands for.
  const fs::path& root() const { return root_; }
  /// Relative to the copy's folder, as Cleaning::name_path takes it.
  fs::path place_of(const fs::path& original) const {
    if (!lies_within(plain(original), root_)) throw sluice::Error(original, ": lies outside ", root_);
    return plain(original).lexically_relative(root_);
  }
  /// Where to write that file or folder. The folder above it is made.
  fs::path copy_of(const fs::path& original) const {
    fs::path copy = plain(folder_ / place_of(original));
    fs::create_directories(copy.parent_path());
    return copy;
  }

  /// `keep` will pass over this file.
  void leave_out(const fs::path& original) { left_out_.insert(plain(original)); }
  bool leaves_out(const fs::path& original) const { return left_out_.contains(plain(original)); }

  /// Copies a file, or all in a folder, as it is. What the copy already has stays, and what is missing stays so.
  void keep(const fs::path& original) const {
    if (std::error_code absent; leaves_out(original) || !fs::exists(original, absent)) return;
    if (!fs::is_directory(original)) return keep_as(original, copy_of(original));
    require_outside(original);
    fs::create_directories(copy_of(original));
    const auto is_file = [](const fs::directory_entry& entry) { return entry.is_regular_file(); };
    for (const fs::path& file : sluice::files_below(original, is_file)) keep(file);
  }

  /// A photo becomes a hard link where the file system allows one. Labels never do, since people edit those in place.
  static void keep_as(const fs::path& file, const fs::path& copy) {
    if (fs::exists(copy)) return;
    fs::create_directories(copy.parent_path());
    std::error_code failure;
    if (images::has_photo_extension(file)) fs::create_hard_link(fs::canonical(file, failure), copy, failure);
    if (!fs::exists(copy)) copy_sample(file, copy);
  }

  void keep_papers() const {
    for (const fs::path& file : sluice::entries_of(root_, sluice::is_paper)) keep(file);
  }

  /// For a folder that is searched to any depth, of which the copy would become a part.
  void require_outside(const fs::path& original) const {
    if (lies_within(fs::canonical(folder_), fs::weakly_canonical(original)))
      throw sluice::BadInput("the copy would lie within ", original,
                             ", which is never touched; name a folder outside it");
  }

 private:
  fs::path folder_;
  fs::path root_;
  std::set<fs::path> left_out_;
};

/// The edits of two datasets that have the very same samples, which `file` holds.
inline sluice::Cleaning joined(sluice::Cleaning all, const sluice::Cleaning& other, const fs::path& file) {
  const auto join = [&](auto& edits, const auto& more) {
    for (const auto& [key, edit] : more) {
      if (edits.emplace(key, edit).first->second != edit)
        throw sluice::BadInput(file, ": is read for both training and validation, whose edits of one sample differ; ",
                               "restore it in one of them with sluice curate");
    }
  };
  join(all.labels, other.labels);
  join(all.changed_instances, other.changed_instances);
  join(all.added_instances, other.added_instances);
  all.discarded.insert(other.discarded.begin(), other.discarded.end());
  all.discarded_instances.insert(other.discarded_instances.begin(), other.discarded_instances.end());
  const auto is_gone = [&](const auto& edit) { return all.discarded.contains(edit.first); };
  std::erase_if(all.labels, is_gone);
  std::erase_if(all.added_instances, is_gone);
  std::erase_if(all.discarded_instances, is_gone);
  std::erase_if(all.changed_instances,
                [&](const auto& edit) { return is_gone(edit.first) || all.discarded_instances.contains(edit.first); });
  return all;
}

/// All of write_splits for a dataset that is one file, which `file_of` gives and its option "path" names, and whose
/// write_copy writes that file under its own name.
template <class Plugin>
void write_split_files(std::span<const sluice::SplitCopy> splits, const auto& file_of) {
  std::vector<fs::path> files;
  for (const sluice::SplitCopy& split : splits) files.push_back(plain(std::invoke(file_of, split.as<Plugin>())));
  const std::set<fs::path> others = sluice::other_splits(files);
  files.insert(files.end(), others.begin(), others.end());
  const Mirror mirror(splits[0].cleaning.folder, files);
  const bool is_shared = splits.size() > 1 && files[0] == files[1];
  for (size_t i = 0; i < (is_shared ? 1 : splits.size()); ++i) {
    sluice::Cleaning cleaning =
        is_shared ? joined(splits[0].cleaning, splits[1].cleaning, files[0]) : splits[i].cleaning;
    cleaning.folder = mirror.copy_of(files[i]).parent_path();
    splits[i].as<Plugin>().write_copy(cleaning);
  }
  if (is_shared) splits[1].cleaning.name_path("path", mirror.place_of(files[1]));
  for (const fs::path& file : others) mirror.keep(file);
  mirror.keep_papers();
}

}  // namespace copying
