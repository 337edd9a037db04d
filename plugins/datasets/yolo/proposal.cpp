#include "proposal.hpp"

#include <set>

#include "audit/recipes.hpp"
#include "description.hpp"

namespace yolo {

std::string propose(std::string_view json) {
  const audit::Request request = audit::Request::parse(json);
  const auto found_at = [&](const fs::path& path, const char* split) {
    return description_at(path, split, request.encoding);
  };
  const fs::path file = request.asks_for_a_table() ? "" : found_at(request.path, "train");
  if (file.empty()) return "";
  const Description description(file, request.encoding);
  const std::vector<fs::path> photos = description.photos_of("train");
  audit::Proposal proposal{.fit = audit::Fit::boxes, .count = std::max<int64_t>(1, std::ssize(photos))};
  audit::Json train{{"plugin", "yolo"}, {"path", file}, {"split", "train"}};
  if (!request.encoding.empty()) train["encoding"] = request.encoding;

  const fs::path own = found_at(request.val.empty() ? request.path : request.val, "val");
  const Description validation(own.empty() ? fs::path(request.val) : own, request.encoding);
  bool has_val = !validation.keys_of("val").empty();
  audit::Json val = train;
  val.update({{"path", validation.file()}, {"split", has_val || own == file ? "val" : "train"}});
  if (has_val && request.val.empty()) {
    // Roboflow's file names a validation set whether or not the export has one.
    std::vector<fs::path> others;
    if (sluice::guard([&] { others = validation.photos_of("val"); }) != SLUICE_OK)
      proposal.note("leaving out the validation set: ", sluice::host->error());
    const std::set<fs::path> trained(photos.begin(), photos.end());
    has_val = !std::ranges::all_of(others, [&](const fs::path& photo) { return trained.contains(photo); });
  }
  has_val |= !request.val.empty();
  proposal.note("taking ", file, " as boxes in YOLO format", has_val ? ", with its validation set" : "");
  std::vector<std::string> taken = description.keys_of("train");
  std::ranges::copy(description.keys_of("val"), std::back_inserter(taken));
  for (const auto& [key, entries] : description.splits) {
    if (std::ranges::count(taken, key) == 0) proposal.note("leaving out its ", key, " set");
  }
  return audit::for_boxes(request, proposal, train, has_val ? val : audit::Json());
}

}  // namespace yolo
