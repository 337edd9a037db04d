#include "annotations.hpp"

#include <nlohmann/json.hpp>

#include "masks.hpp"

namespace coco {
namespace {

using Json = nlohmann::json;
using sluice::BadInput;
using sluice::text;

constexpr int max_depth = 32;

/// 7, 7.0 and "7" are one id.
std::string id_of(const Json& entry, const char* key) {
  const Json id = entry.value(key, Json());
  if (id.is_number_float() && id == std::floor(id.get<double>()) && std::abs(id.get<double>()) < 0x1p53)
    return text(id.get<int64_t>());
  if (!id.is_string() && !id.is_number()) throw BadInput("it needs \"", key, "\", a number or a string");
  return id.is_string() ? id.get<std::string>() : id.dump();
}

int64_t whole_number(const Json& value) {
  const Json number = value.is_string() ? Json::parse(value.get<std::string>(), nullptr, false) : value;
  if (!number.is_number() || number < 0 || number > images::max_pixels)
    throw BadInput("a size or run is not a number from 0 to ", images::max_pixels);
  return number.get<int64_t>();
}

Image read_image(const Json& entry) {
  Image image{id_of(entry, "id"), entry.at("file_name"), {}};
  std::ranges::replace(image.file, '\\', '/');
  if (!entry.value("height", Json()).is_null() && !entry.value("width", Json()).is_null()) {
    image.size = {whole_number(entry["height"]), whole_number(entry["width"])};
  }
  return image;
}

void read_segmentation(const Json& shape, Annotation& annotation) {
  if (shape.is_object() && !shape.empty()) {
    annotation.runs_size = {whole_number(shape.at("size").at(0)), whole_number(shape["size"].at(1))};
    if (shape.at("counts").is_string()) {
      annotation.runs = unpack_runs(shape["counts"].get<std::string>());
    } else {
      std::ranges::transform(shape["counts"], std::back_inserter(annotation.runs), whole_number);
    }
  } else if (shape.is_array() && !shape.empty()) {
    for (const Json& polygon : shape[0].is_number() ? Json::array({shape}) : shape) {
      if (polygon.size() % 2 != 0) throw BadInput("a polygon has an odd number of coordinates");
      if (polygon.size() >= 6) annotation.polygons.push_back(polygon);
    }
  }
}

Annotation read_annotation(const Json& entry) {
  const Json crowd = entry.value("iscrowd", Json());
  Annotation annotation{id_of(entry, "id"), id_of(entry, "image_id"), id_of(entry, "category_id"),
                        crowd == 1 || crowd == true || crowd == "1"};
  if (entry.contains("segmentation")) read_segmentation(entry["segmentation"], annotation);
  if (annotation.has_area() || !annotation.runs.empty() || !entry.contains("bbox") || entry["bbox"].empty())
    return annotation;
  const auto [x, y, width, height] = entry["bbox"].get<std::array<double, 4>>();
  if (width > 0 && height > 0)
    annotation.polygons.push_back({x, y, x, y + height, x + width, y + height, x + width, y});
  return annotation;
}

}  // namespace

Annotations parse_annotations(const std::string& contents) {
  Annotations all;
  std::string list;
  int64_t position = 0;
  // Each entry is read and dropped as it ends. The whole of a large file as a JSON tree would take gigabytes.
  const auto read_entry = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > max_depth) throw BadInput("is nested deeper than the limit of ", max_depth);
    if (depth == 1 && event == Json::parse_event_t::key)
      std::tie(list, position) = std::pair(parsed.get<std::string>(), 0);
    if (depth != 2 || event != Json::parse_event_t::object_end) return true;
    const auto refuse = [&](const char* reason) {
      throw BadInput(list, '[', position, ']', parsed.contains("id") ? text(", id ", parsed["id"].dump()) : "", ": ",
                     reason, "; correct or remove it");
    };
    try {
      if (list == "images") all.images.push_back(read_image(parsed));
      if (list == "annotations") all.annotations.push_back(read_annotation(parsed));
      if (list == "categories")
        all.categories.emplace_back(id_of(parsed, "id"), id_of(parsed, parsed.contains("name") ? "name" : "id"));
    } catch (const std::exception& error) {
      refuse(error.what());
    }
    ++position;
    return false;
  };
  try {
    if (!Json::parse(contents, read_entry, true, true).contains("images"))
      throw BadInput("has no \"images\"; name a COCO annotations file");
  } catch (const Json::exception& error) {
    throw BadInput("is not valid JSON (", std::string_view(error.what()).substr(0, 240), "); export it again");
  }
  return all;
}

}  // namespace coco
