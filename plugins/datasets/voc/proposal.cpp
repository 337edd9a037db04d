#include "proposal.hpp"

#include <sstream>

#include "annotation.hpp"
#include "audit/recipes.hpp"
#include "folders/splits.hpp"
#include "layout.hpp"

namespace voc {
namespace {

bool holds_annotations(const fs::path& folder) {
  const std::vector<fs::path> files = fs::is_directory(folder) ? Layout(folder).files() : std::vector<fs::path>();
  return std::any_of(files.begin(), files.begin() + std::min<int64_t>(std::ssize(files), 20), [](const fs::path& file) {
    return sluice::to_utf8(sluice::read_file(file)).find("<annotation") != std::string::npos;
  });
}

bool has_own_photos(const fs::path& list, const fs::path& other) {
  const auto lines_in = [](const fs::path& file) {
    std::istringstream stream(sluice::read_file(file));
    std::set<std::string> lines;
    for (std::string line; std::getline(stream, line);) lines.insert(line.substr(0, line.find('\r')));
    lines.erase("");
    return lines;
  };
  return !std::ranges::includes(lines_in(other), lines_in(list));
}

/// Files that cannot be read are reported when the run opens them.
std::set<std::string> classes_in(const std::vector<fs::path>& files, const std::string& encoding) {
  std::set<std::string> names;
  for (const fs::path& file : files) {
    sluice::guard([&] {
      for (const Object& object : parse_annotation(sluice::read_text_file(file, max_file_bytes, encoding)).objects)
        names.insert(object.name);
    });
  }
  return names;
}

}  // namespace

std::string propose(std::string_view json) {
  const audit::Request request = audit::Request::parse(json);
  if (request.asks_for_a_table() || !fs::is_directory(request.path)) return "";
  audit::Proposal proposal{.fit = audit::Fit::boxes, .train = request.path, .val = request.val};
  if (!holds_annotations(proposal.train)) {
    const fs::path inner = sluice::unwrapped(request.path);
    std::vector<fs::path> folders = holds_annotations(inner) ? std::vector{inner} : sluice::subfolders_of(inner);
    std::erase_if(folders, [](const fs::path& folder) { return !holds_annotations(folder); });
    proposal.train = sluice::main_set_of(folders);
    if (proposal.train.empty()) return "";
    if (const fs::path val = sluice::only_named(folders, "val"); proposal.val.empty() && val != proposal.train)
      proposal.val = val;
    for (const fs::path& folder : folders) {
      if (folder != proposal.train && folder != proposal.val) proposal.note("leaving out ", folder);
    }
  }
  const Layout layout(proposal.train);
  audit::Json train{{"plugin", "voc"}, {"path", proposal.train}};
  audit::Json val = proposal.val.empty() ? audit::Json() : audit::Json{{"plugin", "voc"}, {"path", proposal.val}};
  proposal.count = std::ssize(layout.files());
  if (!request.encoding.empty()) train["encoding"] = request.encoding;
  if (!request.encoding.empty() && !val.is_null()) val["encoding"] = request.encoding;
  const bool has_lists = val.is_null() && fs::exists(layout.list("train")) && fs::exists(layout.list("val")) &&
                         has_own_photos(layout.list("val"), layout.list("train"));
  const bool has_subfolders =
      val.is_null() && !has_lists && !layout.subfolder("train").empty() && !layout.subfolder("val").empty();
  if (has_lists || has_subfolders) {
    val = train;
    train["split"] = "train";
    val["split"] = "val";
  }
  if (has_lists) proposal.count = 1 + std::ranges::count(sluice::read_file(layout.list("train")), '\n');
  // The files have no list of classes, and a rare one may be only among the validation photos.
  if (!val.is_null())
    train["classes"] = classes_in(Layout::of(val["path"].get<std::string>(), "val").files(), request.encoding);
  proposal.note("taking ", proposal.train, " as boxes in Pascal VOC format",
                has_lists ? ", with only the photos in its lists train and val" : "",
                has_subfolders ? ", with only the photos in its folders for train and val" : "",
                proposal.val.empty() ? "" : sluice::text(", and ", proposal.val, " for validation"));
  if (val.is_null() && fs::is_directory(layout.lists()))
    proposal.note("taking every photo, since ", layout.lists(),
                  " does not have a train.txt and a val.txt of other photos");
  return audit::for_boxes(request, proposal, train, val);
}

}  // namespace voc
