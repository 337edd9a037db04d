// Gathering samples' inputs into a batch.
#pragma once

#include <optional>

#include "data/catalog.hpp"
#include "tasks/collator.hpp"

namespace sluice {

class InputCollator {
 public:
  InputCollator(const Catalog& catalog, int64_t capacity);
  void add(sluice_sample& sample);
  /// Pads each input that varies to the longest that was added.
  void put_in(Batch& batch, int64_t rows) const;

 private:
  struct Input {
    NamedInput described;
    std::optional<Stack> stack;  ///< unless it varies
    std::vector<char> values;
    std::vector<int64_t> lengths;

    Tensor padded() const;
  };

  std::vector<Input> inputs_;
};

}  // namespace sluice
