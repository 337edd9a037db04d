#include "data/catalog.hpp"

namespace sluice {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SplitCatalog, count, ids, members, instance_offsets, instance_ids, instance_names,
                                   labels_hash)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ArrayType, dtype, shape)

namespace {

Json as_json(const Catalog& catalog) {
  return {{"format", 1},
          {"task", catalog.task},
          {"classes", catalog.classes},
          {"input", catalog.input},
          {"target", catalog.target},
          {"fitted", to_hex(catalog.fitted)},
          {"splits", catalog.splits}};
}

}  // namespace

void Catalog::write(const RunFolder& folder) const { write_json(folder.catalog(), as_json(*this), -1); }

Catalog Catalog::read(const RunFolder& folder) {
  const Json stored = read_stored_json(folder.catalog());
  return {stored.at("task"),
          stored.at("classes"),
          stored.at("input"),
          stored.at("target"),
          from_hex(stored.at("fitted").get<std::string>()),
          stored.at("splits")};
}

std::string Catalog::difference_from(const Catalog& other) const {
  const Json changes = Json::diff(as_json(*this), as_json(other));
  if (changes.empty()) return "";
  const std::string path = changes[0]["path"];
  return path == "/fitted"                ? "its values"
         : path.ends_with("/labels_hash") ? "its labels, or their order"
                                          : path.substr(1);
}

const char* task_name(int32_t task) {
  return std::array{"unlabelled", "classification", "regression", "segmentation"}.at(task);
}

}  // namespace sluice
