#include "label_file.hpp"

#include "tables/numbers.hpp"

namespace yolo {

using namespace sluice;

namespace {

/// Label Studio's keypoints come with no "kpt_shape". Each ends in 0, 1 or 2, and no polygon reaches as far as 2.
bool shows_keypoints(const std::vector<std::string_view>& words) {
  if (words.size() < 8 || (words.size() - 5) % 3 != 0) return false;
  bool could_be_polygon = words.size() % 2 == 1;
  for (size_t i = 7; i < words.size(); i += 3) {
    const double visibility = tables::plain_number(words[i]).value_or(-1);
    if (visibility != 0 && visibility != 1 && visibility != 2) return false;
    could_be_polygon &= visibility != 2;
  }
  return !could_be_polygon;
}

Rect box_around(std::span<const double> numbers) {
  if (numbers.size() < 6 || numbers.size() % 2 != 0) {
    throw BadInput(
        "has ", numbers.size(),
        " numbers after the class; give the centre's x and y, the width and the height, or a polygon's points",
        numbers.size() == 5 ? ", and no confidence" : "");
  }
  Rect around{numbers[0], numbers[1], numbers[0], numbers[1]};
  for (size_t i = 0; i < numbers.size(); i += 2) {
    around = {std::min(around.left, numbers[i]), std::min(around.top, numbers[i + 1]),
              std::max(around.right, numbers[i]), std::max(around.bottom, numbers[i + 1])};
  }
  return around;
}

boxes::Box parse_row(const std::vector<std::string_view>& words, int64_t classes, bool has_keypoints) {
  std::vector<double> numbers;
  for (const std::string_view word : words) {
    const std::optional<double> number = tables::plain_number(word);
    if (!number) {
      throw BadInput('"', word.substr(0, 40),
                     "\" is not a number; give the class by its number, use decimal points, and put spaces between");
    }
    numbers.push_back(*number);
  }
  if (numbers[0] < 0 || numbers[0] >= static_cast<double>(classes) || numbers[0] != std::floor(numbers[0]))
    throw BadInput("the class ", words[0], " is not from 0 to ", classes - 1,
                   "; correct it, or the YAML file's \"names\"");
  const std::span values = std::span(numbers).subspan(1);
  const bool has_box = !is_polygon(words, has_keypoints);
  const Rect place = has_box
                         ? Rect::sized(values[0] - (values[2] / 2), values[1] - (values[3] / 2), values[2], values[3])
                         : box_around(values);
  if (std::ranges::max(has_box ? values.first(4) : values) > 2)
    throw BadInput("its numbers are not fractions of the photo's size; divide pixels by its width and height");
  return {.place = place, .label = static_cast<int64_t>(numbers[0])};
}

std::string spelt(const std::vector<double>& numbers) {
  std::string all;
  for (const double number : numbers) all += ' ' + boxes::spelt(number, 6);
  return all;
}

}  // namespace

std::vector<std::string_view> lines_of(std::string_view contents) {
  std::vector<std::string_view> lines;
  while (!contents.empty()) {
    lines.push_back(contents.substr(0, contents.find_first_of("\r\n")));
    contents.remove_prefix(lines.back().size());
    contents.remove_prefix(std::min<size_t>(contents.size(), contents.starts_with("\r\n") ? 2 : 1));
  }
  return lines;
}

std::vector<std::string_view> words_of(std::string_view line) {
  std::vector<std::string_view> words;
  for (line = trimmed(line); !line.empty(); line = trimmed(line.substr(words.back().size())))
    words.push_back(line.substr(0, line.find_first_of(" \t")));
  return words;
}

std::vector<std::string> filled_lines_of(std::string_view contents) {
  std::vector<std::string> lines;
  for (const std::string_view line : lines_of(contents)) {
    if (!trimmed(line).empty()) lines.emplace_back(trimmed(line));
  }
  return lines;
}

bool is_absolute_somewhere(std::string_view path) {
  return path.find_first_of("/\\") == 0 || (path.size() > 2 && path[1] == ':' && path.find_first_of("/\\") == 2);
}

bool is_polygon(const std::vector<std::string_view>& words, bool has_keypoints) {
  const bool has_track = words.size() == 6 && words[5].find_first_not_of("0123456789") == std::string_view::npos;
  return words.size() < 5 || (words.size() > 5 && !has_keypoints && !has_track && !shows_keypoints(words));
}

std::string moved_row(std::string_view row, const Rect& place, bool has_keypoints) {
  const std::vector<std::string_view> words = words_of(row);
  if (!is_polygon(words, has_keypoints)) return new_row(place, false, 0).append(words.at(4).end(), row.end());
  std::vector<double> points;
  for (const std::string_view word : std::span(words).subspan(1))
    points.push_back(tables::plain_number(word).value_or(0));
  const Rect from = box_around(points);
  if (from.area() == 0) return new_row(place, true, 0);
  for (size_t i = 0; i < points.size(); i += 2) {
    points[i] = place.left + ((points[i] - from.left) * place.width() / from.width());
    points[i + 1] = place.top + ((points[i + 1] - from.top) * place.height() / from.height());
  }
  return spelt(points);
}

std::string new_row(const Rect& place, bool as_polygon, int64_t keypoint_numbers) {
  const auto [left, top, right, bottom] = place;
  if (as_polygon) return spelt({left, top, right, top, right, bottom, left, bottom});
  std::vector<double> numbers{(left + right) / 2, (top + bottom) / 2, place.width(), place.height()};
  numbers.resize(numbers.size() + std::max<int64_t>(keypoint_numbers, 0));
  return spelt(numbers);
}

std::vector<boxes::Box> parse_labels(std::string_view contents, int64_t classes, bool has_keypoints) {
  std::vector<boxes::Box> all;
  int64_t line = 0;
  for (const std::string_view row : lines_of(contents)) {
    ++line;
    const std::vector<std::string_view> words = words_of(row);
    if (words.empty() || words[0].starts_with('#')) continue;
    boxes::Box& box =
        all.emplace_back(within(text("line ", line), [&] { return parse_row(words, classes, has_keypoints); }));
    box.id = text(line);
    box.line = line;
  }
  return all;
}

}  // namespace yolo
