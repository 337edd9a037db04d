#pragma once

#include <filesystem>

#include <sluice/data.hpp>

namespace image_folder {

/// Copies the images of `dataset`, whose ids are their paths from `root`, each into the folder of its class.
void write_folder_copy(const std::filesystem::path& root, const sluice::Dataset& dataset,
                       const sluice::Cleaning& cleaning);

}  // namespace image_folder
