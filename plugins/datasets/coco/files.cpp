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
      folder_(context.has("images") ? fs::path(context.string("images")) : fs::path(path_).parent_path()),
      is_folder_named_(context.has("images")) {
  if (!fs::is_directory(folder_))
    throw BadInput(folder_, ": is not a folder; \"images\" must name the one with the image files");
}

std::string Files::read_annotations() const { return read_text_file(path_, max_file_bytes, encoding_); }

Files::Places Files::list(const std::vector<Image>& images) {
  if (!is_folder_named_) {
    const std::vector<fs::path> folders = folders_named_for(path_);
    const auto own = std::ranges::find_if(folders, [&](const fs::path& each) { return holds_images(each, images); });
    // A "file_name" with folders says where it is.
    const bool has_paths = !images.empty() && images[0].file.find('/') != std::string::npos;
    if (own != folders.end() && !(has_paths && holds_images(folder_, images))) folder_ = *own;
  }
  std::unordered_map<std::string_view, std::string_view> file_by_last_part;
  Places places;
  for (const Image& image : images) {
    if (image.is_repeat) continue;
    places.emplace(image.id, ids_.size());
    ids_.push_back(image.id);
    names_.push_back(image.file);
    const auto entry = file_by_last_part.emplace(last_part(image.file), image.file).first;
    if (entry->second != image.file) shared_last_parts_.emplace(entry->first);
  }
  if (places.size() < images.size())
    info(path_, ": ", images.size() - places.size(), " of its images repeat a file, which gets all their annotations");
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

std::vector<fs::path> folders_named_for(const fs::path& file) {
  const std::string stem = file.stem();
  std::vector<fs::path> folders;
  for (const fs::path& base : {file.parent_path(), file.parent_path().parent_path()}) {
    for (const fs::path& below : {base, base / "images"}) {
      for (const std::string& name : {stem, stem.substr(stem.rfind('_') + 1)})
        folders.insert(folders.end(), {below / name, below / name / "images"});
    }
  }
  return folders;
}

bool holds_images(const fs::path& folder, const std::vector<Image>& images) {
  return std::ranges::any_of(std::span(images).first(std::min<size_t>(images.size(), 20)), [&](const Image& image) {
    std::error_code unreadable;
    return exists(folder / image.file, unreadable) || exists(folder / last_part(image.file), unreadable);
  });
}

std::string first_few(std::span<const std::string> all) {
  constexpr size_t most = 20;
  return all.size() <= most ? text(all) : text(all.first(most), " and ", all.size() - most, " more");
}

}  // namespace coco
