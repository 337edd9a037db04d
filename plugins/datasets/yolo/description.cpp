#include "description.hpp"

#include <yaml-cpp/yaml.h>

#include <sluice/text_file.hpp>

#include "boxes/photo_set.hpp"
#include "folders/entries.hpp"
#include "images/extensions.hpp"
#include "label_file.hpp"

namespace yolo {

using namespace sluice;

namespace {

constexpr size_t max_yaml_bytes = size_t{4} << 20U;
constexpr size_t max_list_bytes = size_t{1} << 30U;
constexpr int64_t most_classes = 100'000;

fs::path with_slashes(std::string path) {
  std::ranges::replace(path, '\\', '/');
  return path;
}

std::string word_in(const YAML::Node& node, const char* what) {
  if (!node.IsScalar()) throw BadInput("line ", node.Mark().line + 1, ": ", what, " must be a word; put it in quotes");
  return node.Scalar();
}

std::vector<std::string> read_names(const YAML::Node& root) {
  const YAML::Node given = root["names"];
  const int64_t stated = root["nc"] ? root["nc"].as<int64_t>(-1) : -1;
  std::vector<std::string> names;
  if (given && given.IsSequence()) {
    for (const YAML::Node& name : given) names.push_back(word_in(name, "a class's name"));
  } else if (given && given.IsMap()) {
    names.resize(given.size());
    std::vector<bool> is_named(names.size());
    for (const auto& entry : given) {
      const auto number = entry.first.as<int64_t>(-1);
      if (number < 0 || number >= std::ssize(names) || is_named[number])
        throw BadInput("line ", entry.first.Mark().line + 1, ": \"names\" must number its classes from 0 to ",
                       names.size() - 1, ", each once");
      is_named[number] = true;
      names[number] = word_in(entry.second, "a class's name");
    }
  } else if (!given && stated <= most_classes) {
    for (int64_t number = 0; number < stated; ++number) names.push_back(text(number));
  }
  if (names.empty()) throw BadInput("it needs \"names\", a list of the classes or a map from their numbers");
  if (root["nc"] && stated != std::ssize(names))
    throw BadInput("line ", root["nc"].Mark().line + 1, ": \"nc\" is not the number of names, ", names.size(),
                   "; correct or remove it");
  if (std::set(names.begin(), names.end()).size() < names.size())
    throw BadInput("line ", given.Mark().line + 1, ": two classes have one name; give each its own");
  return names;
}

std::vector<std::string> lines_in(const std::string& contents) {
  std::vector<std::string> lines;
  for (const std::string_view line : lines_of(contents)) {
    if (!trimmed(line).empty()) lines.emplace_back(trimmed(line));
  }
  return lines;
}

/// In quotes, since other readers would take No for false and 010 for 8.
std::string names_as_yaml(const std::vector<std::string>& names, bool are_numbered) {
  YAML::Emitter out;
  out << YAML::BeginMap << YAML::Key << "names" << YAML::Value << (are_numbered ? YAML::BeginMap : YAML::BeginSeq);
  for (size_t number = 0; number < names.size(); ++number) {
    if (are_numbered) out << YAML::Key << number << YAML::Value;
    out << YAML::DoubleQuoted << names[number];
  }
  out << (are_numbered ? YAML::EndMap : YAML::EndSeq) << YAML::EndMap;
  return text(out.c_str(), '\n');
}

/// Label Studio and LabelImg write only the classes, beside "images" and "labels", in "labels", or among the photos.
std::string yaml_for(const fs::path& class_list, const std::string& contents) {
  const fs::path beside = class_list.parent_path();
  const bool is_in_labels = beside.filename() == "labels" && fs::is_directory(beside.parent_path() / "images");
  const fs::path root = is_in_labels ? beside.parent_path() : beside;
  std::string splits;
  for (const char* split : {"train", "val", "valid", "test"}) {
    for (const std::string& folder : {text("images/", split), text(split, "/images")}) {
      if (!fs::is_directory(root / folder)) continue;
      splits += text(split, ": ", folder, '\n');
      break;
    }
  }
  if (!splits.starts_with("train")) splits = fs::is_directory(root / "images") ? "train: images\n" : "train: .\n";
  return text(is_in_labels ? "path: ..\n" : "", splits, names_as_yaml(lines_in(contents), false));
}

/// Other datasets have a classes.txt too, but no label files.
fs::path class_list_in(const fs::path& folder) {
  for (const fs::path& list : {folder / "classes.txt", folder / "labels" / "classes.txt"}) {
    if (!fs::exists(list)) continue;
    const std::vector<fs::path> photos = images::photos_in(folder);
    if (std::ranges::any_of(photos, [](const fs::path& photo) { return fs::exists(labels_file_of(photo)); }))
      return list;
  }
  return "";
}

}  // namespace

bool is_class_list(const fs::path& description) { return description.filename() == "classes.txt"; }

Description::Description(const fs::path& file, std::string encoding)
    : file_(file), encoding_(std::move(encoding)), contents_(read_text_file(file, max_yaml_bytes, encoding_)) {
  if (is_class_list(file)) contents_ = yaml_for(file, contents_);
  within(file.string(), [&] {
    try {
      const YAML::Node all = YAML::Load(contents_);
      if (!all.IsMap()) throw BadInput(R"(is not a YOLO dataset's YAML file, which has "train" and "names")");
      names = read_names(all);
      has_keypoints = all["kpt_shape"].IsDefined();
      if (const YAML::Node shape = all["kpt_shape"]; has_keypoints && shape.IsSequence() && shape.size() == 2)
        keypoint_numbers = int64_t{shape[0].as<uint16_t>(0)} * std::min(shape[1].as<int>(0), 3);
      read_root(all["path"] && !all["path"].IsNull() ? word_in(all["path"], "\"path\"") : "");
      for (const std::string key : {"train", "val", "valid", "validation", "test"}) {
        const YAML::Node given = all[key];
        if (!given || given.IsNull()) continue;
        std::vector<std::string>& entries = splits[key.starts_with("val") ? "val" : key];
        entries.clear();
        if (!given.IsSequence()) entries.push_back(word_in(given, "a path"));
        for (size_t i = 0; given.IsSequence() && i < given.size(); ++i) entries.push_back(word_in(given[i], "a path"));
      }
    } catch (const YAML::Exception& error) {
      throw BadInput("is not valid YAML at line ", error.mark.line + 1, " (", error.msg, "); correct that place");
    }
  });
}

/// Ultralytics takes "path" from a folder of datasets that only its own settings know.
void Description::read_root(const std::string& stated) {
  const fs::path beside = file_.parent_path();
  for (const fs::path& base : {beside, beside.parent_path()}) {
    root = ((base / with_slashes(stated)).lexically_normal() / "").parent_path();
    std::error_code unreadable;
    if (fs::is_directory(root, unreadable)) return;
  }
  root = beside;
  info(file_, ": its \"path\", ", stated, ", is not here, so the file's own folder is taken");
}

std::vector<fs::path> Description::sources_of(const std::string& split) const {
  if (!splits.contains(split)) throw BadInput(file_, ": has no \"", split, "\"; add it, or choose another \"split\"");
  std::vector<fs::path> sources;
  for (const std::string& entry : splits.at(split)) {
    const std::string given = with_slashes(entry);
    std::error_code unreadable;
    fs::path source = root / given;
    // Roboflow writes "../train/images" for a folder that lies beside the file.
    if (given.starts_with("../") && (!fs::exists(source, unreadable) ||
                                     (root == file_.parent_path() && fs::exists(root / given.substr(3), unreadable))))
      source = root / given.substr(3);
    // Its Python package puts the project's name or whole path in front.
    if (const fs::path part = source.parent_path().filename();
        !fs::exists(source, unreadable) && source.filename() == "images" && part.string().starts_with(split))
      source = file_.parent_path() / part / "images";
    if (!fs::exists(source, unreadable))
      throw BadInput(file_, ": its \"", split, "\" is ", (root / given).lexically_normal(),
                     R"(, which does not exist; correct that, or "path")");
    sources.push_back((source.lexically_normal() / "").parent_path());
  }
  return sources;
}

/// As for Ultralytics, "./" is the list's own folder. Only a list that has no photo there is taken from the root.
std::vector<fs::path> Description::listed_in(const fs::path& list) const {
  const fs::path beside = list.parent_path();
  std::error_code unreadable;
  std::vector<fs::path> photos;
  for (const std::string& line : lines_in(read_text_file(list, max_list_bytes, encoding_)))
    photos.push_back(with_slashes(line));
  const auto is_beside = [&](const fs::path& name) {
    return *name.begin() == "." && fs::exists(beside / name, unreadable);
  };
  const bool has_some_beside = std::ranges::any_of(photos, is_beside);
  // CVAT writes "data/images/..." for what lies beside the list.
  const bool has_data = fs::exists(root / "data", unreadable) || fs::exists(beside / "data", unreadable);
  for (fs::path& name : photos) {
    if (*name.begin() == "data" && !has_data) name = name.lexically_relative("data");
    const bool is_from_root = !(has_some_beside && *name.begin() == ".") && fs::exists(root / name, unreadable);
    name = ((is_from_root ? root : beside) / name).lexically_normal();
  }
  return photos;
}

std::vector<fs::path> Description::photos_of(const std::string& split) const {
  std::vector<fs::path> photos;
  for (const fs::path& source : sources_of(split)) {
    std::ranges::copy(fs::is_directory(source) ? images::photos_in(source) : listed_in(source),
                      std::back_inserter(photos));
  }
  std::set<fs::path> seen;
  const size_t repeats = std::erase_if(photos, [&](const fs::path& photo) { return !seen.insert(photo).second; });
  if (repeats > 0) warn(file_, ": its \"", split, "\" names ", repeats, " photos again; each is taken once");
  return photos;
}

std::string Description::for_copy(const std::string& split, const std::vector<std::string>& entries) const {
  YAML::Node all = YAML::Load(contents_);
  const bool are_numbered = all["names"].IsMap();
  for (const char* key : {"path", "valid", "validation", "download", "names"}) all.remove(key);
  const auto set = [&](const std::string& key, const std::vector<std::string>& paths) {
    all[key] = paths.size() == 1 ? YAML::Node(paths[0]) : YAML::Node(paths);
  };
  for (const auto& [other, given] : splits) {
    std::vector<fs::path> sources;
    if (guard([&] { sources = sources_of(other); }) == SLUICE_OK) set(other, {sources.begin(), sources.end()});
  }
  set(split, entries);
  return text(YAML::Dump(all), '\n', names_as_yaml(names, are_numbered));
}

fs::path description_at(const fs::path& path) {
  const std::set<std::string> extensions{".yaml", ".yml"};
  if (is_class_list(path)) return path;
  if (!fs::is_directory(path)) return extensions.contains(lower_case(path.extension().string())) ? path : "";
  std::vector<fs::path> files = files_in(path, extensions);
  std::erase_if(files, [](const fs::path& file) { return read_file(file).find("names:") == std::string::npos; });
  if (files.size() > 1) throw BadInput(path, ": has several YOLO files, ", files, "; name one");
  return files.empty() ? class_list_in(path) : files[0];
}

fs::path labels_file_of(const fs::path& photo) {
  std::string apart = photo;
  if (const size_t folder = apart.rfind("/images/"); folder != std::string::npos) apart.replace(folder, 8, "/labels/");
  fs::path usual = fs::path(apart).replace_extension(".txt");
  std::error_code unreadable;
  if (fs::exists(usual, unreadable)) return usual;
  for (const fs::path& place : {fs::path(apart), photo}) {
    for (const fs::path& file : {fs::path(place).replace_extension(".txt"), fs::path(place).replace_extension(".TXT"),
                                 fs::path(place) += ".txt"}) {
      if (fs::exists(file, unreadable)) return file;
    }
  }
  return usual;
}

}  // namespace yolo
