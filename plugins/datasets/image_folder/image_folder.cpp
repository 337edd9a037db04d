#include <fstream>
#include <set>
#include <sluice/text_file.hpp>

#include "images/image.hpp"

namespace {

using namespace sluice;
namespace fs = std::filesystem;

/// What operating systems and file servers leave among people's files.
bool is_litter(const fs::path& path) {
  static const std::set<std::string> names{"__macosx",  "@eadir",      "$recycle.bin", "system volume information",
                                           "thumbs.db", "desktop.ini", "lost+found",   "icon\r"};
  const std::string name = lower_case(path.filename().string());
  return name.starts_with('.') || names.contains(name);
}

/// Formats that cannot be decoded count too, so that they are reported instead of quietly left out.
bool is_image(const fs::path& path) {
  static const std::set<std::string> extensions{".jpg",  ".jpeg", ".jpe", ".jfif", ".png",  ".apng",
                                                ".webp", ".bmp",  ".gif", ".tif",  ".tiff", ".heic",
                                                ".heif", ".avif", ".jxl", ".ppm",  ".pgm"};
  if (path.has_extension()) return extensions.contains(lower_case(path.extension().string()));
  std::array<char, 4> start{};
  std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  const std::string_view bytes(start.data(), start.size());
  return bytes.starts_with("\xff\xd8") || bytes == "\x89PNG";
}

class ImageFolder : public Dataset {
 public:
  explicit ImageFolder(const Context& context) : root_(context.string("path")), reader_(context) {
    if (!fs::is_directory(root_))
      throw BadInput(root_, ": is not a folder; name the one that has a subfolder for each class");
    std::vector<std::string> loose;
    for (const fs::directory_entry& entry : entries_of(root_)) {
      if (entry.is_directory()) {
        classes.push_back(entry.path().filename());
        add_images(entry.path(), {fs::canonical(root_)});
        if (labels.size() == ids.size()) warn(entry.path(), ": has no images, but counts as a class");
        labels.resize(ids.size(), std::ssize(classes) - 1);
      } else if (is_image(entry.path())) {
        loose.push_back(entry.path().filename());
      }
    }
    if (context.run().predicting != 0 && (!loose.empty() || !context.flag("labelled"))) {
      task = SLUICE_UNLABELLED;
      classes.clear();
      labels.clear();
      ids.insert(ids.begin(), loose.begin(), loose.end());
    } else if (ids.empty()) {
      throw BadInput(root_, ": has no images in subfolders; put each class's images in a subfolder named after it");
    } else if (!loose.empty()) {
      warn(root_, ": leaving out ", loose[0], loose.size() > 1 ? text(" and ", loose.size() - 1, " more") : "",
           ", which no class's folder holds");
    }
    count = std::ssize(ids);
  }

  void read(sluice_sample& sample) const {
    reader_.read(root_ / ids[sample.index], sample);
    if (!labels.empty()) sample.target = make_array(&labels[sample.index], {});
  }

 private:
  static std::vector<fs::directory_entry> entries_of(const fs::path& folder) {
    std::vector<fs::directory_entry> entries;
    std::error_code error;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
      if (!is_litter(entry.path())) entries.push_back(entry);
    }
    if (error) throw BadInput(folder, ": cannot be listed (", error.message(), "); check its permissions");
    std::ranges::sort(entries, {},
                      [](const fs::directory_entry& entry) -> const std::string& { return entry.path().native(); });
    return entries;
  }

  /// Follows links, except those that lead back into one of `above`.
  void add_images(const fs::path& folder, std::set<fs::path> above) {
    if (!above.insert(fs::canonical(folder)).second) return;
    for (const fs::directory_entry& entry : entries_of(folder)) {
      std::error_code broken;  // a broken link counts as a file, and is reported when it is read
      if (entry.is_directory(broken)) {
        add_images(entry.path(), above);
      } else if (!entry.is_other(broken) && is_image(entry.path())) {
        ids.push_back(entry.path().lexically_relative(root_));
      }
    }
  }

  fs::path root_;
  images::Reader reader_;
};

}  // namespace

SLUICE_PLUGIN(ImageFolder, .name = "image_folder", .help = "JPEG, PNG and WebP images in a subfolder for each class",
              .options = images::Reader::options({{"path", SLUICE_VALUE_PATH, nullptr,
                                                   "The folder that holds the classes' folders"},
                                                  {"labelled", SLUICE_VALUE_BOOL, "true",
                                                   "false predicts on images in subfolders that are not classes"}}))
