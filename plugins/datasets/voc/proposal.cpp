#include "proposal.hpp"

#include "audit/recipes.hpp"
#include "layout.hpp"

namespace voc {
namespace {

bool holds_annotations(const fs::path& folder) {
  const std::vector<fs::path> files = fs::is_directory(folder) ? Layout(folder).files() : std::vector<fs::path>();
  return std::any_of(files.begin(), files.begin() + std::min<int64_t>(std::ssize(files), 20), [](const fs::path& file) {
    return sluice::to_utf8(sluice::read_file(file)).find("<annotation") != std::string::npos;
  });
}

}  // namespace

std::string propose(std::string_view json) {
  const audit::Request request = audit::Request::parse(json);
  if (request.asks_for_a_table() || !fs::is_directory(request.path)) return "";
  audit::Proposal proposal{.fit = audit::Fit::boxes, .train = request.path, .val = request.val};
  if (!holds_annotations(proposal.train)) {
    std::vector<fs::path> folders = sluice::subfolders_of(request.path);
    std::erase_if(folders, [](const fs::path& folder) { return !holds_annotations(folder); });
    proposal.train = folders.size() == 1 ? folders[0].string() : audit::only(folders, audit::Part::train);
    if (proposal.train.empty()) return "";
    if (proposal.val.empty() && folders.size() > 1) proposal.val = audit::only(folders, audit::Part::val);
    for (const fs::path& folder : folders) {
      if (folder != proposal.train && folder != proposal.val) proposal.note("leaving out ", folder);
    }
  }
  const Layout layout(proposal.train);
  audit::Json train{{"plugin", "voc"}, {"path", proposal.train}};
  audit::Json val = proposal.val.empty() ? audit::Json() : audit::Json{{"plugin", "voc"}, {"path", proposal.val}};
  proposal.count = std::ssize(layout.files());
  const bool has_lists = val.is_null() && fs::exists(layout.list("train")) && fs::exists(layout.list("val"));
  if (has_lists) {
    val = train;
    train["split"] = "train";
    val["split"] = "val";
    proposal.count = 1 + std::ranges::count(sluice::read_file(layout.list("train")), '\n');
  }
  proposal.note("taking ", proposal.train, " as boxes in Pascal VOC format",
                has_lists ? ", with only the photos in its lists train and val" : "",
                proposal.val.empty() ? "" : sluice::text(", and ", proposal.val, " for validation"));
  if (!has_lists && fs::is_directory(layout.lists()))
    proposal.note("taking every photo, since ", layout.lists(), " does not have both train.txt and val.txt");
  return audit::for_boxes(request, proposal, train, val);
}

}  // namespace voc
