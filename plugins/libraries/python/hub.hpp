// Pretrained models, which Python fetches and exports into the cache once (sdk/python/sluice/pretrained).
#pragma once

#include <sluice/data.hpp>

#include "folders/entries.hpp"
#include "python.hpp"

namespace sluice::hub {

using Json = nlohmann::json;
namespace fs = std::filesystem;

/// Part of every key in the cache. Raise it when the Python side would write anything else for the same request.
inline constexpr int recipe = 2;

inline std::string remedy_for(const fs::path& entry) { return text("delete the folder ", entry, ", and run again"); }

/// Changes with the weights, the configs and the tokenizer in a model's folder, but not with its notes or logs.
inline std::string revision_of_folder(const fs::path& folder) {
  if (!fs::is_directory(folder)) throw BadInput(folder, ": is not a folder; check the model's name");
  const auto is_part = [](const fs::path& file) {
    const auto mentions = [&](const char* word) { return file.stem().string().find(word) != std::string::npos; };
    return std::ranges::any_of(std::array{"config", "token", "vocab", "merges"}, mentions) ||
           std::set<fs::path>{".safetensors", ".model", ".codes"}.contains(file.extension());
  };
  std::string parts;
  for (const fs::path& file : files_in(folder, {".json", ".txt", ".safetensors", ".model", ".codes"})) {
    if (is_part(file)) parts += text(file.filename(), '/', python::fingerprint(file));
  }
  return python::digest(parts);
}

inline constexpr Option revision_option{"revision", SLUICE_VALUE_STRING, "null",
                                        "A commit, branch or tag on Hugging Face. A run stores the commit that it "
                                        "used, or a digest of the folder's files"};

/// What Python knows of the model that the option `option` names, before there is any data. The plugin must have
/// `revision_option`, which the suggestions pin.
inline Json describe(const Context& context, const char* option) {
  const std::string name = context.string(option);
  if (!is_utf8(name)) throw BadInput("the model's folder has a path that is not UTF-8; rename it");
  const bool is_folder = name.starts_with('/');  // the host has made a folder's path absolute
  const Json wanted = context.has("revision") ? Json(context.string("revision")) : Json();
  const Json revision = is_folder ? Json(revision_of_folder(name)) : wanted;
  if (!wanted.is_null() && wanted != revision) {
    throw BadInput(name, ": its files have changed since the run that \"revision\" comes from; put the earlier model ",
                   "back, or train into a new folder without \"revision\"");
  }
  const auto key_of = [&](const Json& which) { return Json{{"recipe", recipe}, {"name", name}, {"revision", which}}; };
  constexpr const char* file = "description.json";
  const fs::path entry = python::cached("pretrained", key_of(revision).dump(), [&](const fs::path& folder) {
    python::run("pretrained",
                {{"action", "describe"}, {"name", name}, {"revision", revision}, {"path", folder / file}});
  });
  Json description = Json::parse(fs::exists(entry / file) ? read_file(entry / file) : "", nullptr, false);
  if (!description.contains("suggested")) throw BadInput(entry / file, ": is damaged; ", remedy_for(entry));
  description["key"] = key_of(description.at("revision"));
  // The run will ask for the commit itself, and should need no Python for that.
  python::cached("pretrained", description["key"].dump(),
                 [&](const fs::path& folder) { fs::copy_file(entry / file, folder / file); });
  description["suggested"]["model"] = {{"revision", description["revision"]}};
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
