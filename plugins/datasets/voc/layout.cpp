#include "layout.hpp"

#include "folders/splits.hpp"
#include "images/extensions.hpp"

namespace voc {

using namespace sluice;

namespace {

std::vector<fs::path> xml_files_in(const fs::path& folder) { return files_in(folder, {".xml"}); }

/// The only one of `folders` that has a photo named as one of the XML files; or "".
fs::path folder_with_photos_of(const std::vector<fs::path>& files, std::vector<fs::path> folders) {
  std::set<fs::path> stems;
  for (const fs::path& file : files) stems.insert(file.stem());
  const auto is_annotated = [&](const fs::path& file) {
    return images::has_photo_extension(file) && stems.contains(file.stem());
  };
  std::erase_if(folders, [&](const fs::path& folder) {
    return folder.filename().string().starts_with("Segmentation") || entries_of(folder, is_annotated).empty();
  });
  return folders.size() == 1 ? folders[0] : "";
}

}  // namespace

Layout::Layout(fs::path folder) : root(std::move(folder)), annotations(root), photos(root) {
  if (images::is_photo_file(root)) return;
  if (!fs::is_directory(root)) throw BadInput(root, ": is not a folder; name the one with Annotations and JPEGImages");
  std::vector<fs::path> folders = subfolders_of(root);
  for (const fs::path& below : folders) {
    const std::string name = lower_case(below.filename().string());
    if (name == "annotations" ||
        ((name == "labels" || name == "xmls") && annotations == root && !xml_files_in(below).empty()))
      annotations = below;
    if (name == "jpegimages" || (name == "images" && photos == root)) photos = below;
  }
  // LabelImg opens any folder, and saves into any other.
  std::erase_if(folders, [](const fs::path& below) { return !SplitName(below.filename()).word.empty(); });
  if (files().empty()) {
    std::vector<fs::path> holders = folders;
    std::erase_if(holders, [](const fs::path& below) { return xml_files_in(below).empty(); });
    folders.push_back(root);
    const fs::path found = holders.size() == 1 ? folder_with_photos_of(xml_files_in(holders[0]), folders) : "";
    if (found.empty() || found == holders[0]) return;
    annotations = holders[0];
    photos = found;
  } else if (photos == root && entries_of(root, images::has_photo_extension).empty()) {
    if (const fs::path found = folder_with_photos_of(files(), folders); !found.empty()) photos = found;
  }
}

Layout Layout::of(const fs::path& folder, const std::string& split) {
  Layout own(folder);
  if (images::is_photo_file(folder) || !own.files().empty()) return own;
  const fs::path inner = unwrapped(folder);
  const std::string wanted = SplitName(split.empty() ? "train" : split).part();
  const fs::path part = wanted.empty() ? "" : only_named(subfolders_of(inner), wanted);
  for (const fs::path& root : {inner, part.empty() ? inner : part}) {
    Layout found(root);
    found.is_one_split =
        !wanted.empty() && SplitName(root.filename()).part() == wanted && !fs::exists(found.list(split));
    if (!found.files().empty()) return found;
  }
  return own;
}

std::vector<fs::path> Layout::files() const {
  if (annotations == root) return xml_files_in(root);
  return files_below(annotations, [](const fs::path& file) { return lower_case(file.extension().string()) == ".xml"; });
}

fs::path Layout::list(const std::string& split) const {
  fs::path exact = lists() / (split + ".txt");
  const SplitName wanted(split);
  if (fs::exists(exact) || !fs::is_directory(lists()) || !wanted.is_bare() || wanted.part().empty()) return exact;
  std::vector<fs::path> named = files_in(lists(), {".txt"});
  std::erase_if(named, [](const fs::path& file) { return !SplitName(file.stem()).is_bare(); });
  const fs::path found = only_named(named, wanted.part());
  return found.empty() ? exact : found;
}

fs::path Layout::subfolder(const std::string& split) const {
  const std::string part = SplitName(split).part();
  return annotations == root || part.empty() ? "" : only_named(subfolders_of(annotations), part);
}

std::string name_of(const fs::path& file, const fs::path& folder) {
  return file.lexically_relative(folder).replace_extension();
}

std::string_view without_mark(std::string_view line) {
  for (const std::string_view mark : {" -1", " 1", " 0"}) {
    if (line.ends_with(mark)) return trimmed(line.substr(0, line.size() - mark.size()));
  }
  return line;
}

}  // namespace voc
