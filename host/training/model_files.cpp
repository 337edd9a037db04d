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

bool warn_if_model_differs(const PluginChoice& model, const Attempt& last) {
  if (last.model_hash == 0 || last.model_hash == hash_of_model(model)) return false;
  warn(model.place,
       ": its file has changed since the run used it. The run's weights go into the model as it is now; if that "
       "computes something else, put the earlier file back");
  return true;
}

}  // namespace sluice
