#include "proposal.hpp"

#include "audit/photo_giveaways.hpp"
#include "audit/recipes.hpp"
#include "listing.hpp"

namespace image_folder {

std::string propose(std::string_view json) {
  using audit::Part;
  const audit::Request request = audit::Request::parse(json);
  if (request.asks_for_a_table() || !request.images.empty() || !std::filesystem::is_directory(request.path)) return "";

  audit::Proposal proposal{.fit = audit::Fit::class_folders,
                           .dataset = {{"plugin", "image_folder"}},
                           .train = request.path,
                           .val = request.val};
  const std::vector<std::filesystem::path> folders = sluice::subfolders_of(request.path);
  // "train" is also a class among vehicles. It is a part only if the folders within it are classes.
  const std::string train = audit::only(folders, Part::train);
  if (!train.empty() && sluice::subfolders_of(train).size() >= 2) {
    proposal.train = train;
    for (const Part part : {Part::val, Part::test}) {
      const std::string folder = audit::only(folders, part);
      const auto is_a_class = [&](const std::filesystem::path& each) { return exists(train / each.filename()); };
      if (proposal.val.empty() && !folder.empty() && std::ranges::any_of(sluice::subfolders_of(folder), is_a_class))
        proposal.val = folder;
    }
    for (const std::filesystem::path& folder : folders) {
      if (folder != proposal.train && folder != proposal.val) proposal.note("leaving out ", folder);
    }
  } else if (!train.empty() && !(audit::only(folders, Part::val) + audit::only(folders, Part::test)).empty()) {
    return "";
  }

  const Listing listing(proposal.train);
  const auto ends_before_the_last = [&](const Listing::Folder& folder) {
    return folder.end > 0 && folder.end < listing.images.size();
  };
  const bool has_two_classes = std::ranges::any_of(listing.folders, ends_before_the_last);
  if (!has_two_classes) return "";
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
