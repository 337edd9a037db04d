// Values that stand for "no label": those that the user names, and those that only look so.
#pragma once

#include <algorithm>
#include <cmath>
#include <sluice/plugin.hpp>
#include <sluice/text_file.hpp>

namespace sluice {

inline constexpr Option ignore_label_option{
    "ignore_label", SLUICE_VALUE_LABELS, "[]",
    R"(Labels that mean "no label", such as -1, "nan", or "" for an empty one)"};

inline constexpr Option keep_label_option{"keep_label", SLUICE_VALUE_LABELS, "[]",
                                          R"(Labels that are real, though they look like a mark for "no label")"};

inline bool is_whole(double value) { return value == std::floor(value) && std::abs(value) < 0x1p53; }

/// A label as a person would write it in "ignore_label".
inline std::string label_name(double value) {
  if (std::isnan(value)) return "nan";
  return is_whole(value) ? text(static_cast<int64_t>(value)) : text(value);
}

/// The value of the option "ignore_label", or of "keep_label".
class IgnoredLabels {
 public:
  IgnoredLabels() = default;
  /// `numbered` are the names of the labels 0, 1, 2 ..., by which those can be ignored as well.
  explicit IgnoredLabels(std::vector<std::string> words, const std::vector<std::string>& numbered = {})
      : words_(std::move(words)) {
    for (const std::string& word : words_) {
      if (const std::optional<double> number = number_in(word)) {
        numbers_.push_back(*number);
        has_nan_ |= std::isnan(*number);
      } else if (const auto named = std::ranges::find(numbered, word); named != numbered.end()) {
        numbers_.push_back(static_cast<double>(named - numbered.begin()));
      }
    }
  }

  bool empty() const { return words_.empty(); }

  /// A file may hold a marker such as -999.9 with the precision of a float.
  bool has(double value) const {
    if (std::isnan(value)) return has_nan_;
    return std::ranges::any_of(numbers_,
                               [&](double mark) { return value == mark || value == static_cast<float>(mark); });
  }

  /// -1 also covers "-1.0", but 2.1 does not cover "2.10", which may be another code.
  bool has(std::string_view word) const {
    if (std::ranges::find(words_, word) != words_.end()) return true;
    const std::optional<double> number = numbers_.empty() ? std::nullopt : number_in(word);
    return number && (std::isnan(*number) || is_whole(*number)) && has(*number);
  }

 private:
  static std::optional<double> number_in(std::string_view word) {
    double value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    return error == std::errc() && end == word.data() + word.size() ? std::optional(value) : std::nullopt;
  }

  std::vector<std::string> words_;
  std::vector<double> numbers_;
  bool has_nan_ = false;
};

/// A label that stands apart from the others, which run from `from` to `to`.
struct Marker {
  double value;
  int64_t count;
  double from;
  double to;

  /// In prediction, where the caller then takes it for no label, this only warns.
  void refuse(std::string_view place, bool is_predicting) const {
    const std::string name = label_name(value);
    const std::string cause = text(place, ": the label ", name, " (in ", count, count == 1 ? " sample" : " samples",
                                   ") stands apart from the others, which run from ", static_cast<float>(from), " to ",
                                   static_cast<float>(to));
    if (!is_predicting) {
      throw BadInput(cause, R"(; set "ignore_label" to )", name, R"( if it means "no label", or "keep_label" to )",
                     name, " if it is real");
    }
    warn(cause, ", so it counts as none");
  }
};

/// Finds a value such as -1 or 9999 that stands apart at one end of a regression's labels.
class MarkerSearch {
 public:
  void note(double value) {
    if (!std::isfinite(static_cast<float>(value))) return;  // it is refused when it is read
    low_.note(value);
    high_.note(-value);
  }

  double lowest() const { return low_.last; }
  double highest() const { return -high_.last; }

  std::vector<Marker> markers(const IgnoredLabels& kept) const {
    const double second_highest = -high_.next;
    if (low_.next >= second_highest) return {};  // among three values, none stands apart
    const bool is_the_only_negative = lowest() < 0 && low_.next >= 0;
    const bool is_a_code = lowest() <= -999 && label_name(-lowest()).find_first_not_of("9.") == std::string::npos;
    std::vector<Marker> found;
    if (stands_apart(low_, second_highest - low_.next, is_the_only_negative || is_a_code) && !kept.has(lowest()))
      found.push_back({lowest(), low_.count, low_.next, highest()});
    if (stands_apart(high_, second_highest - low_.next, false) && !kept.has(highest()))
      found.push_back({highest(), high_.count, lowest(), second_highest});
    return found;
  }

 private:
  /// The two lowest values, and how often the lowest occurs.
  struct End {
    double last = INFINITY;
    double next = INFINITY;
    int64_t count = 0;

    void note(double value) {
      if (value >= next) return;
      if (value < last) {
        *this = {.last = value, .next = last, .count = 1};
      } else if (value == last) {
        ++count;
      } else {
        next = value;
      }
    }
  };

  /// All nines, the end of an integer type or near that of a float, or one of two habits.
  static bool is_customary(double value) {
    const double size = std::abs(value);
    const auto is_one_of = [&](std::initializer_list<double> sizes) { return std::ranges::count(sizes, size) > 0; };
    return size >= 1e20 || label_name(std::floor(size)).find_first_not_of('9') == std::string::npos ||
           is_one_of({1, 100, 255, 32767, 32768, 65535, 2147483647, 2147483648});
  }

  static bool stands_apart(const End& end, double spread, bool needs_no_gap) {
    const double gap = end.next - end.last;
    if (!is_customary(end.last)) return false;
    return end.count > 1 ? needs_no_gap || gap > spread : gap > 10 * spread;
  }

  End low_;
  End high_;  ///< of the negated values
};

}  // namespace sluice
