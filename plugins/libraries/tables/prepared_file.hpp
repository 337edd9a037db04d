// One file that Python prepares, kept in the cache with a checksum.
#pragma once

#include <fstream>

#include "python/python.hpp"

namespace tables {

inline void write_to_cache(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  file << bytes;
  file.close();
  if (file) return;
  throw sluice::BadInput(path, ": cannot be written (", sluice::last_system_error(),
                         "); free some space, or set SLUICE_CACHE");
}

/// The cache's file for `key`. If there is none, or it is damaged, `write(path)` makes it.
template <class Write>
std::filesystem::path prepared_path(const std::string& kind, std::string_view key, const Write& write) {
  namespace fs = std::filesystem;
  using sluice::python::fingerprint;
  const auto fill = [&](const fs::path& folder) {
    write(folder / "contents");
    std::ofstream(folder / "checksum") << fingerprint(folder / "contents");
  };
  const auto is_whole = [](const fs::path& entry) {
    return fs::exists(entry / "checksum") && fs::exists(entry / "contents") &&
           sluice::read_file(entry / "checksum") == fingerprint(entry / "contents");
  };
  const fs::path entry = sluice::python::cached(kind, key, fill);
  if (!is_whole(entry)) {
    sluice::warn(entry, ": is damaged, so it is made again");
    std::error_code ignored;
    fs::remove_all(entry, ignored);
    if (!is_whole(sluice::python::cached(kind, key, fill)))
      throw sluice::BadInput(entry, ": cannot be made again; set SLUICE_CACHE to another folder");
  }
  return entry / "contents";
}

/// Its contents.
template <class Write>
std::string prepared_file(const std::string& kind, std::string_view key, const Write& write) {
  return sluice::read_file(prepared_path(kind, key, write));
}

}  // namespace tables
