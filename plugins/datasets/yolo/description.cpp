#include "description.hpp"

#include <yaml-cpp/yaml.h>

#include <sluice/text_file.hpp>
#include <sstream>

#include "boxes/photo_set.hpp"
#include "folders/entries.hpp"
#include "images/extensions.hpp"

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

}  // namespace

Description::Description(const fs::path& file) : file_(file), contents_(read_text_file(file, max_yaml_bytes)) {
  within(file.string(), [&] {
    try {
      const YAML::Node all = YAML::Load(contents_);
      if (!all.IsMap()) throw BadInput(R"(is not a YOLO dataset's YAML file, which has "train" and "names")");
      names = read_names(all);
      has_keypoints = all["kpt_shape"].IsDefined();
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
    if (!fs::exists(source, unreadable))
      throw BadInput(file_, ": its \"", split, "\" is ", (root / given).lexically_normal(),
                     R"(, which does not exist; correct that, or "path")");
    sources.push_back((source.lexically_normal() / "").parent_path());
  }
  return sources;
}

std::vector<fs::path> Description::photos_of(const std::string& split) const {
  std::vector<fs::path> photos;
  for (const fs::path& source : sources_of(split)) {
    if (fs::is_directory(source)) {
      std::ranges::copy(images::photos_in(source), std::back_inserter(photos));
      continue;
    }
    std::istringstream list(read_text_file(source, max_list_bytes));
    for (std::string line; std::getline(list, line);) {
      if (line.ends_with('\r')) line.pop_back();
      if (trimmed(line).empty()) continue;
      fs::path name = with_slashes(std::string(trimmed(line)));
      std::error_code unreadable;
      // CVAT writes "data/images/..." for what lies beside the list.
      if (*name.begin() == "data" && !fs::exists(root / "data", unreadable) &&
          !fs::exists(source.parent_path() / "data", unreadable))
        name = name.lexically_relative("data");
      photos.push_back(((fs::exists(root / name, unreadable) ? root : source.parent_path()) / name).lexically_normal());
    }
  }
  std::set<fs::path> seen;
  const size_t repeats = std::erase_if(photos, [&](const fs::path& photo) { return !seen.insert(photo).second; });
  if (repeats > 0) warn(file_, ": its \"", split, "\" names ", repeats, " photos again; each is taken once");
  return photos;
}

std::string Description::for_copy(const std::string& split, const std::vector<std::string>& entries) const {
  YAML::Node all = YAML::Load(contents_);
  for (const char* key : {"path", "valid", "validation", "download"}) all.remove(key);
  const auto set = [&](const std::string& key, const std::vector<std::string>& paths) {
    all[key] = paths.size() == 1 ? YAML::Node(paths[0]) : YAML::Node(paths);
  };
  for (const auto& [other, given] : splits) {
    std::vector<fs::path> sources;
    if (guard([&] { sources = sources_of(other); }) == SLUICE_OK) set(other, {sources.begin(), sources.end()});
  }
  set(split, entries);
  return YAML::Dump(all) + '\n';
}

fs::path description_at(const fs::path& path) {
  const std::set<std::string> extensions{".yaml", ".yml"};
  if (!fs::is_directory(path)) return extensions.contains(lower_case(path.extension().string())) ? path : "";
  std::vector<fs::path> files = files_in(path, extensions);
  std::erase_if(files, [](const fs::path& file) { return read_file(file).find("names:") == std::string::npos; });
  if (files.size() > 1) throw BadInput(path, ": has several YOLO files, ", files, "; name one");
  return files.empty() ? "" : files[0];
}

fs::path labels_file_of(const fs::path& photo) {
  std::string path = fs::path(photo).replace_extension(".txt");
  const size_t folder = path.rfind("/images/");
  if (folder == std::string::npos) return path;
  const std::string apart = std::string(path).replace(folder, 8, "/labels/");
  std::error_code unreadable;
  return !fs::exists(apart, unreadable) && fs::exists(path, unreadable) ? path : apart;
}

}  // namespace yolo
