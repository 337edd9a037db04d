#include "label_file.hpp"

#include "tables/numbers.hpp"

namespace yolo {

using namespace sluice;

namespace {

Rect box_in(std::span<const double> numbers, bool has_keypoints) {
  if (numbers.size() == 4 || (has_keypoints && numbers.size() > 4))
    return Rect::sized(numbers[0] - (numbers[2] / 2), numbers[1] - (numbers[3] / 2), numbers[2], numbers[3]);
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
  const Rect place = box_in(values, has_keypoints);
  if (std::ranges::max(has_keypoints ? values.first(4) : values) > 2)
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

std::string moved_row(std::string_view row, const Rect& place, bool has_keypoints) {
  const std::vector<std::string_view> words = words_of(row);
  if (has_keypoints || words.size() == 5) return new_row(place, false, 0).append(words.at(4).end(), row.end());
  std::vector<double> points;
  for (const std::string_view word : std::span(words).subspan(1))
    points.push_back(tables::plain_number(word).value_or(0));
  const Rect from = box_in(points, false);
  if (from.area() == 0) return new_row(place, true, 0);
  for (size_t i = 0; i < points.size(); i += 2) {
    points[i] = place.left + ((points[i] - from.left) * place.width() / from.width());
    points[i + 1] = place.top + ((points[i + 1] - from.top) * place.height() / from.height());
  }
  return spelt(points);
}

std::string new_row(const Rect& place, bool is_polygon, int64_t keypoint_numbers) {
  const auto [left, top, right, bottom] = place;
  if (is_polygon) return spelt({left, top, right, top, right, bottom, left, bottom});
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
