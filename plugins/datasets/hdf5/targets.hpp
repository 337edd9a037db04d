// Labels that may be too large for memory: a regression's values, or a class for each position.
#pragma once

#include <sluice/data.hpp>

#include "array.hpp"

namespace h5 {

class Targets {
 public:
  virtual ~Targets() = default;
  virtual sluice_array read(const sluice_sample& sample) const = 0;
  /// A hash of the row, from the one pass over the array at the start.
  std::span<const std::byte> identity(int64_t row) const { return std::as_bytes(std::span(&hashes_[row], 1)); }

 protected:
  std::vector<uint64_t> hashes_;
};

/// Marks the samples of `dataset` that have an ignored value as unlabelled.
std::unique_ptr<Targets> read_amounts(sluice::Dataset& dataset, const sluice::Context& context, Array array,
                                      size_t cache_bytes);

/// Gives `dataset` its classes. An ignored position has SLUICE_NO_LABEL.
std::unique_ptr<Targets> read_class_maps(sluice::Dataset& dataset, const sluice::Context& context, Array array,
                                         size_t cache_bytes);

/// Likewise, from a one-hot row for each position.
std::unique_ptr<Targets> read_one_hot_maps(sluice::Dataset& dataset, const sluice::Context& context, Array array,
                                           size_t cache_bytes);

}  // namespace h5
