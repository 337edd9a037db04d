#include "proposal.hpp"

#include "annotations.hpp"
#include "audit/recipes.hpp"
#include "files.hpp"

namespace coco {
namespace {

using Path = std::filesystem::path;

bool looks_like_coco(const Path& file) {
  if (sluice::lower_case(file.extension().string()) != ".json" || !is_regular_file(file)) return false;
  const std::string contents = sluice::to_utf8(sluice::read_file(file, max_file_bytes));
  const auto has = [&](const char* key) { return contents.find(key) != std::string::npos; };
  return has("\"images\"") && has("\"file_name\"") && has("\"categories\"") && !has("\"num_keypoints\"");
}

/// `path` itself, or those in it and in its subfolders.
std::vector<Path> annotation_files(const Path& path) {
  std::vector<Path> found{path};
  if (is_directory(path)) {
    found = sluice::files_in(path, {".json"});
    for (const Path& folder : sluice::subfolders_of(path))
      std::ranges::copy(sluice::files_in(folder, {".json"}), std::back_inserter(found));
  }
  std::erase_if(found, [](const Path& file) { return !looks_like_coco(file); });
  return found;
}

/// As in "train.json", "instances_train2017.json" and "train/_annotations.coco.json".
audit::Part part_of(const Path& file) {
  const std::string stem = file.stem();
  for (const Path& name : {file, Path(stem.substr(stem.rfind('_') + 1)), file.parent_path()}) {
    if (audit::part_named(name) != audit::Part::other) return audit::part_named(name);
  }
  return audit::Part::other;
}

Path only_of(const std::vector<Path>& files, audit::Part part) {
  return std::ranges::count(files, part, part_of) == 1 ? *std::ranges::find(files, part, part_of) : Path();
}

/// The first of the usual places that holds its images. Those named for the file come first, since another split's
/// photos may have the same names. `given` is for the training set, and for a validation set without such a folder.
Path folder_of_images(const Path& file, const std::vector<Image>& images, const Path& given, bool is_training) {
  std::vector<Path> folders = folders_named_for(file);
  if (!images.empty() && images[0].file.find('/') != std::string::npos) {  // they say where they are
    for (const Path& base : {file.parent_path().parent_path(), file.parent_path()}) {
      if (std::error_code unreadable; exists(base / images[0].file, unreadable)) folders.insert(folders.begin(), base);
    }
  }
  if (!given.empty()) folders.insert(is_training ? folders.begin() : folders.end(), given);
  for (const Path& base : {file.parent_path(), file.parent_path().parent_path()})
    folders.insert(folders.end(), {base, base / "images", base / "data", base / "JPEGImages"});
  for (const Path& folder : folders) {
    if (holds_images(folder, images)) return folder;
  }
  throw sluice::BadInput(file, ": its images are in none of the usual places; name their folder with --images");
}

audit::Json dataset_for(const Path& file, const audit::Request& request, bool is_training, int64_t& count) {
  const std::string contents = sluice::read_text_file(file, max_file_bytes, request.encoding);
  const std::vector<Image> images =
      sluice::within(file.string(), [&] { return parse_annotations(contents, Shapes::boxes).images; });
  count = std::max<int64_t>(1, std::ssize(images));
  audit::Json dataset{{"plugin", "coco"},
                      {"task", "detection"},
                      {"annotations", file},
                      {"images", folder_of_images(file, images, request.images, is_training)}};
  if (!request.encoding.empty()) dataset["encoding"] = request.encoding;
  return dataset;
}

}  // namespace

std::string propose(std::string_view json) {
  const audit::Request request = audit::Request::parse(json);
  const std::vector<Path> files = request.asks_for_a_table() ? std::vector<Path>() : annotation_files(request.path);
  if (files.empty()) return "";
  const Path train = files.size() == 1 ? files[0] : only_of(files, audit::Part::train);
  if (train.empty())
    throw sluice::BadInput(request.path, ": has several COCO files, ", files, "; name one, and another with --val");
  Path val = files.size() == 1 ? Path() : only_of(files, audit::Part::val);
  if (!request.val.empty()) {
    const std::vector<Path> given = annotation_files(request.val);
    if (given.size() != 1)
      throw sluice::BadInput(request.val, ": is not one COCO file; name that of the validation set");
    val = given[0];
  }
  audit::Proposal proposal{.fit = audit::Fit::boxes};
  for (const Path& file : files) {
    if (file != train && file != val) proposal.note("leaving out ", file);
  }
  proposal.note("taking ", train, " as boxes in COCO format",
                val.empty() ? "" : sluice::text(", and ", val, " for validation"));
  const audit::Json validation = val.empty() ? audit::Json() : dataset_for(val, request, false, proposal.count);
  const audit::Json training = dataset_for(train, request, true, proposal.count);
  return audit::for_boxes(request, proposal, training, validation);
}

}  // namespace coco
