#pragma once

#include <filesystem>

#include <sluice/data.hpp>

namespace image_folder {

/// Copies the images of `dataset`, whose ids are their paths from `root`, each into the folder of its class.
void write_folder_copy(const std::filesystem::path& root, const sluice::Dataset& dataset,
                       const sluice::Cleaning& cleaning);

/// See sluice_dataset.write_splits. There is one root for each split.
void write_whole_copy(const std::vector<std::filesystem::path>& roots, std::span<const sluice::SplitCopy> splits);

}  // namespace image_folder
