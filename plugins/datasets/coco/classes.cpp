#include "classes.hpp"

#include <set>
#include <sluice/text_file.hpp>

namespace coco {
namespace {

/// The ids of categories without annotations that only group others, such as the one that Roboflow puts first.
std::set<std::string> mere_groups(const Annotations& all) {
  std::set<std::string> parents;
  for (const Category& category : all.categories) parents.insert(category.parent);
  std::set<std::string> groups;
  for (const Category& category : all.categories) {
    if (parents.contains(category.name) && category.parent != category.name) groups.insert(category.id);
  }
  for (const Annotation& annotation : all.annotations) groups.erase(annotation.category);
  return groups;
}

}  // namespace

Classes classes_of(const Annotations& all, const std::string& path) {
  const std::set<std::string> groups = mere_groups(all);
  Classes classes{.names = {"background"}};
  std::map<std::string, int64_t> by_name{{"background", 0}, {"_background_", 0}, {"__background__", 0}};
  std::set<std::string> ids;
  std::set<std::string> repeated;
  std::map<std::string, std::string> parents;
  for (const Category& category : all.categories) {
    if (!ids.insert(category.id).second)
      throw sluice::BadInput("the category id ", category.id, " is used twice; give each its own");
    if (groups.contains(category.id)) {
      sluice::info(path, ": the category \"", category.name,
                   "\" only groups others and has no annotations, so it is no class");
      continue;
    }
    const auto [entry, is_new] = by_name.emplace(category.name, std::ssize(classes.names));
    if (is_new) classes.names.push_back(category.name);
    if (!is_new && entry->second != 0) repeated.insert(category.name);
    classes.by_category_id.emplace(category.id, entry->second);
    if (category.parent.empty() || sluice::lower_case(category.parent) == "none" || category.parent == category.name)
      continue;
    if (const std::string& other = parents.emplace(category.name, category.parent).first->second;
        other != category.parent) {
      classes.objection =
          sluice::text(path, ": the category \"", category.name, "\" is both in \"", other, "\" and in \"",
                       category.parent, R"("; give each its own name, or both one "supercategory")");
    }
  }
  if (!repeated.empty())
    sluice::info(path, ": categories that share a name are one class: ", repeated, "; rename them to keep them apart");
  return classes;
}

}  // namespace coco
