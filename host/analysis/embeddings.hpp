#pragma once

#include <numeric>

#include "run/reader.hpp"
#include "tasks/embeddings.hpp"

namespace sluice {

/// A count sketch, as in the signal. It only copies a row that is narrow enough.
class Projection {
 public:
  Projection(int64_t from, int64_t most) : width_(std::min(from, most)), places_(from), signs_(from, 1) {
    std::iota(places_.begin(), places_.end(), 0);
    Random random(1);
    for (int64_t left = from; left > 0 && from > most; --left) {
      std::swap(places_[left - 1], places_[random.below(left)]);
      places_[left - 1] %= width_;
      signs_[left - 1] = random.below(2) == 0 ? 1.0F : -1.0F;
    }
  }

  int64_t width() const { return width_; }
  void write(const int16_t* steps, float scale, float* row) const {
    std::fill_n(row, width_, 0.0F);
    for (size_t i = 0; i < places_.size(); ++i) row[places_[i]] += signs_[i] * scale * static_cast<float>(steps[i]);
  }

 private:
  int64_t width_;
  std::vector<int64_t> places_;
  std::vector<float> signs_;
};

/// Each sample's latest embedding, whatever edits say of it. Empty if the run has none of that split. All splits of a
/// run share one space. It is narrowed by a random projection until they fit in 1 GiB together, but not below 256
/// values.
std::optional<Embeddings> read_embeddings(const RunReader& run, const std::string& split);

}  // namespace sluice
