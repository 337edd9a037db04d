// Metrics that are a plain distance between vectors.
#pragma once

#include "analysis/similarity/metric.hpp"
#include "analysis/similarity/sums.hpp"

namespace sluice::copies {

inline constexpr int64_t sketch_width = 256;
/// Short vectors are often alike by coincidence.
inline constexpr CopyRule rule_for_rows{.most_share = 0.4, .chance = 1e-5, .least_dimensions = 1, .least_radius = 0};
inline constexpr CopyRule rule_for_long_vectors{
    .most_share = 0.65, .chance = 1e-4, .least_dimensions = 1, .least_radius = 0};

/// A count sketch: each feature goes into one of the sums with a random sign, which keeps distances roughly.
inline void add_to_sketch(float* sketch, uint64_t hash, float value) {
  sketch[(hash >> 1U) % sketch_width] += (hash & 1U) == 0 ? value : -value;
}

Tensor lengths_of_rows(const Tensor& vectors);

template <class Base>
class VectorMetric : public Base {
 public:
  std::vector<Tensor> search_spaces() const override { return {vectors_}; }
  std::vector<float> distances(int32_t row, std::span<const int32_t> others) const override {
    constexpr int64_t in_a_cache_line = 16;
    for (const int32_t other : others) {  // they lie far apart, and are then waited for together
      for (int64_t i = 0; i < std::min<int64_t>(width_, 64); i += in_a_cache_line) __builtin_prefetch(at(other) + i);
    }
    std::vector<float> found;
    found.reserve(others.size());
    for (const int32_t other : others) found.push_back(std::sqrt(squared_distance(at(row), at(other), width_)));
    return found;
  }

 protected:
  explicit VectorMetric(Tensor vectors) : vectors_(std::move(vectors)) {}
  float* at(int32_t row) const { return values_ + (row * width_); }

  Tensor vectors_;
  int64_t width_ = vectors_.size(1);
  float* values_ = vectors_.data<float>();
};

/// Compares all numbers of all inputs.
class ValueMetric : public VectorMetric<InputMetric> {
 public:
  /// `width` is how many numbers a sample usually has.
  ValueMetric(int64_t rows, int64_t width, const CopyRule& rule);

  CopyRule rule() const override { return rule_; }
  double remoteness(double radius) const override { return std::log(radius); }
  void add(int32_t row, const Content& content) override;
  void finish() override;

 private:
  bool is_sketched_;
  CopyRule rule_;
};

/// What a model was given. It decides how near two embeddings must be: two texts on one subject are no copies.
enum class InputKind : uint8_t { picture, tokens, values, unknown };

/// Compares directions from the mean. `embeddings` is [rows, width], with zeros for the rows that lack one.
std::unique_ptr<Metric> make_embedding_metric(Tensor embeddings, int64_t present, InputKind kind);

}  // namespace sluice::copies
