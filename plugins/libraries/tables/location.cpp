#include "location.hpp"

#include "dataset_folder.hpp"
#include "folders/patterns.hpp"

namespace tables {
namespace {

/// Shards such as "train-00001-of-00004.parquet" say how many they are.
void require_every_shard(const std::vector<fs::path>& files) {
  std::map<std::pair<fs::path, size_t>, std::vector<fs::path>> series;
  for (const fs::path& file : files) {
    if (const std::optional<ShardName> name = ShardName::of(file))
      series[{file.parent_path() / name->start, name->count}].push_back(file);
  }
  for (const auto& [key, found] : series) {
    if (found.size() >= key.second) continue;
    throw sluice::BadInput(found[0], ": is one of ", key.second, " shards, but its folder has only ", found.size(),
                           "; fetch the others, or to use just these, give the path \"", key.first, "-*\"");
  }
}

Location in_folder(const Source& source) {
  DatasetFolder folder(source.path, source.subset);
  if (folder.splits.empty()) {
    throw sluice::BadInput(source.path,
                           ": is a folder with no table in it; name a CSV, JSON Lines, Parquet or .xlsx file");
  }
  const std::string wanted = source.split.empty() ? "train" : source.split;
  std::string split = folder.split_called(wanted);
  if (split.empty() && folder.splits.size() == 1 && (source.split.empty() || source.is_predicting))
    split = folder.splits.begin()->first;
  if (split.empty()) {
    throw sluice::BadInput(source.path, ": has no split \"", wanted, R"("; set "split" to one of )",
                           folder.split_names());
  }
  const std::vector<fs::path>& files = folder.splits.at(split);
  if (files.empty())
    throw sluice::BadInput(source.path, ": lacks the tables that README.md names for \"", split, "\"; fetch them");
  require_every_shard(files);
  return {{files.begin(), files.end()}, split, folder.subset, std::move(folder.classes)};
}

void refuse_pointer(const std::string& file) {
  constexpr size_t longest_pointer = 1024;
  std::error_code unknown;
  if (fs::file_size(file, unknown) <= longest_pointer && sluice::read_file(file).starts_with("version https://git-lfs"))
    throw sluice::BadInput(file, ": is only Git's pointer to the data; run `git lfs pull` in its folder");
}

}  // namespace

Location locate(const Source& source) {
  std::error_code absent;
  Location found{.files = {source.path}};
  if (source.records) return found;
  if (fs::is_directory(source.path, absent)) {
    found = in_folder(source);
  } else if (sluice::is_pattern(source.path)) {
    const std::vector<fs::path> files = sluice::files_matching(source.path);
    if (files.empty()) throw sluice::BadInput(source.path, ": no file matches that; check the path");
    found.files.assign(files.begin(), files.end());
  }
  // Spark writes a file for each partition, even for one without rows.
  const auto is_empty = [&](const std::string& file) { return fs::file_size(file, absent) == 0; };
  if (!is_arrow(found.files[0]) && !std::ranges::all_of(found.files, is_empty)) std::erase_if(found.files, is_empty);
  for (const std::string& file : found.files) {
    refuse_pointer(file);
    if (format_of(file) != format_of(found.files[0])) {
      throw sluice::BadInput(source.path, ": stands for both ", found.files[0], " and ", file,
                             "; end it with the shards' extension");
    }
  }
  return found;
}

}  // namespace tables
