#include "whole_copy.hpp"

#include "copying/edited_text.hpp"
#include "copying/mirror.hpp"

namespace voc {

using namespace sluice;

namespace {

using Names = std::set<std::string, std::less<>>;

/// "val" for "val.txt", and for the list of one class, "train_val.txt".
std::string part_of_list(const fs::path& list) {
  const std::string stem = list.stem();
  return SplitName(stem.substr(stem.rfind('_') + 1)).part();
}

/// The splits that read one folder, and what becomes of its photos and lists.
class Folder {
 public:
  explicit Folder(const EditedSplit& first) : layout_(first.layout), encoding_(first.encoding) {
    for (const fs::path& file : layout_.files()) known_.insert(name_of(file, layout_.annotations));
    if (const fs::path sets = layout_.lists().parent_path(); fs::is_directory(sets))
      lists_ = files_below(sets, [](const fs::path& file) { return file.extension() == ".txt"; });
  }

  void add(const EditedSplit& split) {
    splits_.push_back(&split);
    for (const EditedSplit::Sample& sample : split.samples) known_.insert(name(sample));
  }

  void write(copying::Mirror& mirror) const {
    const Names gone = names_that_go();
    std::set<fs::path> written;
    for (const EditedSplit* split : splits_) {
      for (const EditedSplit::Sample& sample : split->samples) {
        if (gone.contains(name(sample))) {
          for (const fs::path& file : {sample.photo, sample.file}) mirror.leave_out(file);
          for (const char* masks : {"SegmentationClass", "SegmentationObject"})
            mirror.leave_out(layout_.root / masks / (name(sample) + ".png"));
        } else if (sample.write) {
          write_annotation(sample, mirror.copy_of(sample.file), !written.insert(sample.file).second);
        }
      }
    }
    for (const fs::path& list : lists_) write_list(list, gone, mirror);
  }

 private:
  std::string name(const EditedSplit::Sample& sample) const { return name_of(sample.file, layout_.annotations); }

  static bool is_list_of(const EditedSplit& split, const fs::path& list) {
    return list == split.list || (!part_of_list(list).empty() && part_of_list(list) == part_of_list(split.list));
  }

  /// Calls `take` with each line, its end included, and the name that it stands for.
  void read_lines(std::string_view contents, const auto& take) const {
    while (!contents.empty()) {
      const std::string_view line = contents.substr(0, std::min(contents.find('\n'), contents.size() - 1) + 1);
      contents.remove_prefix(line.size());
      const std::string written(trimmed(line.substr(0, line.find_first_of("\r\n"))));
      const std::string unmarked(without_mark(written));
      for (const std::string& each : {written, unmarked, fs::path(written).replace_extension().string(),
                                      fs::path(written).stem().string(), written.substr(0, written.find(' '))}) {
        if (!known_.contains(each)) continue;
        take(line, each);
        break;
      }
    }
  }

  /// A photo that is taken off one split's list stays for the other splits that list it.
  Names names_that_go() const {
    Names gone;
    Names needed;
    for (const EditedSplit* split : splits_) {
      for (const EditedSplit::Sample& sample : split->samples) {
        if (!sample.is_discarded) needed.insert(name(sample));
        if (sample.is_discarded) gone.insert(name(sample));
      }
    }
    for (const fs::path& list : lists_) {
      const auto is_read = [&](const EditedSplit* split) { return split->list.empty() || is_list_of(*split, list); };
      const bool is_all_read =
          part_of_list(list) != "test" &&
          std::ranges::any_of(splits_, [](const EditedSplit* split) { return split->list.stem() == "trainval"; });
      if (part_of_list(list).empty() || list.parent_path() != layout_.lists() || !SplitName(list.stem()).is_bare() ||
          is_all_read || std::ranges::any_of(splits_, is_read))
        continue;
      read_lines(read_text_file(list, SIZE_MAX, encoding_),
                 [&](std::string_view /*line*/, const std::string& each) { needed.insert(each); });
    }
    for (const EditedSplit* split : splits_) {  // without a list, a photo leaves its split only by going
      for (const EditedSplit::Sample& sample : split->samples) {
        if (sample.is_discarded && split->list.empty()) needed.erase(name(sample));
      }
    }
    std::erase_if(gone, [&](const std::string& each) { return needed.contains(each); });
    return gone;
  }

  static void write_annotation(const EditedSplit::Sample& sample, const fs::path& copy, bool is_written) {
    const std::string before = is_written ? read_file(copy) : "";
    sample.write(copy);
    if (is_written && read_file(copy) != before) {
      throw BadInput(sample.file, ": is read for both training and validation, whose edits of it differ; restore its ",
                     "photo in one of them with sluice curate");
    }
  }

  void write_list(const fs::path& list, Names gone, const copying::Mirror& mirror) const {
    for (const EditedSplit* split : splits_) {
      if (!is_list_of(*split, list)) continue;
      for (const EditedSplit::Sample& sample : split->samples) {
        if (sample.is_discarded) gone.insert(name(sample));
      }
    }
    if (gone.empty()) return;
    copying::EditedText edited(list, encoding_);
    read_lines(edited.contents(), [&](std::string_view line, const std::string& each) {
      if (gone.contains(each)) edited.replace(line, "");
    });
    edited.write(mirror.copy_of(list));
  }

  const Layout& layout_;
  std::string encoding_;
  Names known_;
  std::vector<fs::path> lists_;
  std::vector<const EditedSplit*> splits_;
};

/// A root may also be the folder of a project, with other things in it.
void keep_dataset(const Layout& layout, const copying::Mirror& mirror) {
  for (const fs::path& entry : entries_of(layout.root, [](const auto& /*any*/) { return true; })) {
    const std::string name = entry.filename();
    const bool is_flat = layout.annotations == layout.root || layout.photos == layout.root;
    if (fs::is_directory(entry)
            ? entry == layout.annotations || entry == layout.photos || name == "ImageSets" ||
                  name.starts_with("Segmentation")
            : name.starts_with("label") || name == "classes.txt" || is_paper(entry) ||
                  (is_flat && (images::has_photo_extension(entry) || lower_case(entry.extension().string()) == ".xml")))
      mirror.keep(entry);
  }
}

}  // namespace

void write_whole_copy(const std::vector<EditedSplit>& splits) {
  std::map<fs::path, Folder> folders;
  std::vector<fs::path> roots;
  for (const EditedSplit& split : splits) {
    folders.try_emplace(copying::plain(split.layout.root), split).first->second.add(split);
    roots.push_back(split.layout.root);
  }
  std::set<fs::path> unused = other_splits(roots);
  std::erase_if(unused, [](const fs::path& folder) { return images::photos_in(folder).empty(); });
  roots.insert(roots.end(), unused.begin(), unused.end());
  for (const EditedSplit& split : splits) roots.push_back(split.path);

  copying::Mirror mirror(splits[0].cleaning->folder, roots);
  for (const auto& [root, folder] : folders) folder.write(mirror);
  for (const EditedSplit& split : splits) {
    keep_dataset(split.layout, mirror);
    for (const EditedSplit::Sample& sample : split.samples) mirror.keep(sample.photo);
    split.cleaning->name_path("path", mirror.place_of(split.path));
  }
  for (const fs::path& folder : unused) mirror.keep(folder);
  mirror.keep_papers();
}

}  // namespace voc
