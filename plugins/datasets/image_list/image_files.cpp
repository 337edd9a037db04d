#include "image_files.hpp"

#include <sluice/text_file.hpp>

#include "images/extensions.hpp"
#include "labels/spellings.hpp"

namespace image_list {

namespace fs = std::filesystem;

std::vector<std::string> Finder::candidates(std::string name) {
  std::error_code absent;
  if (fs::is_regular_file(folder_ / name, absent)) return {name};
  std::ranges::replace(name, '\\', '/');
  if (fs::is_regular_file(folder_ / name, absent)) return {name};
  const fs::path path = name;
  const auto [begin, end] = index_of(path.parent_path()).equal_range(sluice::composed(path.filename().string()));
  std::vector<std::string> found;
  for (auto entry = begin; entry != end; ++entry) found.push_back(path.parent_path() / entry->second);
  images::pass_over_originals(found);
  std::ranges::sort(found);
  return found;
}

const Finder::Index& Finder::index_of(const fs::path& subfolder) {
  const auto [known, is_new] = indices_.try_emplace(subfolder);
  Index& index = known->second;
  if (!is_new) return index;
  std::error_code absent;  // then its files are reported as missing
  for (fs::directory_iterator next(folder_ / subfolder, absent); !absent && next != fs::directory_iterator();
       next.increment(absent)) {
    const fs::path name = next->path().filename();
    std::error_code broken;
    // "1.xml" or "1.txt" beside "1.jpg" is no candidate.
    if (!images::has_photo_extension(name) || !next->is_regular_file(broken)) continue;
    index.emplace(sluice::composed(name.stem().string()), name);
    index.emplace(sluice::composed(name.string()), name);
  }
  return index;
}

}  // namespace image_list
