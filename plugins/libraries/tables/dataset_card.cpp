#include "dataset_card.hpp"

#include <yaml-cpp/yaml.h>

#include "copying/edited_text.hpp"

namespace tables {
namespace {

std::string_view head_of(std::string_view readme) {
  const size_t start = readme.find_first_not_of(" \r\n");
  if (start == std::string_view::npos || !readme.substr(start).starts_with("---")) return {};
  const size_t end = readme.find("\n---", start);
  return end == std::string_view::npos ? "" : readme.substr(0, end + 1);
}

std::string head_in(const fs::path& folder) {
  const fs::path file = folder / "README.md";
  std::error_code absent;
  return std::string(head_of(fs::is_regular_file(file, absent) ? sluice::to_utf8(sluice::read_file(file)) : ""));
}

/// Null, and not an invalid node, if there is none.
YAML::Node at(const YAML::Node& map, const char* key) { return map.IsMap() && map[key] ? map[key] : YAML::Node(); }

/// Most things in a card may be one or a list.
std::vector<YAML::Node> each_of(const YAML::Node& node) {
  if (node.IsNull()) return {};
  return node.IsSequence() ? node.as<std::vector<YAML::Node>>() : std::vector{node};
}

std::string name_of(const YAML::Node& config) {
  return at(config, "config_name").IsScalar() ? config["config_name"].Scalar() : "default";
}

YAML::Node info_of(const YAML::Node& card, const std::string& subset) {
  const std::vector<YAML::Node> all = each_of(at(card, "dataset_info"));
  const auto found = std::ranges::find(all, subset.empty() ? "default" : subset, name_of);
  return found != all.end() ? *found : all.size() == 1 && subset.empty() ? all[0] : YAML::Node();
}

YAML::Node config_of(const YAML::Node& card, const fs::path& folder, const std::string& subset) {
  std::vector<YAML::Node> all = each_of(at(card, "configs"));
  std::erase_if(all, [](const YAML::Node& config) { return !config.IsMap(); });  // old cards list only names
  std::vector<std::string> names;
  for (const YAML::Node& config : all) {
    const std::string& name = names.emplace_back(name_of(config));
    const bool is_default = all.size() == 1 || name == "default" || at(config, "default").as<bool>(false);
    if (subset.empty() ? is_default : name == subset) return config;
  }
  if (all.empty()) return {};
  throw sluice::BadInput(folder, subset.empty() ? ": has several subsets" : ": has no subset \"" + subset + '"',
                         R"(; set "subset" to one of )", names);
}

void add_patterns(const YAML::Node& paths, std::vector<std::string>& patterns) {
  for (const YAML::Node& path : each_of(paths)) patterns.push_back(path.as<std::string>());
}

/// Of a ClassLabel or a list of them, and else none.
std::vector<std::string> classes_of(const YAML::Node& feature) {
  for (const char* key : {"dtype", "sequence", "list", "large_list", "class_label"}) {
    if (at(feature, key).IsMap()) return classes_of(feature[key]);
  }
  const YAML::Node names = at(feature, "names");
  if (names.IsSequence()) return names.as<std::vector<std::string>>();
  std::map<int64_t, std::string> numbered;
  for (const auto& entry : names) numbered[entry.first.as<int64_t>()] = entry.second.as<std::string>();
  std::vector<std::string> classes;
  classes.reserve(numbered.size());
  for (const auto& [number, name] : numbered) classes.push_back(name);
  return classes;
}

}  // namespace

bool has_card(const fs::path& folder) {
  const std::string head = head_in(folder);
  return head.find("configs") != std::string::npos || head.find("dataset_info") != std::string::npos;
}

DatasetCard read_card(const fs::path& folder, const std::string& subset) {
  if (!has_card(folder)) return {};
  const fs::path file = folder / "README.md";
  try {
    const YAML::Node whole = YAML::Load(head_in(folder));
    const YAML::Node config = config_of(whole, folder, subset);
    DatasetCard card{.subset = config.IsNull() ? "" : name_of(config),
                     .data_dir = at(config, "data_dir").IsScalar() ? config["data_dir"].Scalar() : ""};
    for (const YAML::Node& entry : each_of(at(config, "data_files"))) {
      if (!entry.IsMap()) {
        add_patterns(entry, card.patterns["train"]);
      } else if (entry["split"]) {
        add_patterns(at(entry, "path"), card.patterns[entry["split"].as<std::string>()]);
      } else {
        for (const auto& split : entry) add_patterns(split.second, card.patterns[split.first.as<std::string>()]);
      }
    }
    for (const YAML::Node& feature : each_of(at(info_of(whole, card.subset), "features"))) {
      if (std::vector<std::string> names = classes_of(feature); !names.empty())
        card.classes[feature["name"].as<std::string>()] = std::move(names);
    }
    return card;
  } catch (const YAML::Exception& error) {
    throw sluice::BadInput(file, ", line ", error.mark.line + 1, ": its YAML cannot be read (", error.msg,
                           "); correct it, or name the shards with a pattern such as \"data/train-*\"");
  }
}

void correct_card(const fs::path& folder, const fs::path& copy, const RowsGone& rows_gone) {
  const fs::path file = folder / "README.md";
  if (head_in(folder).find("num_examples") == std::string::npos) return;
  copying::EditedText text(file, "");
  std::vector<YAML::Node> infos;
  try {
    infos = each_of(at(YAML::Load(std::string(head_of(text.contents()))), "dataset_info"));
  } catch (const YAML::Exception& error) {
    throw sluice::BadInput("the dataset's README.md, line ", error.mark.line + 1,
                           ": its YAML cannot be read, so its counts cannot be corrected; mend it");
  }
  for (const YAML::Node& info : infos) {
    for (const YAML::Node& split : each_of(at(info, "splits"))) {
      const YAML::Node count = at(split, "num_examples");
      const int64_t gone = rows_gone(name_of(info), infos.size() == 1, at(split, "name").as<std::string>(""));
      if (gone == 0 || !count.IsScalar() || count.as<int64_t>(0) < gone) continue;
      const size_t start = text.contents().find(count.Scalar(), count.Mark().pos);
      text.replace(text.contents().substr(start, count.Scalar().size()), sluice::text(count.as<int64_t>() - gone));
    }
  }
  text.write(copy / "README.md");
}

}  // namespace tables
