// A set of classes as text.
#pragma once

#include "tasks/labelling.hpp"

namespace sluice {

/// Stands between the names: a semicolon, unless a class has one in its name.
char label_separator(const Labelling& labelling);

/// `applies(c)` says whether class number c is in the set.
std::string spell_label_set(const Labelling& labelling, const auto& applies) {
  std::string spelt;
  for (int64_t c = 0; c < labelling.class_count(); ++c) {
    if (!applies(c)) continue;
    if (!spelt.empty()) spelt += label_separator(labelling);
    spelt += labelling.classes[c];
  }
  return spelt;
}

/// 0 or 1 for each class. Refuses an unknown name.
std::vector<float> parse_label_set(const std::string& typed, const Labelling& labelling);

}  // namespace sluice
