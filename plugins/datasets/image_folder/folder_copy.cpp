#include "folder_copy.hpp"

#include "copying/mirror.hpp"

namespace image_folder {
namespace {

namespace fs = std::filesystem;

std::string folder_of(const std::string& name) {
  if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos)
    throw sluice::BadInput("the class \"", name,
                           "\" cannot be a folder's name; restore the samples that were given it");
  return name;
}

/// Classes often number their files alike, so "7.jpg" from cats may have to be "7 (from cats).jpg".
fs::path free_name(const fs::path& wanted, const std::string& old_class) {
  fs::path name = wanted;
  for (int tries = 1; fs::exists(name); ++tries) {
    const std::string number = tries > 1 ? sluice::text(' ', tries) : "";
    name.replace_filename(sluice::text(wanted.stem(), " (from ", old_class, number, ')', wanted.extension()));
  }
  return name;
}

void write_classes(const fs::path& root, const sluice::Dataset& dataset, const sluice::Cleaning& cleaning,
                   const fs::path& copy, void (*copy_photo)(const fs::path& from, const fs::path& to)) {
  for (int64_t index = 0; index < dataset.count; ++index) {
    if (!cleaning.discarded.contains(index) && !cleaning.labels.contains(index))
      copy_photo(root / dataset.ids[index], copy / dataset.ids[index]);
  }
  // Those that move come last, so that the others keep their names.
  for (const auto& [index, label] : cleaning.labels) {
    const std::string& id = dataset.ids[index];
    const fs::path wanted = copy / folder_of(label.classes.at(0)) / id.substr(id.find('/') + 1);
    const fs::path name = free_name(wanted, id.substr(0, id.find('/')));
    if (name != wanted) sluice::info(id, " becomes ", name.lexically_relative(copy), ", since its name is taken there");
    copy_photo(root / id, name);
  }
}

}  // namespace

void write_folder_copy(const fs::path& root, const sluice::Dataset& dataset, const sluice::Cleaning& cleaning) {
  write_classes(root, dataset, cleaning, cleaning.folder, copying::copy_sample);
  cleaning.name_path("path", "");
}

void write_whole_copy(const std::vector<fs::path>& roots, std::span<const sluice::SplitCopy> splits) {
  std::set<fs::path> unused = sluice::other_splits(roots);
  std::erase_if(unused, [](const fs::path& folder) { return images::photos_in(folder).empty(); });
  std::vector<fs::path> originals = roots;
  originals.insert(originals.end(), unused.begin(), unused.end());
  copying::Mirror mirror(splits[0].cleaning.folder, originals);
  const bool is_one_folder = copying::plain(roots.front()) == copying::plain(roots.back());
  for (size_t i = 0; i < splits.size(); ++i) {
    splits[i].cleaning.name_path("path", mirror.place_of(roots[i]));
    if (is_one_folder && i > 0) continue;
    const sluice::Cleaning cleaning =
        is_one_folder ? copying::joined(splits.front().cleaning, splits.back().cleaning, roots[i]) : splits[i].cleaning;
    write_classes(roots[i], *splits[i].dataset, cleaning, mirror.copy_of(roots[i]), copying::Mirror::keep_as);
    for (const std::string& id : splits[i].dataset->ids) mirror.leave_out(roots[i] / id);
    if (!cleaning.discarded.empty() || !cleaning.labels.empty()) {
      for (const fs::path& list : sluice::files_in(roots[i], {".csv", ".json", ".jsonl"})) {
        sluice::info(list, ": is not copied, since it would not have the edits");
        mirror.leave_out(list);
      }
    }
    mirror.keep(roots[i]);
  }
  for (const fs::path& folder : unused) mirror.keep(folder);
  mirror.keep_papers();
}

}  // namespace image_folder
