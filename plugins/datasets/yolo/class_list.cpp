#include "class_list.hpp"

#include <yaml-cpp/yaml.h>

#include <nlohmann/json.hpp>

#include "folders/splits.hpp"
#include "images/extensions.hpp"
#include "label_file.hpp"

namespace yolo {

using namespace sluice;

namespace {

constexpr size_t max_class_list_bytes = size_t{4} << 20U;

/// Paths from the root, by the split's part.
using Splits = std::map<std::string, std::string>;

/// Label Studio's rows have the ids in its notes.json, which a project may have set to other than the lines' numbers.
std::map<int64_t, std::string> numbered_names(const fs::path& class_list, const std::string& encoding) {
  std::map<int64_t, std::string> by_line;
  std::multiset<std::string> listed;
  for (const std::string& name : filled_lines_of(read_text_file(class_list, max_class_list_bytes, encoding))) {
    by_line.emplace(std::ssize(by_line), name);
    listed.insert(name);
  }
  const fs::path notes = class_list.parent_path() / "notes.json";
  if (!fs::exists(notes)) return by_line;
  const auto all = nlohmann::json::parse(to_utf8(read_file(notes, max_class_list_bytes)), nullptr, false);
  if (!all.contains("categories")) return by_line;
  std::map<int64_t, std::string> by_id;
  std::multiset<std::string> noted;
  for (const nlohmann::json& category : all["categories"]) {
    if (!category.contains("id") || !category.contains("name") || !category["name"].is_string()) return by_line;
    const std::string id = category["id"].is_string() ? category["id"].get<std::string>() : category["id"].dump();
    int64_t number = -1;
    std::from_chars(id.data(), id.data() + id.size(), number);
    if (number < 0 || number >= most_classes) return by_line;
    const std::string name(trimmed(category["name"].get_ref<const std::string&>()));
    if (by_id.emplace(number, name).second) noted.insert(name);
  }
  // Notes that have other classes, or that only repeat the lines' numbers, are older than an edited list.
  const bool repeats_lines = std::ranges::all_of(
      all["categories"], [place = 0](const nlohmann::json& category) mutable { return category["id"] == place++; });
  return noted == listed && !repeats_lines ? by_id : by_line;
}

/// The folders or lists in `root` that are named for splits.
Splits splits_in(const fs::path& root, bool is_darknet) {
  Splits splits;
  for (const char* split : {"train", "val", "valid", "test"}) {
    for (const std::string& folder : {text("images/", split), text(split, "/images")}) {
      if (fs::is_directory(root / folder)) splits.emplace(SplitName(split).part(), folder);
    }
  }
  if (!is_darknet) return splits;
  std::vector<fs::path> named = files_in(root, {".txt"});
  std::erase_if(named, [](const fs::path& file) { return !SplitName(file.stem()).is_bare(); });
  std::ranges::copy(subfolders_of(root), std::back_inserter(named));
  for (const fs::path& each : named) splits.emplace(SplitName(each.filename()).part(), each.filename());
  splits.erase("");
  return splits;
}

/// LabelImg saves into any folder that it is given. Returns the one beside it that has the photos, or "".
fs::path photos_for(const fs::path& labels) {
  std::vector<fs::path> folders = subfolders_of(labels.parent_path());
  folders.push_back(labels.parent_path());
  for (const fs::path& folder : folders) {
    const auto is_labelled = [&](const fs::path& file) {
      return images::has_photo_extension(file) && fs::exists(labels / (file.stem() += ".txt"));
    };
    if (!entries_of(folder, is_labelled).empty()) return folder;
  }
  return "";
}

}  // namespace

bool is_class_list(const fs::path& file) {
  return file.filename() == "classes.txt" || file.filename() == "_darknet.labels" || file.extension() == ".names";
}

fs::path class_list_in(const fs::path& folder) {
  if (!fs::is_directory(folder)) return "";
  if (fs::exists(folder / "classes.txt")) return folder / "classes.txt";
  std::vector<fs::path> lists = files_in(folder, {".labels", ".names"});
  std::erase_if(lists, [](const fs::path& file) { return !is_class_list(file); });
  if (std::ranges::count(lists, folder / "obj.names") > 0) return folder / "obj.names";
  return lists.size() == 1 ? lists[0] : "";
}

ImpliedDescription::ImpliedDescription(const fs::path& class_list, const std::string& encoding) {
  const fs::path beside = class_list.parent_path();
  const fs::path above = beside.parent_path();
  fs::path root = beside;
  fs::path photos;
  if (beside.filename() == "labels" && fs::is_directory(above / "images")) {
    root = above;
  } else if (above.filename() == "labels" && fs::is_directory(above.parent_path() / "images" / beside.filename())) {
    root = above.parent_path();
    photos = root / "images" / beside.filename();
  } else if (subfolders_of(beside).empty() && images::photos_in(beside).empty()) {
    photos = photos_for(beside);
    if (!photos.empty()) {
      root = above;
      labels = beside;
    }
  }
  Splits splits = photos.empty() ? splits_in(root, class_list.extension() == ".names") : Splits();
  if (!splits.contains("train")) {
    if (photos.empty()) photos = fs::is_directory(root / "images") ? root / "images" : root;
    splits = {{"train", photos.lexically_relative(root)}};
    // The list of a training set serves for the others too.
    const fs::path& split = beside.filename() == "labels" ? above : beside;
    if (labels.empty() && SplitName(split.filename()).part() == "train") {
      for (const fs::path& other : other_splits({photos}))
        splits.emplace(part_of_path(other), other.lexically_relative(root));
      splits.erase("");
    }
  }

  YAML::Emitter out;
  out << YAML::BeginMap << YAML::Key << "path" << YAML::Value << root.lexically_relative(beside).string();
  for (const auto& [part, place] : splits) out << YAML::Key << part << YAML::Value << YAML::DoubleQuoted << place;
  out << YAML::Key << "names" << YAML::Value << YAML::BeginSeq;
  // In quotes, since other readers of a copy would take No for false and 010 for 8.
  for (int64_t next = 0; const auto& [number, name] : numbered_names(class_list, encoding)) {
    for (; next < number; ++next) out << YAML::DoubleQuoted << text("unused ", *gaps.insert(next).first);
    out << YAML::DoubleQuoted << name;
    ++next;
  }
  out << YAML::EndSeq << YAML::EndMap;
  yaml = text(out.c_str(), '\n');
}

}  // namespace yolo
