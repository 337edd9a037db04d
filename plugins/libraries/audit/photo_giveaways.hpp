// Classes of photos that can be told by their files, without looking at them.
#pragma once

#include <functional>

#include "giveaways.hpp"
#include "images/decode.hpp"
#include "proposal.hpp"

namespace audit {

/// For each class, the numbers of its photos.
using PhotosByClass = std::map<std::string, std::vector<size_t>>;

struct FileTraits {
  Groups classes;
  std::vector<double> formats;
  std::vector<double> shapes;
  std::vector<double> areas;
  std::vector<double> bytes;

  void add(const std::string& path, size_t label) {
    std::error_code error;
    const size_t length = std::filesystem::file_size(path, error);
    if (error || length > images::max_file_bytes) return;
    const std::string file = images::start_of(path, length);
    images::Size size;
    try {
      size = images::decode(file, {1, 1}).upright_size();
    } catch (const sluice::BadInput&) {
      return;  // training lists the photos that cannot be read
    }
    classes.push_back(label);
    formats.push_back(static_cast<double>(images::format_of(file)));
    shapes.push_back(static_cast<double>((size.height * images::max_pixels) + size.width));
    areas.push_back(static_cast<double>(size.pixels()));
    bytes.push_back(static_cast<double>(file.size()));
  }

  /// What tells that class from all others, or "".
  std::string telling(size_t label) const {
    constexpr double nearly_none = 0.05;
    Groups is_it;
    for (const size_t each : classes) is_it.push_back(each == label ? 1 : 0);
    const auto tells = [&](const Rule& rule) { return rule.errs_at_most(nearly_none, is_it); };
    if (tells(Rule::of_categories(formats, is_it))) return "format";
    if (tells(Rule::of_categories(shapes, is_it)) || tells(Rule::of_numbers(areas, is_it))) return "size in pixels";
    return tells(Rule::of_numbers(bytes, is_it)) ? "size in bytes" : "";
  }
};

/// Opens a few hundred of the photos, or with very many classes a dozen of each of a hundred.
inline void find_giveaways(const PhotosByClass& photos, const std::function<std::string(size_t)>& path_of,
                           Proposal& proposal) {
  const std::vector<std::pair<std::string, std::vector<size_t>>> classes(photos.begin(), photos.end());
  const std::vector<size_t> labels = spread_over(classes.size(), 100);
  FileTraits traits;
  for (const size_t label : labels) {
    const std::vector<size_t>& own = classes[label].second;
    for (const size_t at : spread_over(own.size(), std::max<size_t>(12, 300 / labels.size())))
      traits.add(path_of(own[at]), label);
  }
  std::map<std::string, std::vector<std::string>> told;
  for (const size_t label : labels) {
    if (const std::string trait = traits.telling(label); !trait.empty()) told[trait].push_back(classes[label].first);
  }
  for (const auto& [trait, names] : told) {
    proposal.giveaways.push_back(sluice::text("the files' ", trait, ", for ", names,
                                              ". The labels are judged by the resized pixels alone, but a model may "
                                              "learn its traces; save all classes alike"));
  }
}

}  // namespace audit
