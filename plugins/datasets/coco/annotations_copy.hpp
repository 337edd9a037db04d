#pragma once

#include <filesystem>
#include <set>

namespace coco {

/// Writes a file that parse_annotations has accepted again, without the `images`, their annotations, and the
/// `instances`, which are pairs of an image's id and an annotation's.
void write_annotations_copy(const std::string& path, const std::string& encoding, const std::filesystem::path& copy,
                            const std::set<std::string>& images,
                            const std::set<std::pair<std::string, std::string>>& instances);

}  // namespace coco
