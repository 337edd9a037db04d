#include "listing.hpp"

#include <algorithm>
#include <sluice/text_file.hpp>

#include "folders/splits.hpp"
#include "images/decode.hpp"
#include "images/extensions.hpp"

namespace image_folder {
namespace {

using namespace sluice;
namespace fs = std::filesystem;
using Names = std::set<std::string, std::less<>>;

/// What operating systems and file servers leave among people's files, besides hidden ones.
const Names litter{"__macosx",  "@eadir",      "$recycle.bin", "system volume information",
                   "thumbs.db", "desktop.ini", "lost+found",   "icon\r"};

/// Among photos these are strays, such as a page's logo. Where they are the most, they are the samples.
const Names artwork{".svg", ".ico", ".psd"};

std::string_view name_in(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string extension_of(std::string_view path) {
  const std::string_view name = name_in(path);
  return lower_case(name.substr(std::min(name.rfind('.'), name.size())));
}

}  // namespace

bool are_splits(const std::vector<fs::path>& folders) {
  std::set<std::string> words;
  size_t named = 0;
  bool has_bare_name = false;
  for (const fs::path& folder : folders) {
    const SplitName name(folder.filename());
    if (name.word.empty()) continue;
    ++named;
    words.insert(name.word);
    has_bare_name |= name.is_bare() && name.part() != "train";
  }
  const bool has_train = !only_named(folders, "train").empty();
  return words.size() >= 2 && (2 * named > folders.size() || (has_train && has_bare_name));
}

void Listing::Tally::add(const std::string& path, const std::string& kind) {
  ++counts_[kind];
  if (example_.empty() || path < example_) example_ = path;
}

std::string Listing::Tally::string() const {
  constexpr size_t most_kinds = 8;
  std::string all;
  size_t named = 0;
  size_t rest = 0;
  for (const auto& [kind, count] : counts_) {
    if (named++ < most_kinds) {
      all += text(all.empty() ? "" : ", ", count, ' ', kind);
    } else {
      rest += count;
    }
  }
  return text(all, rest > 0 ? text(" and ", rest, " more") : "", " (such as ", example_, ')');
}

Listing::Listing(fs::path root) : root_(std::move(root)) {
  for (Entry& entry : entries_of("")) {
    if (entry.is_folder) {
      add_class(entry.path);
    } else if (is_sample(entry)) {
      loose.push_back(std::move(entry.path));
    }
  }
  images::pass_over_originals(loose);
  report();
}

void Listing::add_class(const std::string& folder) {
  std::vector<std::string> found;
  add_images(folder + '/', {fs::canonical(root_)}, found);
  images::pass_over_originals(found);
  for (const std::string& path : artwork_) {
    if (artwork_.size() > found.size()) {
      images.push_back(path);
    } else {
      others_.add(path, extension_of(path));
    }
  }
  if (found.empty() && artwork_.empty()) {
    info(root_ / folder, ": has no images, so it is no class");
    return;
  }
  artwork_.clear();
  std::ranges::move(found, std::back_inserter(images));
  folders.push_back({folder, images.size()});
}

/// `folder` is empty, or ends in a slash.
std::vector<Listing::Entry> Listing::entries_of(const std::string& folder) {
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator next(root_ / folder, error); !error && next != fs::directory_iterator();
       next.increment(error)) {
    const std::string_view name = name_in(next->path().native());
    if (name.starts_with('.')) {
      const bool is_apple_metadata = name.starts_with("._");
      const std::string extension = extension_of(name);
      if (!is_apple_metadata && images::readable_extensions.contains(extension))
        hidden_.add(text(folder, name), extension);
    } else if (!litter.contains(lower_case(name))) {
      std::error_code broken;  // a broken link counts as a file, and is reported when it is read
      entries.push_back({text(folder, name), next->is_directory(broken), next->is_other(broken)});
    }
  }
  if (error) throw BadInput(root_ / folder, ": cannot be listed (", error.message(), "); check its permissions");
  std::ranges::sort(entries, {}, &Entry::path);
  return entries;
}

/// Follows links, except those that lead back into one of `above`.
void Listing::add_images(const std::string& folder, std::set<fs::path> above, std::vector<std::string>& found) {
  if (!above.insert(fs::canonical(root_ / folder)).second) return;
  for (Entry& entry : entries_of(folder)) {
    if (entry.is_folder) {
      add_images(entry.path + '/', above, found);
    } else if (artwork.contains(extension_of(entry.path))) {
      artwork_.push_back(std::move(entry.path));
    } else if (is_sample(entry)) {
      found.push_back(std::move(entry.path));
    }
  }
}

bool Listing::is_sample(const Entry& file) {
  const std::string extension = extension_of(file.path);
  if (file.is_special) {
    others_.add(file.path, "pipe or device");
    return false;
  }
  if (extension.empty()) return is_sample_by_contents(file.path);
  if (images::readable_extensions.contains(extension) || images::unreadable_extensions.contains(extension)) return true;
  others_.add(file.path, extension);
  return false;
}

bool Listing::is_sample_by_contents(const std::string& path) {
  const std::string start = images::start_of(root_ / path, images::signature_bytes);
  if (images::format_of(start) != images::Format::unknown || !images::unsupported_format(start).empty()) return true;
  others_.add(path, "without an extension");
  return false;
}

void Listing::report() const {
  Tally unreadable;
  for (const std::string& path : images) {
    const std::string extension = extension_of(path);
    if (!extension.empty() && !images::readable_extensions.contains(extension)) unreadable.add(path, extension);
  }
  if (!unreadable.empty())
    warn(root_, ": has images in formats that Sluice does not read: ", unreadable, "; convert them to PNG or TIFF");
  if (!hidden_.empty())
    warn(root_, ": leaving out hidden images: ", hidden_, "; remove the dot from the start of a name to use it");
  if (!others_.empty()) info(root_, ": passing over files that are not taken for images: ", others_);
}

}  // namespace image_folder
