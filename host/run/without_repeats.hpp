// The rows of several ranks, without the samples that a sampler has repeated to fill the last batch.
#pragma once

#include "tables/rows.hpp"

namespace sluice {

/// A pass is an epoch of training, or the validation at one step. Repeats go only if all of a pass's are in its last
/// step, so those of a sampler that draws with replacement stay.
class WithoutRepeats : public Rows {
 public:
  explicit WithoutRepeats(const Rows& all) : all_(all) {}
  TableLayout layout(const std::string& table) const override;
  void scan(const std::string& table, const std::vector<std::string>& only, const Visit& visit) const override;

 private:
  /// The rows' numbers, ascending.
  const std::vector<int64_t>& repeats_in(const std::string& table) const;

  const Rows& all_;
  mutable std::map<std::string, std::vector<int64_t>> repeats_;
};

}  // namespace sluice
