#include "report/exhibits.hpp"

#include <sluice/functions.hpp>

#include "data/arena.hpp"
#include "report/charts.hpp"
#include "report/picture.hpp"
#include "training/session.hpp"

namespace sluice {

Exhibits::Exhibits(const RunFolder& folder, const Catalog& catalog, const std::vector<fs::path>& plugin_folders)
    : config_(load_stored_config(
          folder.config(), {{Override::Kind::set, "device=cpu"}, {Override::Kind::set, "threads=1"}}, plugin_folders)),
      run_(start_run(config_, Placement())),
      source_(config_, config_["data"]["train"], "data.train", run_) {
  source_.follow(catalog, true);
  SplitCatalog now = source_.describe();
  now.labels_hash = source_.labels_hash();
  if (!now.has_the_data_of(catalog.train())) throw BadInput("the training set has changed since the run");
}

Json Exhibits::show(const Suspect& suspect) const {
  constexpr size_t most_fields = 40;
  constexpr size_t longest_text = 80;
  Arena arena;
  sluice_sample sample = arena.fresh_sample(suspect.index);
  source_.read(sample);
  const auto values_of = [](const sluice_array& array) {
    return to_vector<double>(Tensor::copy_of(array.data, {element_count(shape_of(array))}, array.dtype));
  };

  Json shown = Json::object();
  if (source_.info().task == SLUICE_REGRESSION && element_count(shape_of(sample.target)) == 1)
    shown["value"] = text(static_cast<float>(values_of(sample.target)[0]));
  Fields fields = source_.show(suspect.index);
  if (fields.empty() && is_picture(sample.input)) {
    shown["picture"] = picture_url(sample, suspect.instance);
    return shown;
  }
  if (fields.empty()) {
    for (const double value : values_of(sample.input)) fields.emplace_back(text(fields.size()), dump(rounded(value)));
  }
  fields.resize(std::min(fields.size(), most_fields));
  for (const auto& [name, value] : fields)
    shown["fields"].push_back(Json::array({name.substr(0, longest_text), value.substr(0, longest_text)}));
  return shown;
}

}  // namespace sluice
