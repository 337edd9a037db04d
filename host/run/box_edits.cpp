#include "run/box_edits.hpp"

#include <sluice/text_file.hpp>

namespace sluice {
namespace {

/// Takes four numbers off the end of `value`.
Rect take_box(std::string_view& value, const char* form) {
  const std::string whole(value);
  constexpr std::string_view separators = " \t,;[]";
  const auto trim_end = [&] { value = value.substr(0, value.find_last_not_of(separators) + 1); };
  std::array<double, 4> numbers{};
  for (double& number : numbers | std::views::reverse) {
    trim_end();
    const size_t start = value.find_last_of(separators) + 1;
    number = parse_number(value.substr(start)).value_or(NAN);
    if (!std::isfinite(number))
      throw BadInput("the value \"", whole, "\" must be ", form, ", in the photo's pixels and with decimal points");
    value = value.substr(0, start);
  }
  trim_end();
  const Rect place = Rect::sized(numbers[0], numbers[1], numbers[2], numbers[3]);
  if (place.within({0, 0, HUGE_VAL, HUGE_VAL}).area() == 0 || (place.right <= 1 && place.bottom <= 1))
    throw BadInput("the box in \"", whole, "\" covers no pixel of its photo; give ", form, ", in pixels");
  return place;
}

Rect parse_box(std::string_view value) {
  const std::string whole(value);
  const Rect place = take_box(value, "x y width height");
  if (!value.empty()) throw BadInput("the value \"", whole, "\" must be only x y width height, with decimal points");
  return place;
}

/// The same box again changes nothing, so that a file of edits can be given twice.
void add_box(Curation& curation, int64_t sample, const BoxEdit& box) {
  int64_t added = 0;
  for (const auto& [key, known] : curation.boxes_of(sample)) {
    if (!is_added_box(key.second)) continue;
    if (known.place) added = key.second - added_box_id(0);
    if (known.label == box.label && known.place == box.place) {
      curation.discarded_instances.erase(key);
      return;
    }
  }
  curation.boxes[{sample, added_box_id(added + 1)}] = box;
  curation.kept[{sample, added_box_id(added + 1)}] = box.since;
}

}  // namespace

bool is_box_edit(const Edit& edit) {
  return edit.action == "move" || edit.action == "add" || edit.action == "dismiss" ||
         (edit.action == "relabel" && !edit.instance.empty());
}

std::optional<int64_t> find_added_box(const Curation& curation, const SplitCatalog& split, int64_t sample,
                                      const std::string& name) {
  for (const auto& [key, box] : curation.boxes_of(sample)) {
    if (is_added_box(key.second) && box.place && split.instance_name(key.second) == name) return key.second;
  }
  return std::nullopt;
}

std::string edit_box(const Edit& edit, int64_t sample, std::optional<int64_t> instance, const Labelling& labelling,
                     Curation& curation, int64_t step) {
  const bool needs_instance = edit.action == "relabel" || edit.action == "move";
  if (needs_instance != instance.has_value()) {
    throw BadInput(edit.action, needs_instance ? " needs a box; name it in the column instance"
                                               : " is for a box that has no label; leave the instance empty");
  }
  if (edit.action == "dismiss") {
    curation.dismissed.emplace(sample, parse_box(edit.value));
    return edit.value;
  }
  if (!instance) {
    std::string_view name = edit.value;
    const Rect place = take_box(name, "a class and then x y width height");
    const int64_t label = labelling.parse_class(std::string(name));
    add_box(curation, sample, {label, place, step});
    return text(labelling.classes[label], std::string_view(edit.value).substr(name.size()));
  }
  BoxEdit& box = curation.boxes[{sample, *instance}];
  BoxEdit changed = box;
  if (edit.action == "move") changed.place = parse_box(edit.value);
  if (edit.action == "relabel") changed.label = labelling.parse_class(edit.value);
  if (changed.place != box.place || changed.label != box.label) {
    box = {changed.label, changed.place, step};
    curation.kept.erase({sample, *instance});
  }
  curation.discarded_instances.erase({sample, *instance});
  return edit.action == "move" ? edit.value : labelling.class_name(box.label.value_or(-1));
}

}  // namespace sluice
