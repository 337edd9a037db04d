// The samples' labels as targets: a class, several classes, or amounts.
#pragma once

#include <sluice/data.hpp>

#include "index.hpp"
#include "labels/spellings.hpp"

namespace webdataset {

class Labels {
 public:
  /// `names` are those of the labels 0, 1, 2 ..., if the user gives any.
  Labels(const std::vector<Index>& indices, const Choice& choice, std::vector<std::string> names);

  /// Where they are, as in label_origins; "" if there are none.
  const std::string& origin() const { return origin_; }
  /// What they look like: whole numbers and words are classes, lists of those several, and fractions amounts.
  int32_t likely_task() const;
  /// Whether they come from .txt members that the user has not named, and hardly repeat.
  bool are_captions() const;
  /// Refuses the shards at `path` if they have no labels, or only captions.
  void require_some(const std::string& path, const std::vector<Index>& indices) const;

  /// Fills in the dataset's task, classes and labels. `trained` is as for unify_spellings.
  void describe(sluice::Dataset& dataset, int32_t task, sluice::Spellings spellings,
                const std::vector<std::string>& trained = {});
  void set_target(const sluice::Dataset& dataset, sluice_sample& sample) const;
  /// Borrowed until the next call.
  std::span<const std::byte> identity(int64_t sample);
  /// A new label, in JSON, as the shards spell theirs.
  std::string to_json(const sluice::Cleaning::Label& label) const;

 private:
  static constexpr uint32_t none = 0;
  static constexpr uint32_t damaged = 1;
  using Items = std::vector<std::string>;

  Items class_names_in(uint32_t label) const;
  std::vector<double> amounts_in(uint32_t label) const;
  void list_classes(sluice::Dataset& dataset, sluice::Spellings spellings, const Items& trained);

  std::string origin_;
  bool is_named_by_user_;
  Items names_;
  Items distinct_{"", ""};  ///< as spell_label gives them, after `none` and `damaged`
  std::vector<uint32_t> of_sample_;
  bool has_lists_ = false;
  bool are_numbers_ = true;
  bool has_fractions_ = false;
  size_t width_ = 0;       ///< of lists that are all as long; else 0
  bool are_flags_ = true;  ///< lists with a 0 or a 1 for each class
  int32_t task_ = SLUICE_UNLABELLED;
  std::vector<std::vector<int64_t>> classes_;  ///< for each of distinct_
  std::vector<double> identified_;
};

}  // namespace webdataset
