#include "files.hpp"

#include <list>

#include "boxes/uploads.hpp"

namespace coco {

using namespace sluice;
namespace fs = std::filesystem;

namespace {

/// Labelling tools often write a folder or an address of their own into file_name. These are what may be left of it in
/// the folder of images, the longest first.
std::vector<std::string> short_names(const std::string& name) {
  std::vector<std::string> names;
  const auto add = [&](std::string each) {
    if (each != name && !copying::leads_outside(each) && std::ranges::count(names, each) == 0)
      names.push_back(std::move(each));
  };
  std::string address = boxes::unescaped(name);
  if (const size_t query = address.find("?d="); query != std::string::npos) address.erase(0, query + 3);
  for (const std::string& path : {name, address}) {
    add(path);
    for (size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1))
      add(path.substr(slash + 1));
  }
  add(boxes::name_before_upload(name));
  return names;
}

bool is_there(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

/// As "val2017" and "images/val2017" are for "instances_val2017.json".
std::vector<fs::path> folders_named_for(const fs::path& file) {
  const std::string stem = file.stem();
  std::vector<fs::path> folders;
  for (const fs::path& base : {file.parent_path(), file.parent_path().parent_path()}) {
    for (const fs::path& below : {base, base / "images"}) {
      for (const std::string& name : {stem, stem.substr(stem.rfind('_') + 1), stem.substr(stem.find('_') + 1)})
        folders.insert(folders.end(), {below / name, below / name / "images"});
    }
  }
  return folders;
}

}  // namespace

Files::Files(const Context& context)
    : Files(context.string("annotations"), context.has("encoding") ? context.string("encoding") : "",
            context.has("images") ? context.string("images") : "") {}

Files::Files(std::string path, std::string encoding, const fs::path& folder)
    : path_(std::move(path)),
      encoding_(std::move(encoding)),
      folder_(folder.empty() ? fs::path(path_).parent_path() : folder),
      is_folder_named_(!folder.empty()) {
  if (!fs::is_directory(folder_))
    throw BadInput(folder_, ": is not a folder; \"images\" must name the one with the image files");
}

std::string Files::read_annotations() const { return read_text_file(path_, max_file_bytes, encoding_); }

Files::Places Files::list(const std::vector<Image>& images) {
  if (const fs::path found = is_folder_named_ ? "" : folder_of_images(path_, images); !found.empty()) folder_ = found;
  Places places;
  for (const Image& image : images) {
    if (image.is_repeat) continue;
    places.emplace(image.id, ids_.size());
    ids_.push_back(image.id);
    names_.push_back(image.file);
  }
  std::unordered_map<std::string, std::string_view> owners;
  for (const std::string& name : names_) {
    for (const std::string& each : short_names(name)) {
      if (owners.emplace(each, name).first->second != name) shared_short_names_.insert(each);
    }
  }
  for (const std::string& name : names_) {
    if (owners.contains(name)) shared_short_names_.insert(name);
  }
  if (places.size() < images.size())
    info(path_, ": ", images.size() - places.size(), " of its images repeat a file, which gets all their annotations");
  return places;
}

/// A shorter name will do, unless another image could be meant by it.
std::string Files::name_in_folder(size_t index) const {
  const std::string& name = names_[index];
  const std::vector<std::string> shorter = short_names(name);
  if (shorter.empty() || is_there(folder_ / name)) return name;
  const auto found = std::ranges::find_if(shorter, [&](const std::string& each) {
    return !shared_short_names_.contains(each) && is_there(folder_ / each);
  });
  return found != shorter.end() ? *found : name;
}

Changes::Instance Files::ids_of(const Dataset& dataset, std::pair<int64_t, int64_t> instance) const {
  const auto [index, id] = instance;
  return {ids_[index], dataset.instance_names.empty() ? text(id) : dataset.instance_names.at(id)};
}

Changes Files::with_discards(const Dataset& dataset, const Cleaning& cleaning, Changes changes) const {
  for (const auto& instance : cleaning.discarded_instances) changes.instances.insert(ids_of(dataset, instance));
  for (const int64_t index : cleaning.discarded) changes.images.insert(ids_[index]);
  return changes;
}

void Files::write_copy(const Cleaning& cleaning, const Changes& changes) const {
  std::set<std::string> staying;
  for (size_t index = 0; index < ids_.size(); ++index) {
    if (!changes.images.contains(ids_[index])) staying.insert(name_in_folder(index));
  }
  const fs::path name = fs::path(path_).filename();
  write_annotations_copy(path_, encoding_, cleaning.folder / name, changes);
  cleaning.name_path("annotations", name);
  copying::copy_listed_images(cleaning, path_, folder_, staying);
}

void Files::write_splits(std::vector<Split> splits) {
  std::vector<fs::path> originals;
  originals.reserve(splits.size());
  for (const Split& split : splits) originals.emplace_back(split.files->path_);
  std::list<Files> unused;
  for (const fs::path& file : other_splits(originals)) {
    Files& other = unused.emplace_back(file, splits[0].files->encoding_, "");
    Annotations all;
    if (guard([&] { all = parse_annotations(other.read_annotations(), Shapes::boxes); }) != SLUICE_OK)
      throw BadInput(file, ": its images cannot be copied, since it ", host->error(), "; mend it, or move it away");
    if (const fs::path found = folder_of_images(file, all.images, splits[0].files->folder_); !found.empty())
      other = Files(file, other.encoding_, found);
    other.list(all.images);
    splits.push_back({&other, nullptr, {}});
  }
  std::vector<fs::path> folders;
  for (const Split& split : splits) {
    const Files& files = *split.files;
    folders.push_back(files.folder_);
    originals.insert(originals.end(), {files.path_, files.folder_});
    for (const std::string& name : files.names_) {
      if (name.starts_with("..") && is_there(files.folder_ / name)) originals.push_back(files.folder_ / name);
    }
  }
  // A test set may be only photos.
  std::set<fs::path> loose = other_splits(folders);
  std::erase_if(loose, [](const fs::path& folder) { return images::photos_in(folder).empty(); });
  originals.insert(originals.end(), loose.begin(), loose.end());

  copying::Mirror mirror(splits[0].cleaning->folder, originals);
  for (const Split& split : splits) {
    if (split.cleaning == nullptr) mirror.keep(split.files->path_);
    split.files->write_into(mirror, split.changes);
    if (split.cleaning == nullptr) continue;
    split.cleaning->name_path("annotations", mirror.place_of(split.files->path_));
    split.cleaning->name_path("images", mirror.place_of(split.files->folder_));
  }
  // What a split has listed is in the copy by now, or is discarded. Other photos lie among those.
  std::set<fs::path> among;
  for (const Split& split : splits) {
    for (size_t index = 0; index < split.files->ids_.size(); ++index) {
      const fs::path photo = copying::plain(split.files->locate(index));
      mirror.leave_out(photo);
      if (copying::lies_within(photo, copying::plain(split.files->folder_))) among.insert(photo.parent_path());
    }
  }
  for (const fs::path& folder : among) {
    if (!is_there(folder)) continue;
    for (const fs::path& photo : sluice::entries_of(folder, images::is_photo_file)) mirror.keep(photo);
  }
  for (const fs::path& folder : loose) mirror.keep(folder);
  mirror.keep_papers();
}

/// An image that is named by an absolute path gets one within the folder, since the copy stands alone.
void Files::write_into(const copying::Mirror& mirror, Changes changes) const {
  fs::create_directories(mirror.copy_of(folder_));
  for (size_t index = 0; index < ids_.size(); ++index) {
    const fs::path name = name_in_folder(index);
    if (changes.images.contains(ids_[index]) || !is_there(folder_ / name)) continue;
    if (name.is_relative()) {
      mirror.keep(folder_ / name);
      continue;
    }
    fs::path place = copying::plain(name).lexically_relative(copying::plain(folder_));
    if (copying::leads_outside(place)) place = copying::plain(name).relative_path();
    copying::Mirror::keep_as(name, mirror.copy_of(folder_) / place);
    changes.file_names[ids_[index]] = place;
  }
  const fs::path copy = mirror.copy_of(path_);
  if (fs::exists(copy) && changes.file_names.empty()) return;
  fs::remove(copy);
  write_annotations_copy(path_, encoding_, copy, changes);
}

fs::path folder_of_images(const fs::path& file, const std::vector<Image>& images, const fs::path& next) {
  const std::array bases{file.parent_path(), file.parent_path().parent_path()};
  if (images.empty()) return "";
  for (const fs::path& base : bases) {  // a "file_name" with folders says where it is
    const fs::path name = images[0].file;
    if (name.is_relative() && name.has_parent_path() && is_there(base / name)) return base;
  }
  std::vector<fs::path> folders = folders_named_for(file);
  if (!next.empty()) folders.push_back(next);
  for (const fs::path& base : bases)
    folders.insert(folders.end(), {base, base / "images", base / "data", base / "JPEGImages"});
  for (const bool may_shorten : {false, true}) {
    for (const fs::path& folder : folders) {
      if (holds_images(folder, images, may_shorten)) return folder;
    }
  }
  if (images[0].file.starts_with('/') && is_there(images[0].file)) return bases[0];
  // Any other will do if it is the only one, and not another split's.
  folders.clear();
  const bool is_apart = lower_case(bases[0].filename().string()) == "annotations";
  for (const fs::path& above : {bases[is_apart ? 1 : 0], bases[is_apart ? 1 : 0] / "images"}) {
    if (is_there(above)) std::ranges::copy(subfolders_of(above), std::back_inserter(folders));
  }
  std::erase_if(folders, [&](const fs::path& folder) {
    const std::string part = SplitName(folder.filename()).part();
    return (!part.empty() && part != part_of_path(file)) || !holds_images(folder, images);
  });
  return folders.size() == 1 ? folders[0] : "";
}

bool holds_images(const fs::path& folder, const std::vector<Image>& images, bool may_shorten) {
  const auto is_in_folder = [&](const std::string& name) { return !name.starts_with('/') && is_there(folder / name); };
  if (!is_there(folder)) return false;
  constexpr size_t first = 20;
  constexpr size_t spread = 200;
  for (size_t i = 0; i < images.size(); i += i < first ? 1 : 1 + (images.size() / spread)) {
    if (is_in_folder(images[i].file) || (may_shorten && std::ranges::any_of(short_names(images[i].file), is_in_folder)))
      return true;
  }
  return false;
}

std::string first_few(std::span<const std::string> all) {
  constexpr size_t most = 20;
  return all.size() <= most ? text(all) : text(all.first(most), " and ", all.size() - most, " more");
}

}  // namespace coco
