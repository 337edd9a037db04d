// The files of a cleaned copy.
#pragma once

#include <fstream>
#include <sluice/data.hpp>
#include <sluice/text_file.hpp>

namespace copying {

namespace fs = std::filesystem;

inline void write_bytes(const fs::path& file, std::string_view bytes) {
  std::ofstream stream(file, std::ios::binary);
  stream << bytes;
  stream.close();
  if (!stream) throw sluice::Error(file, ": cannot be written (", sluice::last_system_error(), "); free some space");
}

/// A real copy and never a link, so that nothing done to it later reaches the original.
inline void copy_sample(const fs::path& from, const fs::path& to) {
  std::error_code failure;
  fs::create_directories(to.parent_path(), failure);
  if (!failure) fs::copy_file(from, to, failure);
  if (failure) {
    throw sluice::BadInput(from, ": cannot be copied (", failure.message(),
                           "); repair it, discard it with sluice curate, or free some space");
  }
  fs::last_write_time(to, fs::last_write_time(from));
}

inline bool leads_outside(const fs::path& relative) {
  return relative.empty() || relative.is_absolute() || std::ranges::count(relative, "..") > 0;
}

/// Copies the images that the file `list` names, and names their folder as the option "images". `names` are relative to
/// `folder`. It keeps its place beside or below the list if it has one there, and else becomes "images".
inline void copy_listed_images(const sluice::Cleaning& cleaning, const fs::path& list, const fs::path& folder,
                               const std::set<std::string>& names) {
  if (const auto outside = std::ranges::find_if(names, leads_outside); outside != names.end()) {
    sluice::warn(list, ": names images by paths such as \"", *outside, "\", so the copy reads them where they are");
    cleaning.name_path("images", folder);
    return;
  }
  fs::path place = fs::canonical(folder).lexically_relative(fs::canonical(list.parent_path()));
  if (leads_outside(place)) place = "images";
  if (place == ".") place.clear();
  fs::create_directories(cleaning.folder / place);
  int64_t missing = 0;
  for (const std::string& name : names) {
    const fs::path copy = cleaning.folder / place / name;
    if (!fs::exists(folder / name)) {
      ++missing;
    } else if (!fs::exists(copy)) {  // "a.png" and "./a.png" are one file
      copy_sample(folder / name, copy);
    }
  }
  if (missing > 0) sluice::warn(folder, ": lacks ", missing, " of the listed images, and so does the copy");
  cleaning.name_path("images", place);
}

}  // namespace copying
