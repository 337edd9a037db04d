// Classes for datasets whose labels are plain numbers.
#pragma once

#include <set>

#include "integers.hpp"
#include "no_label.hpp"
#include "sample_classes.hpp"

namespace sluice {

inline constexpr Option classes_option{"classes", SLUICE_VALUE_STRINGS, "null",
                                       "The names of labels 0, 1, 2 ...; by default their numbers, up to the largest"};

/// Collects the labels that a dataset uses, under its options "classes", "ignore_label" and "keep_label".
class NumberedClasses {
 public:
  explicit NumberedClasses(const Context& context)
      : names_(context.strings("classes")),
        ignored_(context.strings("ignore_label"), names_),
        kept_(context.strings("keep_label")),
        is_predicting_(context.run().predicting != 0) {
    if (std::set(names_.begin(), names_.end()).size() != names_.size())
      throw BadInput("\"classes\" has a name twice; make each differ");
  }

  const IgnoredLabels& ignored() const { return ignored_; }
  bool are_named() const { return !names_.empty(); }
  bool is_class(double label) const { return label >= 0 && label < static_cast<double>(limit()) && is_whole(label); }

  /// Says what is wrong with a label that is no class, and what to do.
  std::string fault(double label) const {
    if (!is_whole(label) && std::abs(label) < 0x1p53)
      return text("has the label ", label, ", but classes must be whole numbers; correct it");
    if (are_named()) return fault(label, limit());
    return text("has the label ", label_name(label), ", which is out of range: classes count from 0, up to ",
                limit() - 1, "; correct it", or_ignore(label));
  }

  /// Takes a label that is not ignored. Refuses one that is no class, except in prediction, where it returns false.
  bool note(int64_t sample, double label) {
    if (!is_class(label)) {
      if (!is_predicting_) throw BadInput("sample ", sample, ' ', fault(label));
      if (!first_passed_over_) first_passed_over_ = {sample, label};
      return false;
    }
    const auto number = static_cast<size_t>(label);
    if (number >= first_samples_.size()) first_samples_.resize(number + 1, unused);
    if (first_samples_[number] == unused) first_samples_[number] = sample;
    return true;
  }

  /// Refuses one label far beyond all the others.
  void refuse_stray() const {
    const int64_t size = std::ssize(first_samples_);
    if (are_named() || is_predicting_ || size - std::ranges::count(first_samples_, unused) < 3) return;
    const auto is_used = [](int64_t sample) { return sample != unused; };
    const int64_t others =
        first_samples_.rend() - std::find_if(first_samples_.rbegin() + 1, first_samples_.rend(), is_used);
    const auto stray = static_cast<double>(size - 1);
    if (size <= others + std::max(others, suspicious_gap) || kept_.has(stray)) return;
    throw BadInput("sample ", first_samples_.back(), ' ', fault(stray, others),
                   R"(, or "keep_label" if it is a class)");
  }

  /// The names that the user gave, or numbers. Call it once, after the last label.
  std::vector<std::string> finish(std::string_view place) const {
    if (first_passed_over_) {
      warn(place, ": sample ", first_passed_over_->first, " has the label ", label_name(first_passed_over_->second),
           ", which is no class; such labels count as none");
    }
    const int64_t size = std::ssize(first_samples_);
    const int64_t used = size - std::ranges::count(first_samples_, unused);
    if (!are_named() && !is_predicting_ && size > suspicious_gap * used) {
      warn(place, ": uses only ", used, " of the classes 0 to ", size - 1, "; number the classes without gaps",
           or_ignore(static_cast<double>(size - 1)));
    }
    std::vector<std::string> names = names_;
    while (names.size() < first_samples_.size()) names.push_back(text(names.size()));
    return names;
  }

 private:
  static constexpr int64_t max_classes = 1 << 20;
  static constexpr int64_t suspicious_gap = 32;
  static constexpr int64_t unused = -1;

  int64_t limit() const { return are_named() ? std::ssize(names_) : max_classes; }

  static std::string or_ignore(double label) {
    const char* quote = std::isfinite(label) ? "" : "\"";
    return text(R"(, or set "ignore_label" to )", quote, label_name(label), quote, R"( if it means "no label")");
  }

  static std::string fault(double label, int64_t count) {
    return text("has the label ", label_name(label), ", which is out of range: the classes are 0 to ", count - 1,
                "; correct it", label >= 0 ? R"(, name every class in "classes")" : "", or_ignore(label));
  }

  std::vector<std::string> names_;
  IgnoredLabels ignored_;
  IgnoredLabels kept_;
  bool is_predicting_;
  std::vector<int64_t> first_samples_;  ///< for each label, the first sample that has it
  std::optional<std::pair<int64_t, double>> first_passed_over_;
};

/// What a file has for the class `name`. `named` is the option "classes"; without it, a class's name is its number.
inline double number_of_class(const std::string& name, const std::vector<std::string>& named) {
  if (const auto found = std::ranges::find(named, name); found != named.end())
    return static_cast<double>(found - named.begin());
  const std::optional<int64_t> number = as_integer(name);
  if (!named.empty() || !number)
    throw BadInput("the new class \"", name,
                   R"(" has no number in this dataset; restore the samples that were given it)");
  return static_cast<double>(*number);
}

/// Gives each sample of `dataset` the class with its number. Samples that are already marked as unlabelled stay so.
inline void number_classes(Dataset& dataset, const Context& context, std::span<const double> numbers,
                           std::string_view place) {
  NumberedClasses classes(context);
  bool are_signs = !classes.are_named();
  std::set<double> signs;
  for (int64_t i = 0; i < dataset.count; ++i) {
    if (classes.ignored().has(numbers[i])) mark_unlabelled(dataset, i);
    if (!are_signs || is_unlabelled(dataset, i)) continue;
    are_signs = std::abs(numbers[i]) == 1;
    if (are_signs) signs.insert(numbers[i]);
  }
  // -1 and 1 are two classes, but a file to predict that has only -1 has no labels.
  are_signs = are_signs && signs.contains(-1) && (signs.size() == 2 || context.run().predicting == 0);
  dataset.labels.assign(dataset.count, no_class);
  within(place, [&] {
    for (int64_t i = 0; i < dataset.count; ++i) {
      if (is_unlabelled(dataset, i)) continue;
      if (are_signs) {
        dataset.labels[i] = numbers[i] > 0 ? 1 : 0;
      } else if (classes.note(i, numbers[i])) {
        dataset.labels[i] = static_cast<int64_t>(numbers[i]);
      } else {
        mark_unlabelled(dataset, i);
      }
    }
    classes.refuse_stray();
    dataset.classes = are_signs ? std::vector<std::string>{"-1", "1"} : classes.finish(place);
    require_a_label(dataset, context.run());
  });
}

}  // namespace sluice
