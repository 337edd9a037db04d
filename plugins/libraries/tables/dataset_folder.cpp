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

/// The files that `datasets` takes for each split, of whatever format those in `discards` have. A lone description
/// may have any name.
Splits splits_described_as(const fs::path& folder, const std::string& name, bool is_only, const Discards& discards) {
  DatasetCard card;
  try {
    card = read_card(folder, name);
  } catch (const sluice::BadInput&) {  // no config has that name
    return is_only && !name.empty() ? splits_described_as(folder, "", true, discards) : Splits();
  }
  if (card.subset.empty() && !is_only && name != "default") return {};
  const fs::path base = (folder / card.data_dir).lexically_normal();
  Splits splits;
  for (const auto& [split, patterns] : card.patterns) {
    for (const std::string& pattern : patterns)
      std::ranges::move(sluice::files_matching(base / pattern), std::back_inserter(splits[split]));
  }
  if (!splits.empty() || !fs::is_directory(base)) return splits;
  const std::vector<fs::path> files = sluice::files_below(
      base, [&](const fs::path& file) { return file.extension() == discards.begin()->first.extension(); });
  splits = by_names(base, files);
  return splits.empty() ? Splits{{"train", files}} : splits;
}

int64_t gone_from(const auto& files, const Discards& discards) {
  int64_t gone = 0;
  for (const fs::path& file : std::set<fs::path>(files.begin(), files.end())) {
    if (const auto own = discards.find(file.lexically_normal()); own != discards.end()) gone += own->second;
  }
  return gone;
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
  std::string usual = split_for_word(wanted);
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

fs::path home_of(const copying::Mirror& mirror) {
  for (const fs::path& folder : {mirror.root(), mirror.root().parent_path()}) {
    if (!has_card(folder)) continue;
    mirror.require_outside(folder);
    return folder;
  }
  const fs::path above = mirror.root().parent_path();
  const bool is_wrapped = (mirror.root().filename() == "data" || mirror.root().filename() == "shards") &&
                          access(above.c_str(), R_OK | X_OK) == 0 && sluice::unwrapped(above) == mirror.root() &&
                          !sluice::entries_of(above, sluice::is_paper).empty();
  return is_wrapped ? above : mirror.root();
}

void update_descriptions(const fs::path& folder, const fs::path& copy, const Location& edited, int64_t rows_before,
                         const Discards& discards) {
  const std::string before = sluice::text(rows_before);
  const std::string after = sluice::text(rows_before - gone_from(edited.files, discards));
  const fs::path saved = fs::exists(copy / "dataset_dict.json") ? copy / edited.split : copy;
  if (const nlohmann::json state = json_in(saved / "state.json"); state.contains("_fingerprint")) {
    const std::string split = state.value("_split", nlohmann::json()).is_string() ? state.value("_split", "") : "";
    replace_in_json(saved / "dataset_info.json", {"splits", split, "num_examples"}, before, after);
    // `datasets` finds by it the results of a `map` over the original rows.
    const std::string fingerprint = sluice::python::digest(sluice::python::fingerprint(saved)).substr(0, 16);
    replace_in_json(saved / "state.json", {"_fingerprint"}, "", '"' + fingerprint + '"');
    return;
  }
  correct_counts(folder, copy, discards);
}

void correct_counts(const fs::path& folder, const fs::path& copy, const Discards& discards) {
  if (std::ranges::all_of(discards, [](const auto& file) { return file.second == 0; })) return;
  std::map<std::string, Splits> subsets;
  const RowsGone rows_gone = [&](const std::string& subset, bool is_only, const std::string& split) {
    const auto [known, is_new] = subsets.try_emplace(subset);
    if (is_new) known->second = splits_described_as(folder, subset, is_only, discards);
    return gone_from(known->second[split], discards);
  };
  correct_card(folder, copy, rows_gone);
  const nlohmann::json infos = json_in(folder / "dataset_infos.json");
  for (const auto& [name, info] : infos.items()) {
    if (!info.contains("splits")) continue;
    for (const auto& [split, about] : info["splits"].items()) {
      if (!about.contains("num_examples") || !about["num_examples"].is_number_integer()) continue;
      const int64_t rows = about["num_examples"];
      if (const int64_t gone = rows_gone(name, infos.size() == 1, split); gone > 0 && gone <= rows)
        replace_in_json(copy / "dataset_infos.json", {name, "splits", split, "num_examples"}, "",
                        sluice::text(rows - gone));
    }
  }
}

}  // namespace tables
