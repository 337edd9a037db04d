#include "proposal.hpp"

#include <set>

#include "audit/recipes.hpp"
#include "description.hpp"

namespace yolo {

std::string propose(std::string_view json) {
  const audit::Request request = audit::Request::parse(json);
  const fs::path file = request.asks_for_a_table() ? "" : description_at(request.path);
  if (file.empty()) return "";
  const Description description(file, request.encoding);
  const std::vector<fs::path> photos = description.photos_of("train");
  audit::Proposal proposal{.fit = audit::Fit::boxes, .count = std::max<int64_t>(1, std::ssize(photos))};
  const std::set<fs::path> trained(photos.begin(), photos.end());
  const auto is_trained = [&](const fs::path& photo) { return trained.contains(photo); };
  const bool has_val = !request.val.empty() || (description.splits.contains("val") &&
                                                !std::ranges::all_of(description.photos_of("val"), is_trained));
  proposal.note("taking ", file, " as boxes in YOLO format", has_val ? ", with its validation set" : "");
  if (description.splits.contains("test")) proposal.note("leaving out its test set");
  audit::Json train{{"plugin", "yolo"}, {"path", file}, {"split", "train"}};
  if (!request.encoding.empty()) train["encoding"] = request.encoding;
  audit::Json val = train;
  val["split"] = "val";
  if (!request.val.empty()) {
    val["path"] = request.val;
    const fs::path own = description_at(request.val);
    if (!own.empty() && own != file && !Description(own, request.encoding).splits.contains("val"))
      val["split"] = "train";
  }
  return audit::for_boxes(request, proposal, train, has_val ? val : audit::Json());
}

}  // namespace yolo
