// The folder in which plugins keep what is slow to prepare. Any number of ranks and runs may fill it at once.
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <xxhash.h>

#include <random>
#include <set>
#include <sluice/text_file.hpp>
#include <vector>

namespace sluice::python {

struct Close {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, Close>;

inline std::string variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets one once plugins exist
  return value == nullptr ? "" : value;
}

inline std::string digest(std::string_view bytes) {
  XXH128_canonical_t hash;
  XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes.data(), bytes.size()));
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const unsigned byte : hash.digest) hex += {digits[byte / 16], digits[byte % 16]};
  return hex;
}

namespace detail {

inline std::string file_fingerprint(const std::filesystem::path& path) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw BadInput(path, ": cannot be opened (", last_system_error(), "); check the path");
  std::vector<char> piece(size_t{1} << 20U);
  std::string so_far;
  while (std::feof(file.get()) == 0) {
    const size_t count = std::fread(piece.data(), 1, piece.size(), file.get());
    if (std::ferror(file.get()) != 0)
      throw BadInput(path, ": cannot be read (", last_system_error(), "); check the path");
    so_far = digest(so_far.append(digest({piece.data(), count})));
  }
  return so_far;
}

}  // namespace detail

/// SLUICE_CACHE, else XDG_CACHE_HOME/sluice, else ~/.cache/sluice.
inline std::filesystem::path cache_folder() {
  using std::filesystem::absolute;
  if (const std::string own = variable("SLUICE_CACHE"); !own.empty()) return absolute(own);
  if (const std::string shared = variable("XDG_CACHE_HOME"); !shared.empty()) return absolute(shared) / "sluice";
  if (const std::string home = variable("HOME"); !home.empty()) return absolute(home) / ".cache" / "sluice";
  throw BadInput("there is no home folder to keep a cache in; set SLUICE_CACHE to a folder");
}

/// For a key: it changes with a file's contents, or with the names and contents of the files directly in a folder.
inline std::string fingerprint(const std::filesystem::path& path) {
  std::error_code failure;
  if (!std::filesystem::is_directory(path, failure)) return detail::file_fingerprint(path);
  const std::filesystem::directory_iterator listing(path, failure);
  if (failure) throw BadInput(path, ": cannot be listed (", failure.message(), "); check its permissions");
  std::set<std::string> files;
  for (const auto& entry : listing) {
    if (entry.is_regular_file(failure))
      files.insert(text(entry.path().filename(), '/', detail::file_fingerprint(entry)));
  }
  return digest(text(files));
}

/// The folder of the cache's entry for `key`, which must spell out all that shapes the entry. If there is none yet,
/// `fill(folder)` writes its files, in one process while the others wait. An entry is there whole, or not at all.
template <class Fill>
std::filesystem::path cached(const std::string& kind, std::string_view key, const Fill& fill) {
  namespace fs = std::filesystem;
  fs::path entry = cache_folder() / kind / digest(key);
  std::error_code failure;
  if (fs::exists(entry, failure)) return entry;
  const auto refuse = [&](const std::string& why) {
    return BadInput(cache_folder(), ": the cache cannot be written (", why, "); set SLUICE_CACHE to another folder");
  };
  fs::create_directories(entry.parent_path(), failure);
  if (failure) throw refuse(failure.message());
  const File lock(std::fopen(text(entry, ".lock").c_str(), "ae"));
  if (!lock) throw refuse(last_system_error());
  int locking = 0;
  while ((locking = flock(fileno(lock.get()), LOCK_EX)) != 0 && errno == EINTR) {
  }
  if (fs::exists(entry, failure)) return entry;

  // The lock only spares work, and some file systems have none. So each process fills a folder of its own, as it must
  // anyway while a killed run's Python may still be writing, and the first to finish wins.
  const fs::path attempts = text(entry, ".partial");
  const fs::path partial = attempts / text(getpid(), '-', std::random_device()());
  const auto remove_attempts = [&] {
    std::error_code ignored;
    fs::remove_all(locking == 0 ? attempts : partial, ignored);
  };
  remove_attempts();
  fs::create_directories(partial, failure);
  if (failure) throw refuse(failure.message());
  try {
    fill(partial);
  } catch (...) {
    remove_attempts();
    throw;
  }
  fs::rename(partial, entry, failure);
  remove_attempts();
  if (failure && !fs::exists(entry)) throw refuse(failure.message());
  return entry;
}

}  // namespace sluice::python
