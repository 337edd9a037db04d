#include "proposal.hpp"

#include "audit/recipes.hpp"
#include "folders/patterns.hpp"
#include "folders/splits.hpp"
#include "labels.hpp"

namespace webdataset {

using namespace sluice;
namespace fs = std::filesystem;

namespace {

using ShardsBySplit = std::map<std::string, std::vector<fs::path>>;

/// By the word in their own names, or else in their folder's.
void find_shards(const fs::path& folder, const std::string& split, int depth, ShardsBySplit& found) {
  for (const fs::path& shard : shards_in(folder)) {
    const std::string own = SplitName(shard.filename()).word;
    found[own.empty() ? split : own].push_back(shard);
  }
  if (depth == 0) return;
  for (const fs::path& below : subfolders_of(folder)) {
    const std::string word = SplitName(below.filename()).word;
    if (!word.empty() || below.filename() == "data" || below.filename() == "shards")
      find_shards(below, word.empty() ? split : word, depth - 1, found);
  }
}

/// A path that stands for just these shards.
std::string path_for(const std::vector<fs::path>& shards) {
  if (shards.size() == 1) return shards[0];
  const fs::path folder = shards[0].parent_path();
  if (shards_in(folder) == shards) return folder;
  const std::string& first = shards.front().native();
  const std::string start(first.begin(), std::ranges::mismatch(first, shards.back().native()).in1);
  std::string pattern = start.substr(0, start.find_last_not_of("0123456789") + 1) + "*.tar";
  if (files_matching(pattern) == shards) return pattern;
  std::string list;
  for (const fs::path& shard : shards) list += text(list.empty() ? "" : ",", shard.native().substr(start.size()));
  return text(start, '{', list, '}');
}

/// Takes the shards of the first of those splits that has any.
std::string take_split(ShardsBySplit& found, std::initializer_list<const char*> words) {
  for (const char* word : words) {
    if (const auto split = found.extract(word)) return path_for(split.mapped());
  }
  return "";
}

bool names_shards(const fs::path& path) {
  const std::string name = lower_case(path.filename().string());
  return name.ends_with(".tar") || name.ends_with(".tgz") || name.find(".tar.") != std::string::npos;
}

}  // namespace

std::string propose(std::string_view json) {
  const audit::Request request = audit::Request::parse(json);
  if (!request.text.empty() || !request.file.empty() || !request.images.empty()) return "";
  audit::Proposal proposal{.fit = audit::Fit::list_of_photos,
                           .dataset = {{"plugin", "webdataset"}},
                           .train = request.path,
                           .val = request.val};
  if (fs::is_directory(request.path)) {
    ShardsBySplit found;
    find_shards(request.path, "", 2, found);
    proposal.train = take_split(found, {"train", "training", "trainval", ""});
    if (proposal.train.empty() && !found.empty()) proposal.train = take_split(found, {found.begin()->first.c_str()});
    if (proposal.val.empty())
      proposal.val = take_split(found, {"val", "valid", "validation", "dev", "eval", "test", "testing"});
    for (const auto& [word, shards] : found) proposal.note("leaving out ", path_for(shards));
    if (proposal.train.empty()) return "";
  } else if (!names_shards(request.path)) {
    return "";
  }

  const Choice choice{.label = request.label};
  const std::vector<fs::path> shards = shards_at(proposal.train);
  const std::vector<Index> indices = index_shards(shards, choice, request.cores);
  const Labels labels(indices, choice, {});
  // img2dataset has a table about the downloads beside each shard, which must not be taken for the data.
  const bool has_table = fs::exists(fs::path(shards[0]).replace_extension(".parquet"));
  require_photos(proposal.train, indices, choice);
  if (!has_table) labels.require_some(proposal.train, indices);
  for (const Index& index : indices) proposal.count += std::ssize(index.entries);
  if (!request.label.empty()) proposal.dataset["label"] = request.label;
  proposal.is_regression =
      request.task.empty() ? labels.likely_task() == SLUICE_REGRESSION : request.task == "regression";
  if (!labels.origin().empty() && !labels.are_captions()) {
    proposal.note("taking ", proposal.train, " as shards of photos with their labels in \"", labels.origin(), '"',
                  proposal.val.empty() ? "" : text(", and ", proposal.val, " for validation"));
  }
  return audit::for_photos(request, proposal);
}

}  // namespace webdataset
