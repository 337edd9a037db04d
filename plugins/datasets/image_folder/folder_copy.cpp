#include "folder_copy.hpp"

#include "copying/files.hpp"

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

}  // namespace

void write_folder_copy(const fs::path& root, const sluice::Dataset& dataset, const sluice::Cleaning& cleaning) {
  const fs::path copy = cleaning.folder;
  for (int64_t index = 0; index < dataset.count; ++index) {
    if (!cleaning.discarded.contains(index) && !cleaning.labels.contains(index))
      copying::copy_sample(root / dataset.ids[index], copy / dataset.ids[index]);
  }
  // Those that move come last, so that the others keep their names.
  for (const auto& [index, label] : cleaning.labels) {
    const std::string& id = dataset.ids[index];
    const fs::path wanted = copy / folder_of(label.classes.at(0)) / id.substr(id.find('/') + 1);
    const fs::path name = free_name(wanted, id.substr(0, id.find('/')));
    if (name != wanted) sluice::info(id, " becomes ", name.lexically_relative(copy), ", since its name is taken there");
    copying::copy_sample(root / id, name);
  }
  cleaning.name_path("path", "");
}

}  // namespace image_folder
