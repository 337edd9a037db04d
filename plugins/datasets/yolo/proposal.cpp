#include "proposal.hpp"

#include "audit/recipes.hpp"
#include "description.hpp"

namespace yolo {

std::string propose(std::string_view json) {
  const audit::Request request = audit::Request::parse(json);
  const fs::path file = request.asks_for_a_table() ? "" : description_at(request.path);
  if (file.empty()) return "";
  const Description description(file);
  audit::Proposal proposal{.fit = audit::Fit::boxes,
                           .count = std::max<int64_t>(1, std::ssize(description.photos_of("train")))};
  const bool has_val = !request.val.empty() || (description.splits.contains("val") &&
                                                description.sources_of("val") != description.sources_of("train"));
  proposal.note("taking ", file, " as boxes in YOLO format", has_val ? ", with its validation set" : "");
  if (description.splits.contains("test")) proposal.note("leaving out its test set");
  const audit::Json val{
      {"plugin", "yolo"}, {"path", request.val.empty() ? file.string() : request.val}, {"split", "val"}};
  return audit::for_boxes(request, proposal, {{"plugin", "yolo"}, {"path", file}, {"split", "train"}},
                          has_val ? val : audit::Json());
}

}  // namespace yolo
