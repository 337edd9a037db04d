// Classes for datasets whose labels are plain numbers.
#pragma once

#include <set>
#include <sluice/plugin.hpp>

namespace sluice {

inline constexpr Option classes_option{"classes", SLUICE_VALUE_STRINGS, "null",
                                       "The names of labels 0, 1, 2 ...; by default their numbers, up to the largest"};

/// The names that the user gave, or numbers. Refuses a label outside them, or one far beyond all the others.
inline std::vector<std::string> numbered_classes(std::vector<std::string> names, const std::vector<int64_t>& labels,
                                                 int64_t labels_per_sample = 1) {
  constexpr int64_t max_classes = 1 << 20;
  constexpr int64_t suspicious_gap = 32;
  constexpr int64_t ignored = -100;
  if (std::set(names.begin(), names.end()).size() != names.size())
    throw BadInput("\"classes\" has a name twice; make each differ");
  const int64_t limit = names.empty() ? max_classes : std::ssize(names);
  const auto refuse = [&](int64_t label, int64_t count) {
    throw BadInput("sample ", (std::ranges::find(labels, label) - labels.begin()) / labels_per_sample,
                   " has the label ", label, ", which is out of range: the classes are 0 to ", count - 1,
                   "; correct it, or name every class in \"classes\"");
  };
  std::vector<bool> used;
  for (const int64_t label : labels) {
    if (label == ignored && labels_per_sample > 1) continue;
    if (label < 0 || label >= limit) refuse(label, limit);
    used.resize(std::max<size_t>(used.size(), label + 1));
    used[label] = true;
  }
  if (!names.empty()) return names;
  const int64_t dense = std::find(used.begin(), used.end(), false) - used.begin();
  const bool stray = dense >= 2 && std::count(used.begin(), used.end(), true) == dense + 1 &&
                     std::ssize(used) > dense + std::max(dense, suspicious_gap);
  if (stray) refuse(std::ssize(used) - 1, dense);
  while (names.size() < used.size()) names.push_back(text(names.size()));
  return names;
}

}  // namespace sluice
