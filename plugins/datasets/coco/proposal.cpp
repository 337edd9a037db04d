#include "proposal.hpp"

#include "annotations.hpp"
#include "audit/recipes.hpp"
#include "files.hpp"

namespace coco {
namespace {

using Path = std::filesystem::path;

/// An export with several kinds of file has its boxes in the best of them. Keypoints are a lesser kind.
enum class Kind : uint8_t { other, lesser, instances };

Kind kind_of(const Path& file) {
  if (sluice::lower_case(file.extension().string()) != ".json" || !is_regular_file(file)) return Kind::other;
  const std::string contents = sluice::to_utf8(sluice::read_file(file, max_file_bytes));
  const auto has = [&](const char* key) { return contents.find(key) != std::string::npos; };
  if (!has("\"images\"") || !has("\"file_name\"") || !has("\"categories\"") || has("\"segments_info\""))
    return Kind::other;
  const std::string name = file.filename();
  if (name.starts_with("captions_") || name.starts_with("image_info_")) return Kind::other;
  return has("\"num_keypoints\"") || name.starts_with("stuff_") || name.starts_with("labels_") ? Kind::lesser
                                                                                               : Kind::instances;
}

/// `path` itself, or those in it and in its subfolders.
std::vector<Path> annotation_files(const Path& path) {
  std::vector<Path> found{path};
  if (is_directory(path)) {
    const Path root = sluice::unwrapped(path);
    found = sluice::files_in(root, {".json"});
    for (const Path& folder : sluice::subfolders_of(root)) {
      std::ranges::copy(sluice::files_in(folder, {".json"}), std::back_inserter(found));
      // CVAT's tasks, each exported by itself.
      if (!sluice::SplitName(folder.filename()).word.empty() && is_directory(folder / "annotations"))
        std::ranges::copy(sluice::files_in(folder / "annotations", {".json"}), std::back_inserter(found));
    }
  }
  std::map<Kind, std::vector<Path>> by_kind;
  for (const Path& file : found) by_kind[kind_of(file)].push_back(file);
  by_kind.erase(Kind::other);
  return by_kind.empty() ? std::vector<Path>() : by_kind.rbegin()->second;
}

/// Each file by what is named for its split, as in "instances_train2017.json" and "train/_annotations.coco.json".
struct NamedFiles {
  NamedFiles(std::vector<Path> all, const Path& root) : files(std::move(all)) {
    for (const Path& file : files) {
      const Path named = sluice::named_for_split(file.lexically_relative(root));
      names.push_back(named.empty() ? file : root / named);
    }
  }
  Path file_of(const Path& name) const {
    return name.empty() ? name : files.at(std::ranges::find(names, name) - names.begin());
  }

  std::vector<Path> files;
  std::vector<Path> names;
};

/// `given` is for the training set, and for a validation set that has no folder named for it.
Path require_images(const Path& file, const std::vector<Image>& images, const Path& given, bool is_training) {
  if (is_training && !given.empty() && holds_images(given, images)) return given;
  Path found = folder_of_images(file, images, given);
  if (!found.empty()) return found;
  throw sluice::BadInput(file, ": its images are in none of the usual places; name their folder with --images, or ",
                         "export the dataset with its images");
}

audit::Json dataset_for(const Path& file, const audit::Request& request, bool is_training, int64_t& count) {
  const std::string contents = sluice::read_text_file(file, max_file_bytes, request.encoding);
  const std::vector<Image> images =
      sluice::within(file.string(), [&] { return parse_annotations(contents, Shapes::boxes).images; });
  count = std::max<int64_t>(1, std::ssize(images));
  audit::Json dataset{{"plugin", "coco"},
                      {"task", "detection"},
                      {"annotations", file},
                      {"images", require_images(file, images, request.images, is_training)}};
  if (!request.encoding.empty()) dataset["encoding"] = request.encoding;
  return dataset;
}

}  // namespace

std::string propose(std::string_view json) {
  const audit::Request request = audit::Request::parse(json);
  const std::vector<Path> files = request.asks_for_a_table() ? std::vector<Path>() : annotation_files(request.path);
  if (files.empty()) return "";
  const NamedFiles named(files, request.path);
  const Path train = named.file_of(sluice::main_set_of(named.names));
  if (train.empty())
    throw sluice::BadInput(request.path, ": has several COCO files, ", files, "; name one, and another with --val");
  Path val = named.file_of(sluice::only_named(named.names, "val"));
  if (val == train) val.clear();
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
