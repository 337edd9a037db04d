#include "training/model_files.hpp"

#include "files/digest.hpp"

namespace sluice {

uint64_t hash_of_model(const PluginChoice& model) {
  uint64_t hash = 0;
  for (const Option& option : model.plugin->declared_options) {
    const auto* path = std::get_if<std::string>(&model.options.at(option.name));
    if (option.type == SLUICE_VALUE_PATH && path != nullptr && fs::is_regular_file(*path))
      hash = hash_of(option.name, hash ^ hash_of_file(*path));
  }
  return hash;
}

void require_same_model(const PluginChoice& model, const Attempt& last) {
  if (last.model_hash == 0) return;
  if (const uint64_t now = hash_of_model(model); now == 0 || now == last.model_hash)
    return;  // the plugin names a lost file
  throw BadInput(
      model.place,
      ": its file has changed since the run used it. Put the earlier file back, or add --accept-changed-model "
      "to load the run's weights into the model as it is now");
}

}  // namespace sluice
