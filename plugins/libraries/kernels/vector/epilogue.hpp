// What is done to a tile's sums on their way to memory.
#pragma once

#include "math.hpp"

namespace kernels {
namespace {

/// Rows of sums, each for the same columns of one pixel.
struct Sums {
  const float* values;
  int64_t pitch;
  const int64_t* targets;  ///< the offset of each row's first value
  int64_t rows;
  int64_t column;
  int64_t columns;
};

[[gnu::noinline]] inline void finish(const Sums& given, const Epilogue& epilogue, Values target) {
  const Sums sums = given;
  const Epilogue e = epilogue;
  with_type(target, [&]<class T>() {
    with_activation(e.activation, [&]<Activation::Kind Kind>() {
      in_vectors(sums.columns, [&](int64_t c, Part part) {
        const Vec scale = e.scale != nullptr ? part.load(e.scale + sums.column + c) : splat(1);
        const Vec shift = e.scale != nullptr ? part.load(e.shift + sums.column + c) : Vec{};
        for (int64_t r = 0; r < sums.rows; ++r) {
          const int64_t at = sums.targets[r] + c;
          Vec value = (load(sums.values + (r * sums.pitch) + c) * scale) + shift;
          if (e.residual) value += part.load(as<T>(e.residual) + at);
          part.store(as<T>(target) + at, activate<Kind>(e.activation, value).y);
        }
      });
    });
  });
}

}  // namespace
}  // namespace kernels
