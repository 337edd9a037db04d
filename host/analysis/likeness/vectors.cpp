#include "analysis/likeness/vectors.hpp"

#include "analysis/likeness/numbers.hpp"
#include "analysis/likeness/sums.hpp"

namespace sluice {
namespace {

constexpr int64_t sketch_width = 256;
/// Rows of a table are often alike by coincidence, as when they share all their categories.
constexpr CopyRule rule_for_rows{.most_share = 0.4, .chance = 1e-5, .least_dimensions = 1, .least_reach = 0};
constexpr CopyRule rule_for_long_vectors{.most_share = 0.65, .chance = 1e-4, .least_dimensions = 1, .least_reach = 0};

/// A count sketch: each feature goes into one of the sums with a random sign, which keeps distances roughly.
void add_to_sketch(float* sketch, uint64_t hash, float value) {
  sketch[(hash >> 1U) % sketch_width] += (hash & 1U) == 0 ? value : -value;
}

Tensor lengths_of_rows(const Tensor& vectors) {
  return call<"aten::clamp_min">(call<"aten::linalg_vector_norm">(vectors, 2, Shape{1}, true), 1e-30);
}

template <class Base>
class VectorLikeness : public Base {
 public:
  std::vector<Tensor> search_spaces() const override { return {vectors_}; }
  std::vector<float> distances(int32_t row, std::span<const int32_t> others) const override {
    std::vector<float> found;
    for (const int32_t other : others) found.push_back(std::sqrt(squared_distance(at(row), at(other), width_)));
    return found;
  }

 protected:
  explicit VectorLikeness(Tensor vectors) : vectors_(std::move(vectors)) {}
  float* at(int32_t row) const { return values_ + (row * width_); }

  Tensor vectors_;
  int64_t width_ = vectors_.size(1);
  float* values_ = vectors_.data<float>();
};

class TokenLikeness : public VectorLikeness<InputLikeness> {
 public:
  explicit TokenLikeness(int64_t rows) : VectorLikeness(zeros({rows, sketch_width})) {}

  CopyRule rule() const override {
    return {.most_share = 0.6, .chance = 1e-3, .least_dimensions = 8, .least_reach = 1.1};
  }
  double remoteness(double reach) const override { return remoteness_of_unit_vectors(reach); }

  int64_t samples_to_survey() const override { return 5000; }
  void survey(const sluice_array& input) override {
    ++surveyed_;
    for (const uint64_t phrase : phrases_in(input)) ++texts_with_[slot_of(phrase)];
  }

  void add(int32_t row, std::span<const sluice_array> inputs) override {
    // Without this limit, an edit would outweigh the words that a group of copies shares.
    constexpr float rarest = 30;
    for (const uint64_t phrase : phrases_in(inputs[0])) {
      const float rarity = (surveyed_ + 1) / std::max(texts_with_[slot_of(phrase)], 1.0F);
      add_to_sketch(at(row), phrase, std::log(std::min(rarity, rarest)));
    }
  }
  void finish() override { call<"aten::div_.Tensor">(vectors_, lengths_of_rows(vectors_)); }

 private:
  static constexpr unsigned slot_bits = 20;
  static size_t slot_of(uint64_t phrase) { return phrase >> (64 - slot_bits); }

  /// A hash of each token and of each pair, once.
  static std::vector<uint64_t> phrases_in(const sluice_array& input) {
    const std::vector<float> tokens = finite_numbers(input);
    std::vector<uint64_t> phrases;
    uint64_t before = 0;
    for (const float token : tokens) {
      const uint64_t own = Random(std::llrint(token)).next();
      phrases.push_back(own);
      if (before != 0) phrases.push_back(Random(before + (3 * own)).next());
      before = own;
    }
    std::ranges::sort(phrases);
    phrases.erase(std::ranges::unique(phrases).begin(), phrases.end());
    return phrases;
  }

  float surveyed_ = 0;
  std::vector<float> texts_with_ = std::vector<float>(size_t{1} << slot_bits);
};

class ValueLikeness : public VectorLikeness<InputLikeness> {
 public:
  ValueLikeness(int64_t rows, int64_t width)
      : VectorLikeness(zeros({rows, std::clamp<int64_t>(width, 1, sketch_width)})),
        is_sketched_(width > sketch_width) {}

  CopyRule rule() const override { return most_set_ >= 64 ? rule_for_long_vectors : rule_for_rows; }
  double remoteness(double reach) const override { return std::log(reach); }

  int64_t samples_to_survey() const override { return 100; }
  void survey(const sluice_array& input) override {
    const std::vector<float> values = finite_numbers(input);
    most_set_ = std::max(most_set_, std::ssize(values) - std::ranges::count(values, 0.0F));
  }

  void add(int32_t row, std::span<const sluice_array> inputs) override {
    int64_t place = 0;
    for (const sluice_array& input : inputs) {
      for (const float value : finite_numbers(input)) {
        if (is_sketched_) {
          add_to_sketch(at(row), Random(place++).next(), value);
        } else {
          at(row)[place++ % width_] += value;
        }
      }
    }
  }

  /// A column in large units must not drown the others, nor may one that is rarely set be blown up.
  void finish() override {
    if (vectors_.size(0) < 2) return;
    call<"aten::sub_.Tensor">(vectors_, mean(vectors_, 0));
    call<"aten::div_.Tensor">(vectors_, call<"aten::clamp_min">(call<"aten::std.dim">(vectors_, Shape{0}), 1.0));
  }

 private:
  bool is_sketched_;
  int64_t most_set_ = 0;  ///< how many of a sample's values are not 0
};

class EmbeddingLikeness : public VectorLikeness<Likeness> {
 public:
  EmbeddingLikeness(Tensor embeddings, int64_t present, InputKind kind)
      : VectorLikeness(std::move(embeddings)), kind_(kind) {
    call<"aten::sub_.Tensor">(vectors_, sum(vectors_, 0) / present);
    if (kind != InputKind::values) call<"aten::div_.Tensor">(vectors_, lengths_of_rows(vectors_));
  }

  CopyRule rule() const override {
    if (kind_ == InputKind::values) return rule_for_rows;
    if (kind_ == InputKind::unknown) return rule_for_long_vectors;
    return {.most_share = kind_ == InputKind::picture ? 0.7 : 0.4,
            .chance = 3e-4,
            .least_dimensions = 2,
            .least_reach = 0.02};
  }
  double remoteness(double reach) const override {
    return kind_ == InputKind::values ? std::log(reach) : remoteness_of_unit_vectors(reach);
  }

 private:
  InputKind kind_;
};

}  // namespace

double remoteness_of_unit_vectors(double reach) { return -std::log(std::max(1 - (reach * reach / 2), 0.01)); }

std::unique_ptr<InputLikeness> make_token_likeness(int64_t rows) { return std::make_unique<TokenLikeness>(rows); }

std::unique_ptr<InputLikeness> make_value_likeness(int64_t rows, int64_t width) {
  return std::make_unique<ValueLikeness>(rows, width);
}

std::unique_ptr<Likeness> make_embedding_likeness(Tensor embeddings, int64_t present, InputKind kind) {
  return std::make_unique<EmbeddingLikeness>(std::move(embeddings), present, kind);
}

}  // namespace sluice
