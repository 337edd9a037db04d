#include "dataset_folder.hpp"

#include <fstream>

#include "copying/json_text.hpp"
#include "dataset_card.hpp"
#include "folders/patterns.hpp"
#include "python/cache.hpp"

namespace tables {
namespace {

using Splits = std::map<std::string, std::vector<fs::path>>;

/// What `datasets` takes a word in a name for, or "".
std::string split_for_word(const std::string& word) {
  static const std::map<std::string, std::string> splits{
      {"train", "train"},      {"training", "train"}, {"validation", "validation"},
      {"valid", "validation"}, {"dev", "validation"}, {"val", "validation"},
      {"test", "test"},        {"testing", "test"},   {"eval", "test"},
      {"evaluation", "test"}};
  return splits.contains(word) ? splits.at(word) : "";
}

std::string split_in(const fs::path& path) {
  const std::string name = sluice::lower_case(path.string());
  for (size_t at = 0, end = 0; at < name.size(); at = end + 1) {
    end = std::min(name.find_first_of("/-._ =0123456789", at), name.size());
    if (std::string split = split_for_word(name.substr(at, end - at)); !split.empty()) return split;
  }
  return "";
}

/// A table that says something of each photo, or other file, beside it.
bool is_metadata(const fs::path& file) {
  if (file.stem() != "metadata") return false;
  std::string start(4096, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  std::erase(start, '\0');  // as UTF-16 has between its letters
  return is_arrow(file) || start.find("file_name") != std::string::npos;
}

/// From the likeliest to be the data. 0 for a file that is none.
int rank_of(const fs::path& file) {
  static const std::map<std::string, int> ranks{{".parquet", 6}, {".pq", 6},     {".arrow", 5}, {".feather", 5},
                                                {".jsonl", 4},   {".ndjson", 4}, {".csv", 3},   {".tsv", 3},
                                                {".xlsx", 2},    {".json", 1}};
  static const std::set<std::string> others{"config.json",       "dataset_info.json", "dataset_infos.json",
                                            "dataset_dict.json", "state.json",        "dataset-metadata.json"};
  const auto rank = ranks.find(sluice::lower_case(file.extension().string()));
  const std::string name = file.filename();
  // Excel keeps "~$table.xlsx" beside a workbook that is open.
  return rank == ranks.end() || others.contains(name) || name.starts_with("~$") ? 0 : rank->second;
}

/// The metadata if there is any, and else the tables of the likeliest format.
std::vector<fs::path> tables_among(std::vector<fs::path> files) {
  const auto beside = [&](const fs::path& file) {
    return [&](const fs::path& other) { return other.parent_path() == file.parent_path() && rank_of(other) > 1; };
  };
  std::vector<fs::path> metadata;
  std::ranges::copy_if(files, std::back_inserter(metadata), [&](const fs::path& file) {
    return rank_of(file) > 1 && is_metadata(file) && std::ranges::count_if(files, beside(file)) == 1;
  });
  if (!metadata.empty()) return metadata;
  int best = 1;
  for (const fs::path& file : files) best = std::max(best, rank_of(file));
  std::erase_if(files, [&](const fs::path& file) { return rank_of(file) != best; });
  return files;
}

void find_tables(const fs::path& folder, int levels, std::vector<fs::path>& found) {
  std::error_code broken;
  const auto matters = [&](const fs::directory_entry& entry) {
    return entry.is_directory(broken) ? levels > 0 && !entry.path().filename().string().starts_with("__")
                                      : rank_of(entry) > 0;
  };
  for (const fs::directory_entry& entry : sluice::entries_of<fs::directory_entry>(folder, matters)) {
    if (!entry.is_directory(broken)) {
      found.push_back(entry);
    } else if (access(entry.path().c_str(), R_OK | X_OK) == 0 &&
               !fs::exists(entry.path() / "attempts.json", broken)) {  // a run
      find_tables(entry, levels - 1, found);
    }
  }
}

/// By the first rule that names any: shards in "data", the names of folders, and those of files.
Splits by_names(const fs::path& folder, const std::vector<fs::path>& tables) {
  const std::array<std::string (*)(const fs::path&), 3> rules{
      [](const fs::path& file) {
        const std::optional<ShardName> name = ShardName::of(file);
        return name && file.parent_path() == "data" ? name->start : "";
      },
      [](const fs::path& file) { return split_in(file.parent_path()); },
      [](const fs::path& file) { return split_in(file.stem()); }};
  Splits splits;
  for (size_t i = 0; i < rules.size() && splits.empty(); ++i) {
    for (const fs::path& file : tables) {
      if (const std::string split = rules[i](file.lexically_relative(folder)); !split.empty())
        splits[split].push_back(file);
    }
  }
  return splits;
}

nlohmann::json json_in(const fs::path& file) {
  std::error_code absent;
  return fs::is_regular_file(file, absent) ? nlohmann::json::parse(sluice::read_file(file), nullptr, false)
                                           : nlohmann::json();
}

/// What `save_to_disk` has written, for a DatasetDict or for one Dataset.
Splits saved_splits(const fs::path& folder) {
  const nlohmann::json listing = json_in(folder / "dataset_dict.json");
  const bool has_several = listing.contains("splits");
  if (!has_several && !json_in(folder / "state.json").contains("_data_files")) return {};
  Splits splits;
  try {
    for (const std::string name : has_several ? listing["splits"] : nlohmann::json::array({"train"})) {
      const fs::path own = has_several ? folder / name : folder;
      const nlohmann::json state = json_in(own / "state.json");
      for (const nlohmann::json& file : state.at("_data_files"))
        splits[name].push_back(own / file.at("filename").get<std::string>());
    }
  } catch (const nlohmann::json::exception&) {
    throw sluice::BadInput(folder, ": a split's state.json is missing or damaged; copy or save the dataset again");
  }
  return splits;
}

/// Replaces the value at `keys`, if the file is there and has `expected` at that place, or anything if that is "".
void replace_in_json(const fs::path& file, const std::vector<std::string>& keys, const std::string& expected,
                     const std::string& value) {
  if (!json_in(file).is_object()) return;
  copying::EditedText text(file, "");
  std::string_view part = copying::value_at(text.contents(), copying::next_token(text.contents(), 0));
  for (const std::string& key : keys) part = part.starts_with('{') ? copying::member_of(part, key) : "";
  if (part.empty() || (!expected.empty() && part != expected)) return;
  text.replace(part, value);
  text.write(file);
}

}  // namespace

std::optional<ShardName> ShardName::of(const fs::path& file) {
  const std::string name = file.filename();
  const size_t of = name.rfind("-of-");
  const size_t start = of == std::string::npos || of == 0 ? of : name.find_last_not_of("0123456789", of - 1);
  ShardName shard;
  if (start == std::string::npos || start + 3 > of || name[start] != '-' ||
      std::from_chars(name.data() + of + 4, name.data() + name.size(), shard.count).ec != std::errc())
    return std::nullopt;
  shard.start = name.substr(0, start);
  return shard;
}

DatasetFolder::DatasetFolder(const fs::path& folder, const std::string& wanted_subset) : splits(saved_splits(folder)) {
  if (!splits.empty()) return;
  DatasetCard card = read_card(folder, wanted_subset);
  subset = card.subset;
  classes = std::move(card.classes);
  const fs::path base = (folder / card.data_dir).lexically_normal();
  bool has_tables = false;
  for (const auto& [split, patterns] : card.patterns) {
    std::vector<fs::path> files;
    for (const std::string& pattern : patterns)
      std::ranges::move(sluice::files_matching(base / pattern), std::back_inserter(files));
    std::erase_if(files, [](const fs::path& file) { return rank_of(file) == 0; });
    splits[split] = tables_among(files);
    has_tables = has_tables || !files.empty();
  }
  if (has_tables) return;
  std::vector<fs::path> tables;
  find_tables(base, 3, tables);
  tables = tables_among(tables);
  splits = by_names(base, tables);
  names_its_splits = !splits.empty();
  if (splits.empty() && !tables.empty()) splits["train"] = tables;
  is_laid_out = std::ranges::any_of(tables, [&](const fs::path& file) {
    const bool is_below = file.lexically_relative(folder).has_parent_path();
    return !card.data_dir.empty() || ShardName::of(file) || file.stem().string().starts_with("part-") ||
           (is_metadata(file) && (is_below || tables.size() == 1)) || (is_below && names_its_splits && is_arrow(file));
  });
}

std::string DatasetFolder::split_called(const std::string& wanted) const {
  if (splits.contains(wanted)) return wanted;
  const std::string usual = split_for_word(wanted);
  if (splits.contains(usual)) return usual;
  const auto found = std::ranges::find_if(
      splits, [&](const auto& split) { return !usual.empty() && split_for_word(split.first) == usual; });
  return found != splits.end() ? found->first : "";
}

std::vector<std::string> DatasetFolder::split_names() const {
  std::vector<std::string> names;
  names.reserve(splits.size());
  for (const auto& [name, files] : splits) names.push_back(name);
  return names;
}

void update_descriptions(const fs::path& copy, const Location& edited, int64_t rows_before, int64_t rows_after) {
  const std::string before = sluice::text(rows_before);
  const std::string after = sluice::text(rows_after);
  const fs::path saved = fs::exists(copy / "dataset_dict.json") ? copy / edited.split : copy;
  if (const nlohmann::json state = json_in(saved / "state.json"); state.contains("_fingerprint")) {
    const std::string split = state.value("_split", nlohmann::json()).is_string() ? state.value("_split", "") : "";
    replace_in_json(saved / "dataset_info.json", {"splits", split, "num_examples"}, before, after);
    // `datasets` finds by it the results of a `map` over the original rows.
    const std::string fingerprint = sluice::python::digest(sluice::python::fingerprint(saved)).substr(0, 16);
    replace_in_json(saved / "state.json", {"_fingerprint"}, "", '"' + fingerprint + '"');
    return;
  }
  if (rows_before == rows_after) return;
  correct_card(copy, edited, rows_after);
  const nlohmann::json infos = json_in(copy / "dataset_infos.json");
  for (const auto& [name, info] : infos.items()) {
    if (infos.size() == 1 || name == edited.subset)
      replace_in_json(copy / "dataset_infos.json", {name, "splits", edited.split, "num_examples"}, before, after);
  }
}

}  // namespace tables
