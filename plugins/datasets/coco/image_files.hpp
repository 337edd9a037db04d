// Where a COCO file's images are.
#pragma once

#include <filesystem>
#include <set>
#include <unordered_map>

#include "annotations.hpp"

namespace coco {

class ImageFiles {
 public:
  /// From the options "annotations" and "images".
  explicit ImageFiles(const sluice::Context& context) {
    namespace fs = std::filesystem;
    folder = context.has("images") ? fs::path(context.string("images"))
                                   : fs::path(context.string("annotations")).parent_path();
    if (!fs::is_directory(folder))
      throw sluice::BadInput(folder, ": is not a folder; \"images\" must name the one with the image files");
  }

  /// Returns the files that are listed more than once.
  std::vector<std::string> list(const std::vector<Image>& images) {
    std::unordered_map<std::string_view, std::string_view> file_by_last_part;
    std::vector<std::string> repeated;
    for (const Image& image : images) {
      names.push_back(image.file);
      const auto [entry, is_new] = file_by_last_part.emplace(last_part(image.file), image.file);
      if (is_new) continue;
      if (entry->second == image.file) {
        repeated.push_back(image.file);
      } else {
        shared_last_parts_.emplace(entry->first);
      }
    }
    return repeated;
  }

  /// Labelling tools often write a folder of their own into file_name. The last part alone will do, unless another
  /// image could be meant by it.
  std::string name_in_folder(size_t index) const {
    const std::string& name = names[index];
    const std::string_view last = last_part(name);
    std::error_code unreadable;
    if (last.size() == name.size() || shared_last_parts_.contains(last) || exists(folder / name, unreadable))
      return name;
    return exists(folder / last, unreadable) ? std::string(last) : name;
  }

  std::string locate(size_t index) const { return folder / name_in_folder(index); }

  std::filesystem::path folder;
  std::vector<std::string> names;

 private:
  static std::string_view last_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

  std::set<std::string, std::less<>> shared_last_parts_;
};

/// The start of a list that may be very long, for a message.
inline std::string first_few(std::span<const std::string> all) {
  constexpr size_t most = 20;
  return all.size() <= most ? sluice::text(all) : sluice::text(all.first(most), " and ", all.size() - most, " more");
}

inline void warn_of_repeated_files(const std::string& path, const std::vector<std::string>& repeated) {
  if (repeated.empty()) return;
  sluice::warn(path,
               ": these files are listed as several images, each with only its own annotations: ", first_few(repeated),
               "; give each file one image id");
}

}  // namespace coco
