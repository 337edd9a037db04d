#include "annotation.hpp"

#include <numbers>
#include <pugixml.hpp>
#include <sstream>

#include "tables/numbers.hpp"

namespace voc {

using namespace sluice;

namespace {

constexpr std::array corner_names{"xmin", "ymin", "xmax", "ymax"};
constexpr std::array centre_names{"cx", "cy", "w", "h"};

/// Lines are asked for in about their order.
class LineCounter {
 public:
  explicit LineCounter(std::string_view contents) : contents_(contents) {}
  int64_t at(ptrdiff_t offset) {
    const size_t end = std::min<size_t>(std::max<ptrdiff_t>(offset, 0), contents_.size());
    if (end < counted_) *this = LineCounter(contents_);
    line_ += std::ranges::count(contents_.substr(counted_, end - counted_), '\n');
    counted_ = end;
    return line_;
  }

 private:
  std::string_view contents_;
  size_t counted_ = 0;
  int64_t line_ = 1;
};

/// CVAT stores a box as it was before it was turned clockwise by this many degrees.
pugi::xml_text rotation_of(const pugi::xml_node& object) {
  const auto is_rotation = [](const pugi::xml_node& attribute) {
    return std::string_view(attribute.child_value("name")) == "rotation";
  };
  return object.child("attributes").find_child(is_rotation).child("value").text();
}

/// roLabelImg has a turned box's centre, its sides and its angle in radians, in place of its corners.
bool is_turned(const pugi::xml_node& object) {
  return object.child("bndbox").empty() && !object.child("robndbox").empty();
}

Object read_object(const pugi::xml_node& object, int64_t line) {
  const std::string name = object.child_value("name");
  if (name.empty()) throw BadInput("the object has no <name>; give it its class");
  const char* shape = is_turned(object) ? "robndbox" : "bndbox";
  const auto number_at = [&](const char* key) {
    const std::string_view given = object.child(shape).child_value(key);
    const std::optional<double> number = tables::plain_number(given);
    if (!number) {
      throw BadInput("the object's <", shape, "> needs a number as <", key, ">, not \"", given.substr(0, 40),
                     "\"; give pixels, with a decimal point");
    }
    return *number;
  };
  std::array<double, 4> numbers{};
  std::ranges::transform(is_turned(object) ? centre_names : corner_names, numbers.begin(), number_at);
  Rect box = Rect::at(numbers.data());
  double degrees = tables::plain_number(rotation_of(object).get()).value_or(0);
  if (is_turned(object)) {
    box = Rect::sized(numbers[0] - (numbers[2] / 2), numbers[1] - (numbers[3] / 2), numbers[2], numbers[3]);
    degrees = number_at("angle") * 180 / std::numbers::pi;
  }
  return {name, degrees == 0 ? box : boxes::turning(box, degrees)(box), line,
          object.child("difficult").text().as_bool()};
}

void set_box(pugi::xml_node object, const Cleaning::Instance& box) {
  if (box.label) object.child("name").text() = box.label->c_str();
  if (box.place && !rotation_of(object).empty()) rotation_of(object) = "0.0";
  if (box.place && is_turned(object)) {
    const Rect place = Rect::at(box.place->data());
    const std::array numbers{(place.left + place.right) / 2, (place.top + place.bottom) / 2, place.width(),
                             place.height()};
    for (size_t i = 0; i < numbers.size(); ++i)
      object.child("robndbox").child(centre_names[i]).text() = boxes::spelt(numbers[i], 3).c_str();
    object.child("robndbox").child("angle").text() = "0.0";
    return;
  }
  for (size_t i = 0; box.place && i < corner_names.size(); ++i)
    object.child("bndbox").child(corner_names[i]).text() = text(std::llround((*box.place)[i])).c_str();
}

std::string as_text(const pugi::xml_document& document, unsigned format) {
  std::ostringstream out;
  document.save(out, "\t", format | pugi::format_no_declaration, pugi::encoding_utf8);
  return out.str();
}

}  // namespace

Annotation parse_annotation(const std::string& contents) {
  LineCounter lines(contents);
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_buffer(
      contents.data(), contents.size(), pugi::parse_default | pugi::parse_trim_pcdata, pugi::encoding_utf8);
  if (!parsed)
    throw BadInput("line ", lines.at(parsed.offset), ": is not valid XML (", parsed.description(),
                   "); correct that place");
  const pugi::xml_node root = document.child("annotation");
  if (!document.child("annotations").empty())
    throw BadInput("line 1: is in CVAT's own format; export the task as COCO, YOLO or PASCAL VOC");
  if (root.empty()) throw BadInput("line 1: has no <annotation>, so it is not in Pascal VOC format; move it elsewhere");
  Annotation annotation{.file_name = root.child_value("filename")};
  const auto side = [&](const char* name) {
    const double pixels = tables::plain_number(root.child("size").child_value(name)).value_or(0);
    return std::llround(std::clamp(pixels, 0.0, static_cast<double>(images::max_pixels)));
  };
  if (side("height") > 0 && side("width") > 0) annotation.size = {side("height"), side("width")};
  for (const pugi::xml_node& object : root.children("object")) {
    const int64_t line = lines.at(object.offset_debug());
    annotation.objects.push_back(within(text("line ", line), [&] { return read_object(object, line); }));
  }
  return annotation;
}

std::string with_changes(const std::string& contents, const Changes& changes) {
  pugi::xml_document document;
  const unsigned as_it_is = (pugi::parse_full | pugi::parse_ws_pcdata | pugi::parse_fragment) & ~pugi::parse_eol;
  document.load_buffer(contents.data(), contents.size(), as_it_is, pugi::encoding_utf8);
  pugi::xml_node root = document.child("annotation");
  const std::vector<pugi::xml_node> objects(root.children("object").begin(), root.children("object").end());
  for (const auto& [place, box] : changes.changed) set_box(objects.at(place), box);
  for (const size_t place : changes.discarded) {
    if (objects.at(place).previous_sibling().type() == pugi::node_pcdata)
      root.remove_child(objects[place].previous_sibling());
    root.remove_child(objects[place]);
  }
  constexpr std::string_view blank =
      "\t<object>\n\t\t<name/>\n\t\t<pose>Unspecified</pose>\n\t\t<truncated>0</truncated>\n\t\t<difficult>0</"
      "difficult>\n"
      "\t\t<bndbox>\n\t\t\t<xmin/>\n\t\t\t<ymin/>\n\t\t\t<xmax/>\n\t\t\t<ymax/>\n\t\t</bndbox>\n\t</object>\n";
  for (const Cleaning::Instance& box : changes.added) {
    root.append_buffer(&blank.front(), blank.size(), as_it_is, pugi::encoding_utf8);
    set_box(root.last_child().previous_sibling(), box);
  }
  return as_text(document, pugi::format_raw | pugi::format_no_empty_element_tags);
}

std::string blank_annotation(const std::string& file_name, images::Size size) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("annotation");
  root.append_child("filename").text() = file_name.c_str();
  pugi::xml_node stated = root.append_child("size");
  for (const auto& [name, value] : {std::pair("width", size.width), {"height", size.height}, {"depth", 3}})
    stated.append_child(name).text() = text(value).c_str();
  return as_text(document, pugi::format_indent);
}

}  // namespace voc
