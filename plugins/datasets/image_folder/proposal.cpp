#include "proposal.hpp"

#include "audit/photo_giveaways.hpp"
#include "audit/recipes.hpp"
#include "folders/splits.hpp"
#include "images/extensions.hpp"
#include "listing.hpp"

namespace image_folder {
namespace {

using Path = std::filesystem::path;

/// What CVAT and Roboflow call the folder of the photos that have no label.
bool is_for_no_label(const std::string& folder) { return folder == "no_label" || folder == "Unlabeled"; }

/// As in CVAT's and Roboflow's exports of masks, which have the photos in one folder and what is drawn in others.
bool are_photos_and_masks(const std::vector<std::string>& folders) {
  const auto is_one_of = [](const std::set<std::string>& names) {
    return [names](const std::string& folder) { return names.contains(sluice::lower_case(folder)); };
  };
  return std::ranges::any_of(folders, is_one_of({"images", "image", "imgs", "img", "jpegimages", "pngimages"})) &&
         std::ranges::any_of(folders, is_one_of({"masks", "mask", "labels", "annotations", "segmentationclass",
                                                 "segmentationobject", "gt", "ground_truth"}));
}

/// Those that hold photos.
std::vector<std::string> classes_in(const Path& folder) {
  std::vector<std::string> names;
  for (const Path& each : sluice::subfolders_of(folder)) {
    if (!images::photos_in(each).empty()) names.push_back(each.filename());
  }
  return names;
}

/// Returns false if the folders are splits that have no classes within them.
bool choose_splits(const Path& root, audit::Proposal& proposal) {
  const std::vector<Path> folders = sluice::subfolders_of(root);
  std::vector<Path> named = folders;
  std::erase_if(named, [](const Path& folder) { return sluice::SplitName(folder.filename()).word.empty(); });
  // "train" is also a class among vehicles. It is a split only if the folders within it are classes.
  const Path main = are_splits(folders) ? sluice::main_set_of(named) : sluice::only_named(folders, "train");
  const Path train = main.empty() ? main : sluice::unwrapped(main);
  if (train.empty() || sluice::subfolders_of(train).size() < 2) return !are_splits(folders);
  proposal.train = train;
  for (const Path& folder : {sluice::only_named(folders, "val"), sluice::only_named(folders, "test")}) {
    if (!proposal.val.empty() || folder.empty() || folder == main) continue;
    const auto is_a_class = [&](const Path& each) { return exists(train / each.filename()); };
    for (const Path& inner : {folder, sluice::unwrapped(folder)}) {
      if (proposal.val.empty() && std::ranges::any_of(sluice::subfolders_of(inner), is_a_class)) proposal.val = inner;
    }
  }
  for (const Path& folder : folders) {
    if (folder != main && folder != proposal.val && sluice::unwrapped(folder) != proposal.val)
      proposal.note("leaving out ", folder);
  }
  return true;
}

}  // namespace

std::string propose(std::string_view json) {
  const audit::Request request = audit::Request::parse(json);
  if (request.asks_for_a_table() || !request.images.empty() || !std::filesystem::is_directory(request.path)) return "";

  const Path root = sluice::unwrapped(request.path);
  audit::Proposal proposal{
      .fit = audit::Fit::class_folders, .dataset = {{"plugin", "image_folder"}}, .train = root, .val = request.val};
  if (!choose_splits(root, proposal)) return "";

  const Listing listing(proposal.train);
  std::vector<std::string> classes;
  classes.reserve(listing.folders.size());
  for (const Listing::Folder& folder : listing.folders) classes.push_back(folder.name);
  if (classes.size() - std::ranges::count_if(classes, is_for_no_label) < 2) return "";
  if (are_photos_and_masks(classes)) {
    throw sluice::BadInput(proposal.train, ": its folders ", classes, " hold photos and their masks, not classes. ",
                           "Export the masks as COCO; if these are classes, write a config for `sluice train`");
  }
  std::set<std::string> ignored;
  std::ranges::copy_if(classes, std::inserter(ignored, ignored.end()), is_for_no_label);
  for (const std::string& name : request.val.empty() && !proposal.val.empty() ? classes_in(proposal.val) : classes) {
    const auto is_same = [&](const std::string& each) { return sluice::lower_case(each) == sluice::lower_case(name); };
    if (is_for_no_label(name) || std::ranges::none_of(classes, is_same)) ignored.insert(name);
  }
  for (const std::string& name : ignored) {
    proposal.dataset["ignore_label"].push_back(name);
    proposal.note("leaving out the photos in \"", name, "\", ",
                  is_for_no_label(name) ? "which have no label" : "a class that the training set lacks");
  }
  for (const std::filesystem::path& table : audit::tables_in(request.path))
    proposal.note("leaving out ", table, "; to take the labels from there, audit that file");
  proposal.count = std::ssize(listing.images);
  proposal.note("taking each folder in ", proposal.train, " as a class of photos",
                proposal.val.empty() ? "" : sluice::text(", and ", proposal.val, " for validation"));
  audit::PhotosByClass photos;
  for (size_t photo = 0; const Listing::Folder& folder : listing.folders) {
    for (; photo < folder.end; ++photo) photos[folder.name].push_back(photo);
  }
  audit::find_giveaways(photos, [&](size_t photo) { return proposal.train + '/' + listing.images[photo]; }, proposal);
  return audit::for_photos(request, proposal);
}

}  // namespace image_folder
