// One way to tell how alike two samples are. Samples are rows here: their places among those of all splits.
#pragma once

#include <memory>
#include <sluice/data.hpp>
#include <sluice/tensor.hpp>

namespace sluice {

/// Two samples are copies if their distance is below a share of their reach: the distance to ordinary neighbours.
struct CopyRule {
  double most_share;
  /// In d dimensions, a neighbour falls within a share s by chance with odds that go as s^d. The share is lowered until
  /// s^d is this.
  double chance;
  double least_dimensions;
  /// Copies that outnumber the neighbours that are looked at would otherwise set each other's reach.
  double least_reach;
  /// Where most samples look alike, as silhouettes do, the least reach sinks with the usual one, but not below this.
  double least_reach_among_lookalikes = least_reach;
};

class Likeness {
 public:
  virtual ~Likeness() = default;

  virtual CopyRule rule() const = 0;
  /// Spaces in which copies lie close together, each float32 [rows, width].
  virtual std::vector<Tensor> search_spaces() const = 0;
  /// The distances from `row` to each of `others`. [any thread]
  virtual std::vector<float> distances(int32_t row, std::span<const int32_t> others) const = 0;
  /// A reach, on a scale where ordinary samples have no long tail.
  virtual double remoteness(double reach) const = 0;
};

/// One that is made from the samples' inputs.
class InputLikeness : public Likeness {
 public:
  /// How many samples it wants to see before any is added.
  virtual int64_t samples_to_survey() const { return 0; }
  virtual void survey(const sluice_array& /*input*/) {}
  /// [any thread, for different rows]
  virtual void add(int32_t row, std::span<const sluice_array> inputs) = 0;
  virtual void finish() {}
};

/// Of vectors of length 1, whose distances cannot grow beyond those of unrelated ones.
double remoteness_of_unit_vectors(double reach);

}  // namespace sluice
