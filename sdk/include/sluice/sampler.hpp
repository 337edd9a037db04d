// Writing a sampler.
#pragma once

#include <sluice/sampler.h>

#include <cmath>

#include "data.hpp"

namespace sluice {

/// Not std::shuffle, whose order differs between standard libraries: a resumed run must find the same one.
inline void shuffle(std::span<int64_t> order, Random& random) {
  for (int64_t left = std::ssize(order); left > 1; --left) std::swap(order[left - 1], order[random.below(left)]);
}

/// See sluice_epoch.
class Epoch {
 public:
  explicit Epoch(const sluice_epoch& raw) : raw_(&raw) {}
  const sluice_epoch& raw() const { return *raw_; }
  int64_t number() const { return raw_->number; }
  int64_t epochs() const { return raw_->epochs; }
  std::vector<int64_t> samples() const { return {raw_->samples, raw_->samples + raw_->sample_count}; }
  std::vector<int64_t> classes_of(int64_t sample) const {
    const int64_t* classes = nullptr;
    int64_t count = 0;
    check(raw_->classes(raw_->self, sample, &classes, &count));
    return {classes, classes + count};
  }
  /// By sample, with `otherwise` for one that has no value.
  std::vector<double> recorded(const char* column, double otherwise = NAN) const {
    const double* values = nullptr;
    check(raw_->recorded(raw_->self, column, &values));
    std::vector<double> latest(values, values + raw_->dataset_count);
    std::ranges::replace_if(latest, [](double value) { return std::isnan(value); }, otherwise);
    return latest;
  }

 private:
  const sluice_epoch* raw_;
};

/// Write `std::vector<int64_t> choose(const Epoch&, Random&)`.
struct Sampler {
  static constexpr int32_t kind = SLUICE_KIND_SAMPLER;
  using Table = sluice_sampler;

  /// See SLUICE_SAMPLER_SHUFFLES.
  bool shuffles = false;

  template <class Plugin>
  static Table make_table(const Sampler& sampler) {
    const auto choose = [](void* self, const sluice_epoch* epoch) {
      return guard([&] {
        Random random(epoch->seed);
        const std::vector<int64_t> chosen = static_cast<Plugin*>(self)->choose(Epoch(*epoch), random);
        check(epoch->add(epoch->self, chosen.data(), std::ssize(chosen)));
      });
    };
    return {
        .size = sizeof(Table), .choose = choose, .flags = sampler.shuffles ? uint32_t{SLUICE_SAMPLER_SHUFFLES} : 0U};
  }
};

}  // namespace sluice
