#include "folder_copy.hpp"
#include "folders/splits.hpp"
#include "images/class_names.hpp"
#include "images/extensions.hpp"
#include "images/reader.hpp"
#include "labels/sample_classes.hpp"
#include "listing.hpp"
#include "proposal.hpp"

namespace {

using namespace sluice;

class ImageFolder : public Dataset {
 public:
  static std::string propose(std::string_view request) { return image_folder::propose(request); }

  explicit ImageFolder(const Context& context) : reader_(context), names_(context) {
    const std::filesystem::path root = context.string("path");
    if (context.run().predicting != 0 && images::is_photo_file(root)) {
      task = SLUICE_UNLABELLED;
      prefix_ = root.parent_path() / "";
      ids = {root.filename()};
      count = 1;
      return;
    }
    if (!std::filesystem::exists(root)) throw BadInput(root, ": does not exist; check the path");
    if (!std::filesystem::is_directory(root))
      throw BadInput(root, ": is not a folder; name the one that has a subfolder for each class");
    prefix_ = root / "";
    image_folder::Listing listing(root);
    const std::vector<std::string>& loose = listing.loose;
    ids = std::move(listing.images);
    if (context.run().predicting != 0 && (!loose.empty() || !context.flag("labelled"))) {
      task = SLUICE_UNLABELLED;
      ids.insert(ids.begin(), loose.begin(), loose.end());
    } else {
      if (ids.empty())
        throw BadInput(root, ": has no images in subfolders; put each class's images in a subfolder named after it");
      if (!loose.empty()) {
        warn(root, ": leaving out ", loose[0], loose.size() > 1 ? text(" and ", loose.size() - 1, " more") : "",
             ", which no class's folder holds");
      }
      for (const auto& [name, end] : listing.folders) {
        labels.resize(end, std::ssize(classes));
        classes.push_back(name);
      }
    }
    count = std::ssize(ids);
  }

  /// Looks beyond the training samples, since those held out must be read as the same type.
  void fit(std::span<const int64_t> /*training*/) {
    require_classes();
    names_.unify(*this);
    reader_.fit(ids, [&](size_t index) { return prefix_ + ids[index]; });
  }
  std::string save() const { return images::Fitted{reader_.save(), classes, {}}.dump(); }
  void load(std::string_view saved) {
    const images::Fitted training = images::Fitted::parse(saved, classes);
    reader_.load(training.reader);
    names_.unify(*this, training.classes);
  }

  void read(sluice_sample& sample) const {
    reader_.read(prefix_ + ids[sample.index], sample);
    if (!labels.empty()) sample.target = make_array(&labels[sample.index], {});
  }

  Identity identify(int64_t index) {
    identified_file_.assign(prefix_).append(ids[index]);
    return {.target = class_identity(*this, index), .file = identified_file_.c_str()};
  }

  void write_copy(const Cleaning& cleaning) const { image_folder::write_folder_copy(prefix_, *this, cleaning); }

  static void write_splits(std::span<const SplitCopy> splits) {
    std::vector<std::filesystem::path> roots;
    for (const SplitCopy& split : splits) roots.emplace_back(split.as<ImageFolder>().prefix_);
    image_folder::write_whole_copy(roots, splits);
  }

 private:
  void require_classes() const {
    if (const auto odd = std::ranges::find_if_not(classes, is_utf8); odd != classes.end())
      throw BadInput(prefix_, to_utf8(*odd), ": its name is not UTF-8, so it cannot name a class; rename the folder");
    const std::vector<std::filesystem::path> folders(classes.begin(), classes.end());
    if (!image_folder::are_splits(folders)) return;
    const std::filesystem::path train = main_set_of(folders);
    throw BadInput(prefix_, ": its folders ", classes, R"( are splits, not classes; set "path" to )",
                   train.empty() ? "one of them" : prefix_ + train.string());
  }

  std::string prefix_;  ///< the root, ending in a slash
  images::Reader reader_;
  images::ClassNames names_;
  std::string identified_file_;
};

}  // namespace

SLUICE_PLUGIN(ImageFolder, .name = "image_folder",
              .help = "JPEG, PNG, WebP, TIFF, GIF, BMP, PGM and PPM images in a subfolder for each class",
              .options = images::Reader::options({{"path", SLUICE_VALUE_PATH, nullptr,
                                                   "The folder that holds the classes' folders"},
                                                  {"labelled", SLUICE_VALUE_BOOL, "true",
                                                   "false predicts on images in subfolders that are not classes"},
                                                  spellings_option}))
