#include "annotations_copy.hpp"

#include "boxes/photo_set.hpp"
#include "copying/json_text.hpp"

namespace coco {
namespace {

std::string_view root_of(std::string_view contents) {
  return copying::value_at(contents, copying::next_token(contents, 0));
}

/// Returns how many items stay. `entries` are those of the list `key` that are not null.
template <class Entry, class Goes>
size_t remove_entries(copying::EditedText& text, std::string_view root, const char* key,
                      const std::vector<Entry>& entries, const Goes& goes) {
  if (entries.empty()) return 0;
  const std::string_view list = copying::member_of(root, key);
  const std::vector<std::string_view> items = copying::parts_of(list);
  if (!list.starts_with('[') || items.size() - std::ranges::count(items, "null") != entries.size())
    throw sluice::BadInput('"', key, "\" must be one list, in square brackets, to be copied; correct it");
  std::set<int64_t> gone;
  auto entry = entries.begin();
  for (int64_t place = 0; place < std::ssize(items); ++place) {
    if (items[place] != "null" && goes(*entry++)) gone.insert(place);
  }
  copying::remove_items(text, items, gone);
  return items.size() - gone.size();
}

std::string spelt_bbox(const sluice::Rect& place) {
  using boxes::spelt;
  return sluice::text('[', spelt(place.left, 3), ", ", spelt(place.top, 3), ", ", spelt(place.width(), 3), ", ",
                      spelt(place.height(), 3), ']');
}

/// Returns whether it has a segmentation that the box has moved away from.
bool change_box(copying::EditedText& text, std::string_view entry, const Changes::Box& box) {
  if (box.category_key) text.replace(copying::member_of(entry, "category_id"), *box.category_key);
  if (!box.place) return false;
  if (const std::string_view bbox = copying::member_of(entry, "bbox"); !bbox.empty()) {
    text.replace(bbox, spelt_bbox(*box.place));
  } else {
    text.replace(entry.substr(0, 1), "{\"bbox\": " + spelt_bbox(*box.place) + ", ");
  }
  if (const std::string_view attributes = copying::member_of(entry, "attributes"); attributes.starts_with('{')) {
    if (const std::string_view rotation = copying::member_of(attributes, "rotation"); !rotation.empty())
      text.replace(rotation, "0.0");
  }
  const bool is_segmented =
      copying::member_of(entry, "segmentation").find_first_of("0123456789") != std::string_view::npos;
  if (const std::string_view area = copying::member_of(entry, "area"); !area.empty() && !is_segmented)
    text.replace(area, boxes::spelt(box.place->area(), 3));
  return is_segmented;
}

/// Their ids go on from the highest that is a number.
void add_boxes(copying::EditedText& text, std::string_view root, const Annotations& all, bool has_others,
               const Changes& changes) {
  if (changes.added.empty()) return;
  int64_t id = 0;
  for (const Annotation& annotation : all.annotations) {
    int64_t own = 0;
    std::from_chars(annotation.id.data(), annotation.id.data() + annotation.id.size(), own);
    id = std::max(id, std::min(own, INT64_MAX / 2));
  }
  std::string entries;
  for (const Changes::Box& box : changes.added) {
    const sluice::Rect place = box.place.value_or(sluice::Rect());
    entries += sluice::text(std::exchange(has_others, true) ? ",\n" : "", R"({"id": )", ++id, R"(, "image_id": )",
                            box.image_key, R"(, "category_id": )", box.category_key.value_or(""), R"(, "bbox": )",
                            spelt_bbox(place), R"(, "area": )", boxes::spelt(place.area(), 3),
                            R"(, "iscrowd": 0, "segmentation": []})");
  }
  const std::string_view list = copying::member_of(root, "annotations");
  if (!list.starts_with('[')) throw sluice::BadInput(R"(has no list to add boxes to; give it "annotations": [])");
  text.replace(list.substr(list.size() - 1), entries + ']');
}

void rename_files(copying::EditedText& text, const Annotations& all, const Changes& changes) {
  const std::vector<std::string_view> entries = entries_of(text.contents(), "images");
  for (size_t i = 0; i < entries.size(); ++i) {
    if (const auto name = changes.file_names.find(all.images.at(i).id); name != changes.file_names.end())
      text.replace(copying::member_of(entries[i], "file_name"), nlohmann::json(name->second).dump());
  }
}

}  // namespace

std::vector<std::string_view> entries_of(std::string_view contents, const char* key) {
  const std::string_view list = copying::member_of(root_of(contents), key);
  std::vector<std::string_view> items =
      list.starts_with('[') ? copying::parts_of(list) : std::vector<std::string_view>();
  std::erase(items, "null");
  return items;
}

void write_annotations_copy(const std::string& path, const std::string& encoding, const std::filesystem::path& copy,
                            const Changes& changes) {
  copying::EditedText text(path, encoding);
  sluice::within(path, [&] {
    const Annotations all = parse_annotations(std::string(text.contents()), changes.shapes);
    const std::string_view root = root_of(text.contents());
    remove_entries(text, root, "images", all.images,
                   [&](const Image& image) { return changes.images.contains(image.id); });
    if (!changes.file_names.empty()) rename_files(text, all, changes);
    const auto goes = [&](const Annotation& annotation) {
      return changes.images.contains(annotation.image) || changes.instances.contains({annotation.image, annotation.id});
    };
    const size_t staying = remove_entries(text, root, "annotations", all.annotations, goes);
    add_boxes(text, root, all, staying > 0, changes);
    if (changes.changed.empty()) return;
    const std::vector<std::string_view> entries = entries_of(text.contents(), "annotations");
    int64_t outdated = 0;
    for (size_t i = 0; i < entries.size(); ++i) {
      const auto box = changes.changed.find({all.annotations[i].image, all.annotations[i].id});
      if (box != changes.changed.end() && !goes(all.annotations[i]) && change_box(text, entries[i], box->second))
        ++outdated;
    }
    if (outdated > 0)
      sluice::warn(path, ": ", outdated, " of the boxes that have moved have a segmentation, which stays as it was");
  });
  text.write(copy);
}

}  // namespace coco
