// What `sluice audit` asks a dataset, and the answer. docs/audit.md describes both.
#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <sluice/text_file.hpp>

#include "folders/splits.hpp"

namespace audit {

using Json = nlohmann::ordered_json;

/// Whatever the user has not given is "".
struct Request {
  std::string path;
  std::string val;
  std::string model;
  bool model_is_plugin = false;
  std::string label;
  std::string text;
  std::string file;
  std::string images;
  std::string encoding;
  std::string decimal;
  std::string task;
  std::string label_separator;
  std::string split;
  std::string subset;
  std::string sheet;
  std::vector<std::string> labels;
  std::vector<std::string> ignore;
  std::vector<std::string> numeric;
  std::vector<std::string> categorical;
  bool quotes = true;
  bool has_accelerator = false;
  int cores = 1;

  bool asks_for_a_table() const { return !(label + text + file).empty() || !labels.empty(); }

  static Request parse(std::string_view json) { return nlohmann::json::parse(json).get<Request>(); }
  NLOHMANN_DEFINE_TYPE_INTRUSIVE_WITH_DEFAULT(Request, path, val, model, model_is_plugin, label, text, file, images,
                                              encoding, decimal, task, label_separator, split, subset, sheet, labels,
                                              ignore, numeric, categorical, quotes, has_accelerator, cores)
};

/// A folder may hold both a table and photos. A table that lists the photos says most about them, unless its
/// labels nearly all differ: then it is likely about something else, such as pairs of photos.
enum class Fit : uint8_t {
  some_table = 1,
  chats = 2,
  list_without_classes = 2,
  class_folders = 3,
  list_of_photos = 4,
  boxes = 5
};

struct Proposal {
  Fit fit;
  int64_t count = 0;
  bool is_regression = false;
  /// The dataset's plugin and options, except its path.
  Json dataset;
  std::string train;
  std::string val;
  std::string val_split;   ///< of a dataset's folder
  std::string val_images;  ///< for a list of photos
  /// Each choice that was made for the user.
  std::vector<std::string> notes;
  /// Each thing that gives the label away, and what was done about it.
  std::vector<std::string> giveaways;

  template <class... Parts>
  void note(const Parts&... parts) {
    notes.push_back(sluice::text(parts...));
  }
};

enum class Part : uint8_t { train, val, test, other };

/// What a file's or a folder's name says that it holds, as in "train.csv", "val_images" or "trainingSet".
inline Part part_named(const std::filesystem::path& path) {
  const sluice::SplitName name(path.stem());
  const std::string part = name.rest.starts_with('/') || name.rest.ends_with('/') ? name.part() : "";
  return part == "train" ? Part::train : part == "val" ? Part::val : part == "test" ? Part::test : Part::other;
}

inline std::vector<std::filesystem::path> tables_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> found =
      sluice::files_in(folder, {".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".pq", ".xlsx", ".xlsm"});
  // Excel keeps "~$table.xlsx" beside a workbook that is open.
  std::erase_if(found,
                [](const auto& file) { return is_directory(file) || file.filename().string().starts_with("~$"); });
  return found;
}

/// The only one of `paths` that is named as that part, or "".
inline std::string only(const std::vector<std::filesystem::path>& paths, Part part) {
  if (std::ranges::count(paths, part, part_named) != 1) return "";
  return *std::ranges::find(paths, part, part_named);
}

}  // namespace audit
