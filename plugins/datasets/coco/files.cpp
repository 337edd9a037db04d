#include "files.hpp"

#include "copying/files.hpp"

namespace coco {

using namespace sluice;
namespace fs = std::filesystem;

namespace {

std::string_view last_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

Files::Files(const Context& context)
    : path_(context.string("annotations")),
      encoding_(context.has("encoding") ? context.string("encoding") : ""),
      folder_(context.has("images") ? fs::path(context.string("images")) : fs::path(path_).parent_path()) {
  if (!fs::is_directory(folder_))
    throw BadInput(folder_, ": is not a folder; \"images\" must name the one with the image files");
}

std::string Files::read_annotations() const { return read_text_file(path_, max_file_bytes, encoding_); }

Files::Places Files::list(const std::vector<Image>& images) {
  std::unordered_map<std::string_view, std::string_view> file_by_last_part;
  std::vector<std::string> repeated;
  for (const Image& image : images) {
    ids_.push_back(image.id);
    names_.push_back(image.file);
    const auto [entry, is_new] = file_by_last_part.emplace(last_part(image.file), image.file);
    if (is_new) continue;
    if (entry->second == image.file) {
      repeated.push_back(image.file);
    } else {
      shared_last_parts_.emplace(entry->first);
    }
  }
  if (!repeated.empty()) {
    warn(path_, ": these files are listed as several images, each with only its own annotations: ", first_few(repeated),
         "; give each file one image id");
  }
  Places places;
  for (const Image& image : images) {
    if (!places.emplace(image.id, places.size()).second)
      throw BadInput("the image id ", image.id, " is used twice; give each its own");
  }
  return places;
}

/// Labelling tools often write a folder of their own into file_name. The last part alone will do, unless another image
/// could be meant by it.
std::string Files::name_in_folder(size_t index) const {
  const std::string& name = names_[index];
  const std::string_view last = last_part(name);
  std::error_code unreadable;
  if (last.size() == name.size() || shared_last_parts_.contains(last) || exists(folder_ / name, unreadable))
    return name;
  return exists(folder_ / last, unreadable) ? std::string(last) : name;
}

Changes::Instance Files::ids_of(const Dataset& dataset, std::pair<int64_t, int64_t> instance) const {
  const auto [index, id] = instance;
  return {ids_[index], dataset.instance_names.empty() ? text(id) : dataset.instance_names.at(id)};
}

void Files::write_copy(const Dataset& dataset, const Cleaning& cleaning, Changes changes) const {
  for (const auto& instance : cleaning.discarded_instances) changes.instances.insert(ids_of(dataset, instance));
  std::set<std::string> staying;
  for (int64_t index = 0; index < dataset.count; ++index) {
    if (cleaning.discarded.contains(index)) {
      changes.images.insert(ids_[index]);
    } else {
      staying.insert(name_in_folder(index));
    }
  }
  const fs::path name = fs::path(path_).filename();
  write_annotations_copy(path_, encoding_, cleaning.folder / name, changes);
  cleaning.name_path("annotations", name);
  copying::copy_listed_images(cleaning, path_, folder_, staying);
}

std::string first_few(std::span<const std::string> all) {
  constexpr size_t most = 20;
  return all.size() <= most ? text(all) : text(all.first(most), " and ", all.size() - most, " more");
}

}  // namespace coco
