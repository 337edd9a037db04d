#include "annotations_copy.hpp"

#include "annotations.hpp"
#include "copying/json_text.hpp"

namespace coco {
namespace {

/// `entries` are those of the list `key` that are not null.
template <class Entry, class Goes>
void remove_entries(copying::EditedText& text, std::string_view root, const char* key,
                    const std::vector<Entry>& entries, const Goes& goes) {
  if (entries.empty()) return;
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
}

}  // namespace

void write_annotations_copy(const std::string& path, const std::string& encoding, const std::filesystem::path& copy,
                            const std::set<std::string>& images,
                            const std::set<std::pair<std::string, std::string>>& instances) {
  copying::EditedText text(path, encoding);
  sluice::within(path, [&] {
    const Annotations all = parse_annotations(std::string(text.contents()));
    const std::string_view root = copying::value_at(text.contents(), copying::next_token(text.contents(), 0));
    remove_entries(text, root, "images", all.images, [&](const Image& image) { return images.contains(image.id); });
    remove_entries(text, root, "annotations", all.annotations, [&](const Annotation& annotation) {
      return images.contains(annotation.image) || instances.contains({annotation.image, annotation.id});
    });
  });
  text.write(copy);
}

}  // namespace coco
