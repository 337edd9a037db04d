// A sample as a small JPEG.
#pragma once

#include <optional>
#include <sluice/data.hpp>
#include <string>

namespace sluice {

inline bool is_picture(const sluice_array& input) { return input.rank == 2 || input.rank == 3; }

/// A data URL, with the sample's masks drawn in. For one `instance`, it shows only that mask, and moves in on it.
std::string picture_url(const sluice_sample& sample, std::optional<int64_t> instance);

}  // namespace sluice
