#include "data/markers.hpp"

#include <set>
#include <sluice/text_file.hpp>

#include "files/typed_text.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

bool is_marker_word(const std::string& name) {
  static const std::set<std::string> words{"?",        "??",       "-",       "unknown", "unlabeled", "unlabelled",
                                           "no label", "no_label", "missing", "nan",     "na",        "n/a",
                                           "#n/a",     "<na>",     "null",    "tbd",     "todo"};
  return words.contains(lower_case(name));
}

/// A usual marker that lies apart from at least two other classes. So -1 and 1 are two ordinary classes.
bool is_marker_number(const std::string& name, const Labelling& labelling) {
  static const std::set<int64_t> usual{-9999, -999, -100, -99, -9, -1, 99, 255, 999, 9999, 65535};
  const std::optional<double> number = parse_number(name);
  if (!number || std::abs(*number) > 1e5 || *number != std::round(*number) || !usual.contains(std::llround(*number)) ||
      labelling.class_count() < 3)
    return false;
  // Masks are numbered up to their highest value, and hardly any have 255 real classes.
  if (*number == 255 && labelling.class_count() == 256 && !labelling.target.shape.empty()) return true;
  return std::ranges::all_of(labelling.classes, [&](const std::string& other) {
    const std::optional<double> value = parse_number(other);
    return other == name || !value || (*number < 0 ? *value >= 0 : *value < *number / 2);
  });
}

}  // namespace

void warn_of_marker_classes(const Source& source, const Labelling& labelling) {
  const sluice_dataset_info& info = source.info();
  for (const std::string& name : labelling.classes) {
    if (!is_marker_word(name) && !is_marker_number(name, labelling)) continue;
    const int64_t own = std::find(info.class_names, info.class_names + info.class_count, name) - info.class_names;
    const int64_t samples = info.labels != nullptr ? std::count(info.labels, info.labels + info.count, own) : 0;
    warn(source.place(), ": the label \"", name, '"', samples > 0 ? text(", of ", counted(samples, "sample"), ',') : "",
         " is trained on as a class. If it stands for no label, start the run with \"ignore_label\": \"", name,
         "\" in the dataset's options");
  }
}

}  // namespace sluice
