#pragma once

#include <sluice/data.hpp>

namespace sluice {

/// What one photo's pixels say of its quality, before it is compared with any other.
struct PhotoStatistics {
  bool is_blank = false;
  bool has_bytes = false;  ///< then black is 0 and white 255; other types may have any scale
  float shorter_side = 0;  ///< in the photo's own pixels

  // Quantiles of its grey levels.
  float darkest = 0;
  float shadows = 0;  ///< at 5%
  float lower_quartile = 0;
  float upper_quartile = 0;
  float highlights = 0;  ///< at 99%
  float brightest = 0;

  /// The 4-norm of the grey levels' second differences over that of their first. It is about 1.2 for a step from one
  /// pixel to the next, and falls in inverse proportion as edges widen. Unlike the variance of the Laplacian it does
  /// not depend on contrast, and the fourth power leaves it to the strongest edges, however few they are.
  float sharpness = 0;
};

/// The input must be of rank 2 or 3, and have pixels.
PhotoStatistics measure_photo(const sluice_sample& sample);

}  // namespace sluice
