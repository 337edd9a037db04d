// Several labels for a row, from one cell or from a column for each class.
#pragma once

#include "sheet.hpp"

namespace tables {

struct ClassSets {
  std::vector<std::string> names;
  std::vector<int64_t> rows_without_label;

  /// In ascending order.
  std::span<const int32_t> of(int64_t row) const {
    return std::span(members_).subspan(starts_[row], starts_[row + 1] - starts_[row]);
  }
  void add_row(std::span<const int32_t> classes) {
    members_.insert(members_.end(), classes.begin(), classes.end());
    starts_.push_back(members_.size());
  }
  size_t marks() const { return members_.size(); }

 private:
  std::vector<int32_t> members_;
  std::vector<size_t> starts_{0};
};

/// Trimmed, and without empty ones.
std::vector<std::string> pieces_of(std::string_view cell, std::string_view separator);
/// What a cell in a column for one class says: 1, "yes" or "x", or 0 or "no".
std::optional<bool> flag_in(std::string_view word);

/// The labels that each different cell of a text column lists.
class ListedLabels {
 public:
  /// A cell is cut at `separator`, unless it is a printed list.
  ListedLabels(const Sheet& sheet, const Column& column, const std::string& separator);

  bool has_several() const;
  /// If every cell is a row of equally many zeros and ones, how many; else 0.
  size_t flag_count() const;
  /// Takes each label as a class's name. The arguments are as for unify_spellings.
  ClassSets by_name(sluice::Spellings spellings = sluice::Spellings::keep,
                    const std::vector<std::string>& trained = {}) const;
  /// Takes each cell as `count` zeros and ones, for the classes 0, 1, 2 ...
  ClassSets by_position(size_t count) const;

 private:
  using Members = std::optional<std::vector<int32_t>>;  ///< nothing for "no label"
  ClassSets spread(std::vector<std::string> names, const std::vector<Members>& of_word) const;

  const Sheet& sheet_;
  const Column& column_;
  std::vector<std::vector<std::string>> lists_;
};

/// Each of the text columns `names` is a class, which applies where it has a 1. In prediction, a cell that is neither
/// yes nor no leaves its row without a label; otherwise it is refused. So is an empty cell beside zeros, unless
/// `blank_is_zero`.
ClassSets sets_from_columns(const Sheet& sheet, const std::vector<std::string>& names, bool is_predicting,
                            bool blank_is_zero);

}  // namespace tables
