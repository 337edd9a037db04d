// Which tables an audit trains and validates on.
#include "audit/other_kinds.hpp"
#include "dataset_folder.hpp"
#include "survey.hpp"

namespace tables {
namespace {

/// `path` itself, or the table in that folder that holds `part`. Its path is "" if there is none.
TablePath table_at(const fs::path& path, audit::Part part, const audit::Request& request) {
  if (!fs::is_directory(path)) return {path};
  const std::vector<fs::path> found = audit::tables_in(path);
  const DatasetFolder folder(path, request.subset);
  const auto is_json = [](const auto& split) {
    return !split.second.empty() && split.second[0].extension() == ".json";
  };
  // Any folder of photos may have JSON files, which are annotations.
  const bool has_splits = found.empty() && folder.names_its_splits && std::ranges::none_of(folder.splits, is_json);
  const bool is_asked_for = part == audit::Part::train && !request.split.empty();
  if (!folder.splits.empty() && (folder.is_laid_out || has_splits || is_asked_for)) {
    if (is_asked_for) return {path, request.split};
    for (const char* wanted : part == audit::Part::train ? std::vector{"train"} : std::vector{"validation", "test"}) {
      if (const std::string split = folder.split_called(wanted); !split.empty()) return {path, split};
    }
    if (folder.splits.size() == 1) return {path, folder.splits.begin()->first};
    throw sluice::BadInput(path, ": has the splits ", folder.split_names(), "; name one with --set data.",
                           part == audit::Part::train ? "train" : "val", ".split=NAME");
  }
  if (found.size() <= 1) return {found.empty() ? "" : found[0]};
  if (std::string named = audit::only(found, part); !named.empty()) return {named};
  throw sluice::BadInput(path, ": holds several tables, such as ", found[0].filename(), " and ", found[1].filename(),
                         "; name the one to audit");
}

}  // namespace

std::unique_ptr<Survey> Survey::of(const fs::path& path, const audit::Request& request) {
  if (request.text.empty()) audit::refuse_other_kinds(path);
  const TablePath table = table_at(path, audit::Part::train, request);
  return table.path.empty() ? nullptr : std::make_unique<Survey>(table, request);
}

bool Survey::can_validate(const std::string& split) const {
  Source source = sheet_.source();
  source.split = split;
  Sheet other(source);
  Readings readings = other.skipping_all();
  for (const Column* label : labels_) {
    if (other.find(label->name).empty()) return false;
    readings[other.find(label->name)] = Reading::label_text;
  }
  if (labels_.size() != 1) return true;
  other.parse(readings);
  // A test set whose labels are withheld has none, or the same mark in every row.
  return other.column(labels_[0]->name).words.size() > 1;
}

void Survey::add_splits(audit::Proposal& proposal) const {
  const Location& own = sheet_.location();
  proposal.dataset["split"] = own.split;
  const DatasetFolder folder(proposal.train, request_.subset);
  if (!own.subset.empty() && own.subset != "default") proposal.dataset["subset"] = own.subset;
  for (const char* wanted : {"validation", "test"}) {
    const std::string split = folder.split_called(wanted);
    if (!proposal.val.empty() || split.empty() || split == own.split || folder.splits.at(split).empty() ||
        !can_validate(split))
      continue;
    proposal.val = proposal.train;
    proposal.val_split = split;
  }
  std::vector<std::string> others = folder.split_names();
  std::erase(others, own.split);
  if (proposal.val == proposal.train) std::erase(others, proposal.val_split);
  proposal.note("taking the split \"", own.split, '"',
                proposal.val == proposal.train ? sluice::text(", and \"", proposal.val_split, "\" for validation") : "",
                others.empty() ? "" : sluice::text(", and leaving out ", others));
}

audit::Proposal Survey::locate(const char* plugin, audit::Fit fit) const {
  audit::Proposal proposal{
      .fit = fit, .count = sheet_.rows(), .dataset = {{"plugin", plugin}}, .train = sheet_.source().path};
  if (!request_.val.empty()) {
    const TablePath val = table_at(request_.val, audit::Part::val, request_);
    if (val.path.empty())
      throw sluice::BadInput(request_.val, ": holds no table; give --val one like ", proposal.train);
    proposal.val = val.path;
    proposal.val_split = val.split;
  }
  if (!sheet_.location().split.empty()) {
    add_splits(proposal);
  } else if (fs::is_directory(request_.path)) {
    const std::vector<fs::path> found = audit::tables_in(request_.path);
    if (request_.val.empty() && found.size() > 1) proposal.val = audit::only(found, audit::Part::val);
    for (const fs::path& table : found) {
      if (table != proposal.train && table != proposal.val)
        proposal.note("leaving out ", table, "; --val takes a second table, if it has labels");
    }
  }
  if (!request_.sheet.empty()) proposal.dataset["sheet"] = request_.sheet;
  if (!request_.encoding.empty()) proposal.dataset["encoding"] = request_.encoding;
  if (!request_.decimal.empty()) proposal.dataset["decimal"] = request_.decimal;
  if (!request_.quotes) proposal.dataset["quotes"] = false;
  return proposal;
}

}  // namespace tables
