#include "report/previews.hpp"

#include <sluice/functions.hpp>

#include "data/arena.hpp"
#include "data/first_release.hpp"
#include "report/charts.hpp"
#include "report/picture.hpp"
#include "training/session.hpp"

namespace sluice {

Previews::Previews(const RunReader& run, const std::vector<fs::path>& plugin_folders)
    : task_(run.catalog().labels.task()),
      config_(load_stored_config(run.folder().config(),
                                 {{Override::Kind::set, "device=cpu"}, {Override::Kind::set, "threads=1"}},
                                 plugin_folders)),
      run_(start_run(config_, Placement(), run.catalog().data_rules)),
      source_(reopen(config_.settings.data.train, config_.settings.data.train, run_, run.catalog(), "train")) {
  Fingerprints fingerprints = run.fingerprints();
  const DataChanges changes = find_changes(*source_, run.catalog(), "train", fingerprints);
  changes_ = changes.describe(run.catalog().train());
  if (!changes.somewhere.empty()) throw BadInput("the training set has changed since the run (", changes_, ')');
  changed_.insert(changes.relabelled.begin(), changes.relabelled.end());
  changed_.insert(changes.altered.begin(), changes.altered.end());
}

Json Previews::show(const Suspect& suspect) const {
  constexpr size_t most_fields = 40;
  constexpr size_t longest_text = 80;
  if (changed_.contains(suspect.index)) throw BadInput("it has changed since the run");
  Arena arena;
  sluice_sample sample = arena.fresh_sample(suspect.index);
  const bool has_label = source_->read(sample);
  const auto values_of = [](const sluice_array& array) {
    return to_vector<double>(Tensor::copy_of(array.data, {element_count(shape_of(array))}, array.dtype));
  };

  Json shown = Json::object();
  if (const std::string label = has_label ? task_.shown_label(sample) : ""; !label.empty()) shown["value"] = label;
  Fields fields = source_->show(suspect.index);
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
