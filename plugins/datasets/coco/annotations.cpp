#include "annotations.hpp"

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "boxes/photo_set.hpp"
#include "masks.hpp"

namespace coco {
namespace {

using Json = nlohmann::json;
using sluice::BadInput;
using sluice::text;

constexpr int max_depth = 32;

/// Null if it is missing.
const Json& member(const Json& entry, const char* key) {
  static const Json missing;
  const auto found = entry.find(key);
  return found == entry.end() ? missing : *found;
}

[[noreturn]] void refuse_value(const char* key, std::string_view expected, const Json& found) {
  if (found.is_null()) throw BadInput("it needs \"", key, "\", ", expected);
  constexpr size_t longest = 60;
  std::string shown = found.dump(-1, ' ', true);
  if (shown.size() > longest) shown.replace(longest, std::string::npos, "...");
  throw BadInput('"', key, "\" must be ", expected, ", not ", shown);
}

/// Some tools put numbers in quotes.
std::optional<double> number_in(const Json& value) {
  if (value.is_number()) return value.get<double>();
  if (!value.is_string()) return std::nullopt;
  const auto& digits = value.get_ref<const std::string&>();
  if (digits.find_first_of("[{") != std::string::npos) return std::nullopt;
  const Json unquoted = Json::parse(digits, nullptr, false);
  return unquoted.is_number() ? std::optional(unquoted.get<double>()) : std::nullopt;
}

std::vector<double> numbers_in(const Json& list, const char* key, std::string_view expected) {
  if (!list.is_array()) refuse_value(key, expected, list);
  std::vector<double> numbers;
  numbers.reserve(list.size());
  for (const Json& item : list) {
    const std::optional<double> number = number_in(item);
    if (!number) refuse_value(key, expected, list);
    numbers.push_back(*number);
  }
  return numbers;
}

/// 7, 7.0 and "7" are one id.
std::string id_of(const Json& entry, const char* key) {
  const Json& id = member(entry, key);
  if (id.is_number_float() && id == std::floor(id.get<double>()) && std::abs(id.get<double>()) < 0x1p53)
    return text(id.get<int64_t>());
  if (!id.is_string() && !id.is_number()) refuse_value(key, "a number or a string", id);
  return id.is_string() ? id.get<std::string>() : id.dump();
}

int64_t whole_number(const Json& value, const char* key, std::string_view expected) {
  const double number = number_in(value).value_or(-1);
  if (number < 0 || number > images::max_pixels || number != std::floor(number))
    refuse_value(key, text(expected, " from 0 to ", images::max_pixels), value);
  return static_cast<int64_t>(number);
}

Image read_image(const Json& entry) {
  const Json& file = member(entry, "file_name");
  if (!file.is_string()) refuse_value("file_name", "a string", file);
  Image image{id_of(entry, "id"), file.get<std::string>(), {}, entry["id"].dump()};
  std::ranges::replace(image.file, '\\', '/');
  const auto side = [&](const char* key) {
    const double pixels = number_in(member(entry, key)).value_or(0);
    return std::llround(std::clamp(pixels, 0.0, static_cast<double>(images::max_pixels)));
  };
  if (side("height") > 0 && side("width") > 0) image.size = {side("height"), side("width")};
  return image;
}

Category read_category(const Json& entry) {
  const Json& parent = member(entry, "supercategory");
  return {id_of(entry, "id"), id_of(entry, entry.contains("name") ? "name" : "id"),
          parent.is_string() ? parent.get<std::string>() : "", entry["id"].dump()};
}

void read_runs(const Json& shape, Annotation& annotation) {
  const Json& size = member(shape, "size");
  if (!size.is_array() || size.size() != 2) refuse_value("size", "the [height, width] of its RLE", size);
  annotation.runs_size = {whole_number(size[0], "size", "whole numbers"),
                          whole_number(size[1], "size", "whole numbers")};
  const Json& counts = member(shape, "counts");
  if (counts.is_string()) {
    annotation.runs = unpack_runs(counts.get_ref<const std::string&>());
  } else if (counts.is_array()) {
    for (const Json& run : counts) annotation.runs.push_back(whole_number(run, "counts", "whole numbers"));
  } else {
    refuse_value("counts", "a string or a list of the runs in its RLE", counts);
  }
}

void read_polygon(const Json& polygon, Annotation& annotation) {
  if (polygon.is_null()) return;
  std::vector<double> corners = numbers_in(polygon, "segmentation", "lists of numbers, [x, y, x, y ...]");
  if (corners.size() % 2 != 0) throw BadInput("a polygon has an odd number of coordinates");
  if (corners.size() >= 6) annotation.polygons.push_back(std::move(corners));
}

void read_segmentation(const Json& shape, Annotation& annotation) {
  if (shape.empty() || shape == Json("") || shape == Json(false)) return;
  if (shape.is_object()) {
    read_runs(shape, annotation);
  } else if (!shape.is_array()) {
    refuse_value("segmentation", "a list of polygons, or an RLE", shape);
  } else if (shape[0].is_array()) {
    for (const Json& polygon : shape) read_polygon(polygon, annotation);
  } else {
    read_polygon(shape, annotation);
  }
}

sluice::Rect read_box(const Json& box) {
  if (box.empty()) return {};
  constexpr std::string_view expected = "four numbers, [x, y, width, height]";
  const std::vector<double> numbers = numbers_in(box, "bbox", expected);
  if (numbers.size() != 4) refuse_value("bbox", expected, box);
  return sluice::Rect::sized(numbers[0], numbers[1], numbers[2], numbers[3]);
}

/// CVAT stores a box as it was before it was turned clockwise by this many degrees.
double rotation_of(const Json& entry) { return number_in(member(member(entry, "attributes"), "rotation")).value_or(0); }

std::vector<double> outline_of(const sluice::Rect& box, double degrees) {
  std::vector<double> corners;
  const sluice::Motion turn = boxes::turning(box, degrees);
  for (const auto& [x, y] :
       {std::pair(box.left, box.top), {box.left, box.bottom}, {box.right, box.bottom}, {box.right, box.top}}) {
    const sluice::Rect corner = turn({x, y, x, y});
    corners.insert(corners.end(), {corner.left, corner.top});
  }
  return corners;
}

/// For an annotation that has a segmentation, but no box.
sluice::Rect box_around(const Annotation& shapes) {
  sluice::Rect around{HUGE_VAL, HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
  const auto cover = [&](double x, double y) {
    around = {std::min(around.left, x), std::min(around.top, y), std::max(around.right, x), std::max(around.bottom, y)};
  };
  for (const std::vector<double>& polygon : shapes.polygons) {
    for (size_t i = 0; i < polygon.size(); i += 2) cover(polygon[i], polygon[i + 1]);
  }
  const int64_t height = std::max<int64_t>(shapes.runs_size.height, 1);
  int64_t first = 0;
  for (size_t i = 0; i < shapes.runs.size(); first += shapes.runs[i++]) {
    if (i % 2 == 0 || shapes.runs[i] <= 0) continue;
    const auto [from, until] = std::pair(std::div(first, height), std::div(first + shapes.runs[i] - 1, height));
    const bool wraps = from.quot != until.quot;  // runs go down each column
    cover(static_cast<double>(from.quot), static_cast<double>(wraps ? 0 : from.rem));
    cover(static_cast<double>(until.quot + 1), static_cast<double>(wraps ? height : until.rem + 1));
  }
  return around.left <= around.right ? around : sluice::Rect();
}

/// CVAT, which is known by its attribute "occluded", marks every mask that was painted with its brush as a crowd.
bool is_crowd(const Json& entry) {
  const Json& crowd = member(entry, "iscrowd");
  return (crowd == 1 || crowd == true || crowd == "1") &&
         !(member(entry, "attributes").contains("occluded") && member(entry, "segmentation").is_object());
}

/// One without an id goes by its `place` in the list, from 1.
Annotation read_annotation(const Json& entry, Shapes shapes, int64_t place) {
  Annotation annotation{member(entry, "id").is_null() ? text(place) : id_of(entry, "id"), id_of(entry, "image_id"),
                        id_of(entry, "category_id"), is_crowd(entry)};
  if (shapes == Shapes::boxes) {
    Annotation segmented;
    if (member(entry, "bbox").empty()) read_segmentation(member(entry, "segmentation"), segmented);
    annotation.box = segmented.has_area() ? box_around(segmented) : read_box(member(entry, "bbox"));
    if (const double degrees = rotation_of(entry); degrees != 0 && member(entry, "segmentation").empty())
      annotation.box = boxes::turning(annotation.box, degrees)(annotation.box);
    return annotation;
  }
  read_segmentation(member(entry, "segmentation"), annotation);
  if (annotation.has_area() || !annotation.runs.empty()) return annotation;
  if (const sluice::Rect box = read_box(member(entry, "bbox")); box.width() != 0 && box.height() != 0)
    annotation.polygons.push_back(outline_of(box, rotation_of(entry)));
  return annotation;
}

/// Takes each entry of the three lists as it ends. The whole of a large file as a JSON tree would take gigabytes.
class Collector {
 public:
  Annotations all;
  Shapes shapes = Shapes::masks;

  /// The entry that is being parsed.
  std::string place() const { return text(list_, '[', position_, ']'); }

  /// Returns whether the parser should keep what it has parsed.
  bool on_event(int depth, Json::parse_event_t event, const Json& parsed) {
    using enum Json::parse_event_t;
    if (depth > max_depth) throw BadInput("is nested deeper than the limit of ", max_depth);
    if (depth == 1 && event == key) {
      list_ = parsed.get<std::string>();
      position_ = 0;
    }
    const bool ends_entry = depth == 2 && (event == object_end || event == array_end || event == value);
    if (list_ != "images" && list_ != "annotations" && list_ != "categories") return !ends_entry;
    if (depth == 1 && event == value && !parsed.is_null())
      throw BadInput('"', list_, "\" must be a list, in square brackets; correct it");
    if (!ends_entry) return true;
    try {
      add(parsed);
    } catch (const BadInput& error) {
      const Json& id = member(parsed, "id");
      throw BadInput(place(), id.is_null() ? "" : text(", id ", id.dump()), ": ", error.what(),
                     "; correct or remove it");
    }
    ++position_;
    return false;
  }

 private:
  void add(const Json& entry) {
    if (entry.is_null()) return;
    if (!entry.is_object()) throw BadInput("it must be an object, in curly brackets");
    if (list_ == "images") all.images.push_back(read_image(entry));
    if (list_ == "annotations") all.annotations.push_back(read_annotation(entry, shapes, position_ + 1));
    if (list_ == "categories") all.categories.push_back(read_category(entry));
  }

  std::string list_;
  int64_t position_ = 0;
};

/// `read` counts the bytes up to and with the one at fault.
[[noreturn]] void refuse_syntax(std::string_view contents, size_t read) {
  if (read > contents.size()) throw BadInput("ends before its JSON is complete; export or copy it again");
  const std::string_view before = contents.substr(0, std::max<size_t>(read, 1) - 1);
  const size_t line_start = before.rfind('\n') + 1;
  const std::string_view fault = contents.substr(before.size());
  const bool is_not_finite = fault.starts_with("NaN") || fault.starts_with("Infinity");
  throw BadInput("is not valid JSON at line ", std::ranges::count(before, '\n') + 1, ", column ",
                 before.size() - line_start + 1, is_not_finite ? ", since JSON has no NaN or Infinity" : "",
                 "; correct that place, or export it again");
}

/// Some converters list a photo again for each of its objects. Kept apart, each would be the others' background.
void join_repeated_images(Annotations& all) {
  std::unordered_map<std::string_view, const Image*> by_file;
  std::unordered_map<std::string, const Image*> by_id;
  bool has_repeats = false;
  for (Image& image : all.images) {
    const Image* first = by_file.emplace(image.file, &image).first->second;
    image.is_repeat = first != &image && first->size == image.size;
    const Image* meant = image.is_repeat ? first : &image;
    if (by_id.emplace(image.id, meant).first->second != meant)
      throw BadInput("the image id ", image.id, " is used twice; give each its own");
    image.id = meant->id;
    has_repeats |= image.is_repeat;
  }
  if (!has_repeats) return;
  for (Annotation& annotation : all.annotations) {
    if (const auto found = by_id.find(annotation.image); found != by_id.end()) annotation.image = found->second->id;
  }
}

/// Files that were merged have ids twice. Within an image, the second "7" becomes "7#2".
void tell_apart_repeated_ids(std::vector<Annotation>& annotations) {
  const auto is_not_before = [](const Annotation& first, const Annotation& second) {
    return first.id.size() != second.id.size() ? first.id.size() > second.id.size() : first.id >= second.id;
  };
  if (std::ranges::adjacent_find(annotations, is_not_before) == annotations.end()) return;
  std::unordered_map<std::string, int64_t> counts;
  counts.reserve(annotations.size());
  for (Annotation& annotation : annotations) {
    if (const int64_t count = ++counts[annotation.image + '\n' + annotation.id]; count > 1)
      annotation.id += text('#', count);
  }
}

}  // namespace

Annotations parse_annotations(const std::string& contents, Shapes shapes) {
  Collector collector;
  collector.shapes = shapes;
  const auto on_event = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    return collector.on_event(depth, event, parsed);
  };
  try {
    if (!Json::parse(contents, on_event, true, true).contains("images"))
      throw BadInput("has no \"images\"; name a COCO annotations file");
  } catch (const Json::parse_error& error) {
    refuse_syntax(contents, error.byte);
  } catch (const Json::out_of_range&) {
    throw BadInput(collector.place(), ": it has a number beyond 1e308; correct or remove it");
  }
  join_repeated_images(collector.all);
  tell_apart_repeated_ids(collector.all.annotations);
  return std::move(collector.all);
}

}  // namespace coco
