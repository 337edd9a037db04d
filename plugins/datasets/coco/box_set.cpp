#include "box_set.hpp"

#include "annotations_copy.hpp"
#include "classes.hpp"
#include "copying/files.hpp"

namespace coco {

using namespace sluice;

BoxSet::BoxSet(const Context& context)
    : PhotoSet(context, Unit::pixels),
      path_(context.string("annotations")),
      encoding_(context.has("encoding") ? context.string("encoding") : ""),
      files_(context) {
  if (std::filesystem::is_directory(path_)) {
    adopt_without_labels(path_);
    return;
  }
  const std::string contents = read_text_file(path_, max_file_bytes, encoding_);
  adopt(within(path_, [&] { return list_photos(contents); }), path_);
}

/// The background, which masks need, is a class here only if a box has it.
std::map<std::string, int64_t> BoxSet::list_classes(const Annotations& all) {
  Classes found = classes_of(all, path_, SLUICE_DATA_RULES);
  const bool has_background = std::ranges::any_of(all.annotations, [&](const Annotation& annotation) {
    const auto known = found.by_category_id.find(annotation.category);
    return known != found.by_category_id.end() && known->second == 0;
  });
  classes.assign(found.names.begin() + (has_background ? 0 : 1), found.names.end());
  class_keys.resize(classes.size());
  for (const Category& category : all.categories) {
    const auto known = found.by_category_id.find(category.id);
    if (known == found.by_category_id.end()) continue;
    known->second -= has_background ? 0 : 1;
    if (known->second >= 0 && class_keys[known->second].empty()) class_keys[known->second] = category.key;
  }
  return found.by_category_id;
}

std::vector<boxes::Photo> BoxSet::list_photos(const std::string& contents) {
  const Annotations all = parse_annotations(contents, Shapes::boxes);
  const std::map<std::string, int64_t> by_category = list_classes(all);
  warn_of_repeated_files(path_, files_.list(all.images));
  std::vector<boxes::Photo> photos;
  std::unordered_map<std::string_view, size_t> places;
  std::set<std::string_view> named;
  for (const Image& image : all.images) {
    if (!places.emplace(image.id, photos.size()).second)
      throw BadInput("the image id ", image.id, " is used twice; give each its own");
    photos.push_back({.id = named.insert(image.file).second ? image.file : text(image.file, '#', image.id),
                      .file = files_.locate(photos.size()),
                      .labels_file = path_,
                      .stated_size = image.size});
    image_ids_.push_back(image.id);
    sample_keys.push_back(image.key);
  }
  const std::vector<std::string_view> entries = entries_of(contents, "annotations");
  if (entries.size() != all.annotations.size())
    throw BadInput("\"annotations\" must be one list, in square brackets; correct it");
  int64_t line = 1;
  const char* counted_to = contents.data();
  for (size_t i = 0; i < entries.size(); ++i) {
    const Annotation& annotation = all.annotations[i];
    line += std::count(counted_to, &entries[i].front(), '\n');
    counted_to = &entries[i].front();
    const auto refuse = [&](const char* what, const std::string& id) {
      throw BadInput("line ", line, ", annotation ", annotation.id, ": there is no ", what, " with the id ", id,
                     "; correct or remove it");
    };
    if (!places.contains(annotation.image)) refuse("image", annotation.image);
    if (!by_category.contains(annotation.category)) refuse("category", annotation.category);
    photos[places[annotation.image]].boxes.push_back(
        {annotation.id, annotation.box, by_category.at(annotation.category), line, annotation.is_crowd});
  }
  return photos;
}

void BoxSet::write_copy(const Cleaning& cleaning) const {
  Changes changes{.shapes = Shapes::boxes};
  const auto in_file = [&](int64_t index, const Cleaning::Box& box) {
    return Changes::Box{sample_keys[index], box.label ? std::optional(class_keys[number_of(*box.label)]) : std::nullopt,
                        box.place ? std::optional(Rect::at(box.place->data())) : std::nullopt};
  };
  const auto named = [&](const std::pair<int64_t, int64_t>& key) {
    return Changes::Instance(image_ids_[key.first],
                             instance_names.empty() ? text(key.second) : instance_names.at(key.second));
  };
  for (const auto& key : cleaning.discarded_instances) changes.instances.insert(named(key));
  for (const auto& [key, box] : cleaning.changed_boxes) changes.changed[named(key)] = in_file(key.first, box);
  for (const auto& [index, added] : cleaning.added_boxes) {
    for (const Cleaning::Box& box : added) changes.added.push_back(in_file(index, box));
  }
  std::set<std::string> staying;
  for (int64_t index = 0; index < count; ++index) {
    if (cleaning.discarded.contains(index)) {
      changes.images.insert(image_ids_[index]);
    } else {
      staying.insert(files_.name_in_folder(index));
    }
  }
  const std::filesystem::path name = std::filesystem::path(path_).filename();
  write_annotations_copy(path_, encoding_, cleaning.folder / name, changes);
  cleaning.name_path("annotations", name);
  copying::copy_listed_images(cleaning, path_, files_.folder, staying);
}

}  // namespace coco
