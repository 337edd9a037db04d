#include "description.hpp"

#include <yaml-cpp/yaml.h>

#include "boxes/uploads.hpp"
#include "folders/splits.hpp"
#include "images/extensions.hpp"
#include "label_file.hpp"

namespace yolo {

using namespace sluice;

namespace {

constexpr size_t max_yaml_bytes = size_t{4} << 20U;
constexpr size_t max_list_bytes = size_t{1} << 30U;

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

/// CVAT has its subsets' own names as keys, such as "Train" or "batch_1", each with a list of that name.
bool names_a_split(const std::string& key, const YAML::Node& value) {
  if (value.IsScalar() && value.Scalar() == key + ".txt") return true;
  return !value.IsNull() &&
         std::set<std::string>{"train", "training", "val", "valid", "validation", "minival", "test"}.contains(
             lower_case(key));
}

bool is_there(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

/// Where a folder from another machine, or from another working folder, is now: at the longest end of its path that has
/// `inner` below one of `bases`. That end keeps the word for its split, so that one split never stands in for another.
fs::path relocated(const fs::path& folder, const fs::path& inner, const std::vector<fs::path>& bases) {
  const fs::path written = (folder.lexically_normal() / "").parent_path();
  const fs::path named = named_for_split(written);
  fs::path dropped;
  for (const fs::path& step : written) {
    dropped /= step;
    if (dropped == named) break;
    const fs::path rest = written.lexically_relative(dropped);
    for (const fs::path& base : bases) {
      // Of a relative path, another folder of a usual name such as "images" may be all that is left.
      const bool is_telling = !named.empty() || is_absolute_somewhere(written.native()) || step == base.filename();
      if (is_telling && is_there(base / rest / inner)) return ((base / rest).lexically_normal() / "").parent_path();
    }
  }
  return "";
}

/// As Ultralytics has it: "labels" for the last folder named "images", or else beside the photo. Some tools keep the
/// photo's extension before ".txt".
fs::path labels_file_of(const fs::path& photo) {
  std::string apart = photo;
  if (const size_t folder = apart.rfind("/images/"); folder != std::string::npos) apart.replace(folder, 8, "/labels/");
  fs::path usual = fs::path(apart).replace_extension(".txt");
  if (is_there(usual)) return usual;
  for (const fs::path& place : {fs::path(apart), photo}) {
    for (const fs::path& file : {fs::path(place).replace_extension(".txt"), fs::path(place).replace_extension(".TXT"),
                                 fs::path(place) += ".txt"}) {
      if (is_there(file)) return file;
    }
  }
  return usual;
}

/// Gives each photo that has no label file the only unused one that Label Studio would have named for it.
void match_uploads(std::vector<fs::path>& files) {
  std::map<fs::path, std::vector<fs::path*>> missing;  // by folder
  for (fs::path& file : files) {
    if (!is_there(file)) missing[file.parent_path()].push_back(&file);
  }
  if (missing.empty()) return;
  const std::set<fs::path> used(files.begin(), files.end());
  for (const auto& [folder, wanted] : missing) {
    if (!is_there(folder)) continue;
    std::multimap<fs::path, fs::path> uploads;
    for (const fs::path& file : files_in(folder, {".txt"})) {
      if (used.contains(file)) continue;
      const std::string name = file.filename();
      for (const std::string& original : std::set{boxes::unescaped(name), boxes::name_before_upload(name)})
        uploads.emplace(original, file);
    }
    for (fs::path* file : wanted) {
      std::string name = file->filename();
      if (!uploads.contains(name)) std::ranges::replace(name, ' ', '_');  // as an upload does
      if (uploads.count(name) == 1) *file = uploads.find(name)->second;
    }
  }
}

/// Other datasets have a classes.txt too, but no label files.
bool describes_boxes(const fs::path& class_list, const std::string& encoding) {
  if (class_list.empty()) return false;
  if (is_there(class_list.parent_path() / "notes.json") || is_there(class_list.parent_path() / "obj.data")) return true;
  std::vector<fs::path> files;
  const sluice_status status = guard([&] {
    const Description description(class_list, encoding);
    for (const fs::path& source : description.sources_of("train"))
      std::ranges::copy(description.label_files_of(description.photos_in(source)), std::back_inserter(files));
  });
  // Whoever opens a list that cannot be read is told why.
  if (status != SLUICE_OK)
    return files_in(class_list.parent_path(), {".txt"}).size() > 1 || is_there(class_list.parent_path() / "labels");
  return std::ranges::any_of(files, is_there);
}

}  // namespace

Description::Description(const fs::path& file, std::string encoding) : file_(file), encoding_(std::move(encoding)) {
  if (is_class_list(file)) {
    ImpliedDescription implied(file, encoding_);
    contents_ = std::move(implied.yaml);
    gaps = std::move(implied.gaps);
    labels_ = std::move(implied.labels);
  } else {
    contents_ = read_text_file(file, max_yaml_bytes, encoding_);
  }
  within(file.string(), [&] {
    try {
      const YAML::Node all = YAML::Load(contents_);
      if (!all.IsMap()) throw BadInput(R"(is not a YOLO dataset's YAML file, which has "train" and "names")");
      names = read_names(all);
      has_keypoints = all["kpt_shape"].IsDefined();
      if (const YAML::Node shape = all["kpt_shape"]; has_keypoints && shape.IsSequence() && shape.size() == 2)
        keypoint_numbers = int64_t{shape[0].as<uint16_t>(0)} * std::min(shape[1].as<int>(0), 3);
      read_root(all["path"] && !all["path"].IsNull() ? word_in(all["path"], "\"path\"") : "");
      for (const auto& entry : all) {
        const YAML::Node given = entry.second;
        if (!entry.first.IsScalar() || !names_a_split(entry.first.Scalar(), given)) continue;
        std::vector<std::string> entries;
        if (!given.IsSequence()) entries.push_back(word_in(given, "a path"));
        for (size_t i = 0; given.IsSequence() && i < given.size(); ++i) entries.push_back(word_in(given[i], "a path"));
        std::erase(entries, "");
        if (!entries.empty()) splits[entry.first.Scalar()] = std::move(entries);
      }
    } catch (const YAML::Exception& error) {
      throw BadInput("is not valid YAML at line ", error.mark.line + 1, " (", error.msg, "); correct that place");
    }
  });
}

/// Ultralytics takes "path" from the working folder, or from a folder "datasets" that only its own settings know.
void Description::read_root(const std::string& stated) {
  const fs::path beside = file_.parent_path();
  stated_root_ = with_slashes(stated);
  is_root_relative = !is_absolute_somewhere(stated) && is_there(beside / stated_root_);
  for (const fs::path& base : {beside, beside.parent_path(), beside / "datasets", beside.parent_path() / "datasets"}) {
    root = ((base / stated_root_).lexically_normal() / "").parent_path();
    std::error_code unreadable;
    if (fs::is_directory(root, unreadable)) return;
  }
  root = beside;
  info(file_, ": its \"path\", ", stated,
       ", is not here, so the photos are looked for in and below the file's own folder");
}

std::vector<std::string> Description::keys_of(const std::string& split) const {
  if (splits.contains(split)) return {split};
  std::vector<std::string> unnamed;
  for (const auto& [key, entries] : splits) {
    const SplitName name(key);
    if (name.is_bare() && name.part() == split) return {key};
    if (!name.is_bare()) unnamed.push_back(key);
  }
  // A list of classes that lies among a validation set's files is for that set.
  if (is_class_list(file_) && splits.size() == 1 && part_of_path(file_.parent_path()) == split) return {"train"};
  if (split != "train") return {};
  return splits.size() == 1 ? std::vector{splits.begin()->first} : unnamed;
}

fs::path Description::locate(const std::string& entry) const {
  const fs::path beside = file_.parent_path();
  const std::string given = with_slashes(entry);
  // Roboflow writes "../train/images" for a folder that lies beside the file.
  if (given.starts_with("../") && !is_class_list(file_) && (root == beside || !is_there(root / given)) &&
      is_there(root / given.substr(3)))
    return root / given.substr(3);
  if (is_there(root / given)) return root / given;
  // Its Python package puts the project's name or whole path in front, and CVAT "data/".
  const fs::path written = is_absolute_somewhere(given) ? fs::path(given) : stated_root_ / given;
  if (!written.has_extension()) return relocated(written, "", {root, beside});
  const fs::path folder = relocated(written.parent_path(), written.filename(), {root, beside});
  if (folder.empty() && written.parent_path() == "data" && is_there(root / written.filename()))
    return root / written.filename();
  return folder.empty() ? folder : folder / written.filename();
}

std::vector<fs::path> Description::sources_of(const std::string& split) const {
  const std::vector<std::string> keys = keys_of(split);
  if (keys.empty()) throw BadInput(file_, ": has no \"", split, "\"; add it, or choose another \"split\"");
  std::vector<fs::path> sources;
  for (const std::string& key : keys) {
    for (const std::string& entry : splits.at(key)) {
      const fs::path source = locate(entry);
      if (source.empty())
        throw BadInput(file_, ": its \"", key, "\" is ", (root / with_slashes(entry)).lexically_normal(),
                       R"(, which does not exist; correct that, or "path")");
      sources.push_back((source.lexically_normal() / "").parent_path());
    }
  }
  return sources;
}

/// As for Ultralytics, "./" is the list's own folder. Only a list that has no photo there is taken from the root.
std::vector<fs::path> Description::listed_in(const fs::path& list) const {
  const fs::path beside = list.parent_path();
  std::vector<fs::path> photos;
  for (const std::string& line : filled_lines_of(read_text_file(list, max_list_bytes, encoding_)))
    photos.push_back(with_slashes(line));
  const auto is_beside = [&](const fs::path& name) { return *name.begin() == "." && is_there(beside / name); };
  const bool has_some_beside = std::ranges::any_of(photos, is_beside);
  // CVAT writes "data/images/..." for what lies beside the list.
  const bool has_data = is_there(root / "data") || is_there(beside / "data");
  for (fs::path& name : photos) {
    if (*name.begin() == "data" && !has_data) name = name.lexically_relative("data");
    const bool is_fixed = has_some_beside && *name.begin() == ".";
    fs::path photo = root / name;
    if (is_fixed || !is_there(photo)) {
      photo = beside / name;
      if (!is_fixed && !is_there(photo)) {
        const fs::path folder = relocated(name.parent_path(), name.filename(), {root, beside});
        if (!folder.empty()) photo = folder / name.filename();
      }
    }
    name = photo.lexically_normal();
  }
  return photos;
}

std::vector<fs::path> Description::photos_in(const fs::path& source) const {
  if (fs::is_directory(source)) return images::photos_in(source);
  return images::has_photo_extension(source) ? std::vector{source} : listed_in(source);
}

std::vector<fs::path> Description::photos_of(const std::string& split) const {
  std::vector<fs::path> photos;
  for (const fs::path& source : sources_of(split)) std::ranges::copy(photos_in(source), std::back_inserter(photos));
  std::set<fs::path> seen;
  const size_t repeats = std::erase_if(photos, [&](const fs::path& photo) { return !seen.insert(photo).second; });
  if (repeats > 0) warn(file_, ": its \"", split, "\" names ", repeats, " photos again; each is taken once");
  return photos;
}

std::vector<fs::path> Description::label_files_of(const std::vector<fs::path>& photos) const {
  std::vector<fs::path> files;
  files.reserve(photos.size());
  for (const fs::path& photo : photos)
    files.push_back(labels_.empty() ? labels_file_of(photo) : labels_ / (photo.stem() += ".txt"));
  match_uploads(files);
  return files;
}

/// By editing the text, since writing it anew would lose its comments, and the quotes that keep 'No' from being false.
std::string Description::for_copy(const Entries& entries) const {
  const YAML::Node all = YAML::Load(contents_);
  const bool is_in_braces = all.Style() == YAML::EmitterStyle::Flow;
  std::map<size_t, std::string, std::greater<>> keys;  // by where each starts, from the last
  for (const auto& entry : all)
    keys.emplace(entry.first.Mark().pos, entry.first.IsScalar() ? entry.first.Scalar() : "");
  std::string yaml = contents_;
  size_t next = std::min(is_in_braces ? yaml.rfind('}') : yaml.size(), yaml.size());
  for (const auto& [start, key] : keys) {
    if (start >= next) continue;
    std::string_view old = std::string_view(contents_).substr(start, std::exchange(next, start) - start);
    if (key != "path" && !entries.contains(key)) continue;
    for (std::vector<std::string_view> lines = lines_of(old); !lines.empty(); lines.pop_back()) {
      old = {old.begin(), lines.back().end()};
      if (!trimmed(lines.back()).empty() && !trimmed(lines.back()).starts_with('#')) break;
    }
    YAML::Emitter value;
    value.SetStringFormat(YAML::DoubleQuoted);
    const std::vector<std::string> paths = key != "path" ? entries.at(key) : std::vector<std::string>();
    if (paths.size() == 1) {
      value << paths[0];
    } else {
      value << YAML::Flow << paths;
    }
    yaml.replace(start, old.size(), paths.empty() ? "" : text(key, ": ", value.c_str(), is_in_braces ? "," : ""));
  }
  return yaml;
}

fs::path description_at(const fs::path& path, const std::string& split, const std::string& encoding) {
  const std::set<std::string> extensions{".yaml", ".yml"};
  if (!fs::is_directory(path)) {
    if (path.extension() == ".data") return class_list_in(path.parent_path());
    return is_class_list(path) || extensions.contains(lower_case(path.extension().string())) ? path : "";
  }
  std::vector<fs::path> files = files_in(path, extensions);
  std::erase_if(files, [](const fs::path& file) {
    const std::string contents = to_utf8(read_file(file));
    const auto has = [&](const char* key) { return contents.find(key) != std::string::npos; };
    return !has("names:") && !(has("nc:") && has("train:"));
  });
  if (files.size() > 1) throw BadInput(path, ": has several YOLO files, ", files, "; name one");
  if (!files.empty()) return files[0];

  // LabelImg writes a list into each folder that it saves to, and the splits' lists need not be in one order.
  const std::vector<fs::path> below = subfolders_of(path);
  const std::vector<fs::path> in_labels = fs::is_directory(path / "labels") ? subfolders_of(path / "labels") : files;
  std::vector<fs::path> folders{path, path / "labels"};
  for (const fs::path& folder :
       {only_named(below, split), only_named(in_labels, split), main_set_of(below), main_set_of(in_labels)}) {
    if (!folder.empty()) folders.insert(folders.end(), {folder, folder / "labels"});
  }
  constexpr size_t most_folders = 4;  // more are classes, or a whole project
  for (const fs::path& folder : below.size() <= most_folders ? below : files) {
    if (SplitName(folder.filename()).word.empty() && subfolders_of(folder).empty()) folders.push_back(folder);
  }
  for (const fs::path& folder : folders) {
    if (fs::path list = class_list_in(folder); describes_boxes(list, encoding)) return list;
  }
  const fs::path inner = unwrapped(path);
  return inner != path && fs::canonical(inner).native().size() > fs::canonical(path).native().size()
             ? description_at(inner, split, encoding)
             : "";
}

}  // namespace yolo
