// Pretrained models, which Python fetches and exports into the cache once (sdk/python/sluice/pretrained).
#pragma once

#include <sluice/data.hpp>

#include "python.hpp"

namespace sluice::hub {

using Json = nlohmann::json;
namespace fs = std::filesystem;

/// Part of every key in the cache. Raise it when the Python side would write anything else for the same request.
inline constexpr int recipe = 1;

inline std::string remedy_for(const fs::path& entry) { return text("delete the folder ", entry, ", and run again"); }

/// What Python knows of the model before there is any data. For a name it pins the revision.
inline Json describe(const std::string& name) {
  if (!is_utf8(name)) throw BadInput("the model's folder has a path that is not UTF-8; rename it");
  const bool is_folder = name.starts_with('/');  // the host has made a folder's path absolute
  if (is_folder && !fs::is_directory(name)) throw BadInput(name, ": is not a folder; check the model's name");
  const Json key{{"recipe", recipe}, {"name", name}, {"contents", is_folder ? python::fingerprint(name) : ""}};
  const fs::path entry = python::cached("pretrained", key.dump(), [&](const fs::path& folder) {
    python::run("pretrained", {{"action", "describe"}, {"name", name}, {"path", folder / "description.json"}});
  });
  const fs::path path = entry / "description.json";
  Json description = Json::parse(fs::exists(path) ? read_file(path) : "", nullptr, false);
  if (!description.contains("suggested")) throw BadInput(path, ": is damaged; ", remedy_for(entry));
  description["key"] = key;
  return description;
}

/// [channels, height, width]
inline std::vector<int64_t> image_shape(const sluice_data_view& data, int64_t channels) {
  std::vector<int64_t> shape(data.input.shape, data.input.shape + data.input.rank);
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  const bool varies = data.input_count > 0 && data.inputs[0].varies != 0;
  if (data.input_count > 1 || varies || shape.size() != 3 || (shape[0] != channels && shape[0] != 1)) {
    throw BadInput("it takes images of [", channels, ", height, width], but the data has ", shape_of(data.input),
                   "; use a dataset such as \"image_folder\", or another model");
  }
  return shape;
}

/// The folder that holds "model.zip" for this request to the model that `description` is of.
inline fs::path exported(const Json& description, Json request) {
  request.update({{"name", description.at("key").at("name")}, {"revision", description.at("revision")}});
  return python::cached("pretrained", description["key"].dump() + request.dump(), [&](const fs::path& folder) {
    request["path"] = folder / "model.zip";
    python::run("pretrained", request);
  });
}

}  // namespace sluice::hub
