// How a table's label columns become classes, amounts or several labels for a row.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <sluice/data.hpp>

#include "class_sets.hpp"
#include "classes.hpp"

namespace tables {

/// The option "labels", or else "label".
std::vector<std::string> label_columns(const sluice::Context& context);

/// Fills in a dataset's task, classes, labels and unlabelled, under the options "task", "label_separator", "keep_label"
/// and "spellings".
class Targets {
 public:
  Targets(sluice::Dataset& dataset, const sluice::Context& context, const Sheet& sheet);

  /// As the header spells them. A file to predict on may have none.
  const std::vector<std::string>& columns() const { return columns_; }
  bool has_column(const std::string& name) const { return std::ranges::count(columns_, name) > 0; }
  /// Says how the label columns must be read, and returns whether that is news.
  bool choose(Readings& readings) const;

  /// For a training set, once the sheet is parsed.
  void fit(const Readings& readings);
  void save(nlohmann::json& learnt) const;
  /// For any other set: load what training saved, choose() and parse again if need be, and then follow().
  void load(const nlohmann::json& learnt);
  void follow();

  void read(sluice_sample& sample) const;
  /// Valid until the next call.
  std::span<const std::byte> identify(int64_t row);

  /// As the option says, or as training did.
  sluice::Spellings spellings() const { return spellings_; }

  // With several labels for a row.
  const ClassSets& sets() const { return sets_; }
  const std::string& separator() const { return separator_; }
  bool lists_flags() const { return flag_count_ > 0; }

 private:
  bool has_one_column() const { return names_.size() == 1; }
  bool has_declared_classes() const { return has_one_column() && !sheet_.declared_classes(names_[0]).empty(); }
  std::string place() const;
  void settle_form();
  void choose_task(const Readings& readings);
  void choose_separator();
  void take(bool is_training);
  void take_classes(bool is_training);
  void take_marked_class();
  void take_amounts(bool is_training);
  ClassSets take_columns() const;
  void take_class_sets(bool is_training);
  void require_classes_to_repeat() const;
  bool lacks_label(int64_t row) const;
  void mark_rows_without_label();

  sluice::Dataset& dataset_;
  const sluice_run& run_;
  const Sheet& sheet_;
  std::vector<std::string> names_;  ///< of the columns, as the config spells them
  std::vector<std::string> columns_;
  std::string task_;
  std::string separator_;
  bool is_task_given_;  ///< then the user has settled what the labels are
  sluice::IgnoredLabels kept_;
  sluice::Spellings spellings_;
  bool blank_is_zero_;
  std::vector<std::pair<double, double>> trained_ranges_;  ///< of each column of amounts
  size_t flag_count_ = 0;                                  ///< if each cell is a row of zeros and ones, its length
  std::vector<std::string> trained_classes_;               ///< of one column, if the state has them
  std::vector<std::span<const double>> amounts_;
  ClassSets sets_;
  std::string identity_;
};

}  // namespace tables
