#include "data/markers.hpp"

#include <set>
#include <sluice/text_file.hpp>

#include "data/arena.hpp"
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

bool is_marker_number(const std::string& name) {
  static const std::set<double> usual{-9999, -999, -100, -99, -9, -1, 99, 255, 999, 9999, 65535};
  return usual.contains(parse_number(name).value_or(0));
}

/// The dataset's classes, with how many samples have each. Without a list of its labels, that is 0 for all.
std::map<std::string, int64_t> classes_in_use(const Source& source, const Labelling& labelling) {
  const sluice_dataset_info& info = source.info();
  std::vector<int64_t> counts(info.class_count);
  for (const int64_t label : std::span(info.labels, info.labels != nullptr ? info.count : 0)) {
    if (label >= 0 && label < info.class_count) ++counts[label];
  }
  const std::set<std::string> trained(labelling.classes.begin(), labelling.classes.end());
  std::map<std::string, int64_t> used;
  for (int64_t own = 0; own < info.class_count; ++own) {
    if (trained.contains(info.class_names[own]) && (counts[own] > 0 || info.labels == nullptr))
      used[info.class_names[own]] += counts[own];
  }
  return used;
}

/// Whether the classes are -1, 0 and 1, as in a sentiment, with -1 about as common as the others.
bool is_a_scale_of_three(const std::map<std::string, int64_t>& used) {
  if (used.size() != 3 || !used.contains("-1") || !used.contains("0") || !used.contains("1")) return false;
  const int64_t others = used.at("0") + used.at("1");
  return others > 0 && 4 * used.at("-1") >= others && used.at("-1") <= others;
}

/// Whether a class with a marker's name is the odd one among `used`.
bool stands_apart(const std::string& name, const std::map<std::string, int64_t>& used) {
  const std::optional<double> number = parse_number(name);
  if (number) {
    return std::ranges::all_of(used, [&](const auto& other) {
      const std::optional<double> value = parse_number(other.first);
      if (!value || other.first == name) return true;
      return *number < 0 ? *value >= 0 || is_marker_number(other.first) : *value < *number / 2 || *value > 2 * *number;
    });
  }
  const auto is_sign = [](const auto& other) {
    return other.first.size() == 1 && std::ispunct(static_cast<unsigned char>(other.first[0])) != 0 &&
           !is_marker_word(other.first);
  };
  return name.size() > 1 || std::ranges::none_of(used, is_sign);  // beside "+", a "-" is a class
}

/// Whether one of the first samples has the class beside another, which "no label" could not be.
bool comes_with_others(const std::string& name, const Source& source, const Labelling& labelling) {
  constexpr int64_t most_read = 1000;
  if (labelling.task().label_entry(labelling) != LabelEntry::text || source.is_stream()) return false;
  const int64_t place = std::ranges::find(labelling.classes, name) - labelling.classes.begin();
  Arena arena;
  for (int64_t index = 0; index < std::min(most_read, source.info().count); ++index) {
    sluice_sample sample = arena.fresh_sample(index);
    bool has_label = false;
    if (guard([&] { has_label = source.read(sample); }) != SLUICE_OK || !has_label) continue;
    const std::span applies(static_cast<const float*>(sample.target.data), labelling.classes.size());
    if (applies[place] == 1 && std::ranges::count(applies, 1.0F) > 1) return true;
  }
  return false;
}

bool is_named_as_real(const PluginChoice& choice, const std::string& name) {
  return std::ranges::any_of(std::array{"keep_label", "classes", "labels"}, [&](const char* key) {
    const auto option = choice.options.find(key);
    const auto* names =
        option != choice.options.end() ? std::get_if<std::vector<std::string>>(&option->second) : nullptr;
    return names != nullptr && std::ranges::any_of(*names, [&](const std::string& named) {
             return named == name || (parse_number(name) && parse_number(named) == parse_number(name));
           });
  });
}

}  // namespace

void refuse_marker_classes(const PluginChoice& choice, const Source& source, const Labelling& labelling) {
  if (labelling.task().has_vocabulary()) return;
  // Whoever marks a part of a sample and calls it "unknown" has labelled an object.
  const bool has_instances = source.info().instance_offsets != nullptr;
  std::vector<std::string> suspects = labelling.classes;
  std::erase_if(suspects, [&](const std::string& name) {
    return (!is_marker_number(name) && (!is_marker_word(name) || has_instances)) || is_named_as_real(choice, name);
  });
  if (suspects.empty()) return;
  const std::map<std::string, int64_t> used = classes_in_use(source, labelling);
  if (used.size() < 3) return;  // without it, there would be nothing to tell apart
  if (is_a_scale_of_three(used)) return;
  // Masks are numbered up to their highest value, and hardly any have 255 real classes. A dataset that applies
  // "ignore_label" itself has seen which values occur.
  const bool has_void = labelling.class_count() == 256 && !labelling.target.shape.empty() &&
                        choice.plugin->find_option("ignore_label") == nullptr;
  for (const std::string& name : suspects) {
    if (!used.contains(name) || (!stands_apart(name, used) && (!has_void || name != "255"))) continue;
    if (comes_with_others(name, source, labelling)) continue;
    throw BadInput(source.place(), ": the label \"", name, '"',
                   used.at(name) > 0 ? text(", of ", counted(used.at(name), "sample"), ',') : "",
                   R"( may stand for no label; if so, name it in the dataset's option "ignore_label", )",
                   R"(and if it is a class, in "keep_label")");
  }
}

}  // namespace sluice
