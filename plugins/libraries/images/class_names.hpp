// Classes that people have spelt in several ways, as folders or in annotations. Link PkgConfig::utf8proc.
#pragma once

#include <nlohmann/json.hpp>
#include <sluice/data.hpp>

#include "labels/spellings.hpp"
#include "states/format.hpp"

namespace images {

class ClassNames {
 public:
  explicit ClassNames(const sluice::Context& context) : choice_(sluice::spellings_of(context)) {}

  /// Makes one class of each name's spellings, in the dataset's classes, keys and labels. `trained` is empty for the
  /// training set of a new run. Returns each class's new number. Only the first call changes anything, since the host
  /// borrows the names from then on.
  std::vector<int64_t> unify(sluice::Dataset& dataset, const std::vector<std::string>& trained = {}) {
    if (std::exchange(is_settled_, true)) return {};
    std::vector<int64_t> counts(dataset.classes.size());
    for (const auto* labels : {&dataset.labels, &dataset.instance_classes}) {
      for (const int64_t label : *labels) ++counts[label];
    }
    const std::vector<std::string> names = sluice::unify_spellings(dataset.classes, counts, choice_, trained);
    const std::vector<std::string> spelt = std::exchange(dataset.classes, {});
    const std::vector<std::string> keys = std::exchange(dataset.class_keys, {});
    std::map<std::string_view, int64_t> by_name;
    std::vector<int64_t> numbers;
    for (size_t own = 0; own < names.size(); ++own) {
      const auto [entry, is_new] = by_name.emplace(names[own], by_name.size());
      numbers.push_back(entry->second);
      if (is_new) dataset.classes.push_back(names[own]);
      if (keys.empty()) continue;
      dataset.class_keys.resize(dataset.classes.size());
      if (is_new || spelt[own] == names[own]) dataset.class_keys[entry->second] = keys[own];
    }
    for (auto* labels : {&dataset.labels, &dataset.instance_classes}) {
      for (int64_t& label : *labels) label = numbers[label];
    }
    return numbers;
  }

 private:
  sluice::Spellings choice_;
  bool is_settled_ = false;
};

/// What the datasets for validation and prediction take over from the training set.
struct Fitted {
  std::string reader;
  std::vector<std::string> classes;
  std::vector<std::string> class_keys;

  /// Up to 1.1, class folders and masks saved only the reader's state. They had `own_classes` as they are spelt.
  static Fitted parse(std::string_view saved, const std::vector<std::string>& own_classes) {
    const auto state = nlohmann::json::parse(saved, nullptr, false);
    if (!state.is_object()) return {std::string(saved), own_classes, {}};
    states::refuse_newer(state);
    return {state.at("depth"), state.at("classes"), state.at("class_keys")};
  }
  std::string dump() const {
    const nlohmann::json state{
        {"format", states::format}, {"depth", reader}, {"classes", classes}, {"class_keys", class_keys}};
    return state.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
};

}  // namespace images
