#include "box_set.hpp"

#include "classes.hpp"
#include "images/extensions.hpp"

namespace coco {

using namespace sluice;

BoxSet::BoxSet(const Context& context) : PhotoSet(context, Unit::pixels), files_(context) {
  if (std::filesystem::is_directory(files_.path()) || images::is_photo_file(files_.path())) {
    adopt_without_labels(files_.path());
    return;
  }
  const std::string contents = files_.read_annotations();
  adopt(within(files_.path(), [&] { return list_photos(contents); }), files_.path());
}

/// The background, which masks need, is a class here only if a box has it.
std::map<std::string, int64_t> BoxSet::list_classes(const Annotations& all) {
  Classes found = classes_of(all, files_.path());
  objection_ = found.objection;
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
  const Files::Places places = files_.list(all.images);
  std::vector<boxes::Photo> photos;
  std::set<std::string_view> named;
  for (const Image& image : all.images) {
    if (image.is_repeat) continue;
    photos.push_back({.id = named.insert(image.file).second ? image.file : text(image.file, '#', image.id),
                      .file = files_.locate(photos.size()),
                      .labels_file = files_.path(),
                      .stated_size = image.size});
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
    photos[places.at(annotation.image)].boxes.push_back(
        {annotation.id, annotation.box, by_category.at(annotation.category), line, annotation.is_crowd});
  }
  return photos;
}

Changes BoxSet::changes_for(const Cleaning& cleaning) const {
  Changes changes{.shapes = Shapes::boxes};
  const auto in_file = [&](int64_t index, const Cleaning::Instance& box) {
    return Changes::Box{sample_keys[index], box.label ? std::optional(class_keys[number_of(*box.label)]) : std::nullopt,
                        box.place ? std::optional(Rect::at(box.place->data())) : std::nullopt};
  };
  for (const auto& [key, box] : cleaning.changed_instances)
    changes.changed[files_.ids_of(*this, key)] = in_file(key.first, box);
  for (const auto& [index, added] : cleaning.added_instances) {
    for (const Cleaning::Instance& box : added) changes.added.push_back(in_file(index, box));
  }
  return files_.with_discards(*this, cleaning, std::move(changes));
}

}  // namespace coco
