#pragma once

#include "tasks/collator.hpp"

namespace sluice {

/// Keeps each sample's instances, and paints their classes into its target.
class MaskCollator : public Collator {
 public:
  MaskCollator(const ArrayType& target, int64_t capacity)
      : Collator(target, capacity), size_(target.shape), pixels_(element_count(size_)) {}
  bool add(const sluice_sample& sample, int64_t row, const Curation& curation) override;
  void put_in(Batch& batch, int64_t rows) const override;

 private:
  Shape size_;
  int64_t pixels_;
  std::vector<uint8_t> masks_;
  InstanceList instances_;
};

}  // namespace sluice
