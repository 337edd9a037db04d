#include "report/previews.hpp"

#include <sluice/functions.hpp>

#include "data/arena.hpp"
#include "data/first_release.hpp"
#include "report/charts.hpp"
#include "report/picture.hpp"
#include "training/session.hpp"

namespace sluice {
namespace {

std::string shortened_text(const std::string& whole, size_t most_bytes) {
  if (whole.size() <= most_bytes) return whole;
  while (most_bytes > 0 && (static_cast<uint8_t>(whole[most_bytes]) & 0xc0U) == 0x80)
    --most_bytes;  // not within a character
  return whole.substr(0, most_bytes) + "…";
}

}  // namespace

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
  if (changed_.contains(suspect.index)) throw BadInput("it has changed since the run");
  Arena arena;
  sluice_sample sample = arena.fresh_sample(suspect.index);
  const bool has_label = source_->read(sample);
  const auto values_of = [](const sluice_array& array) {
    return to_vector<double>(Tensor::copy_of(array.data, {element_count(shape_of(array))}, array.dtype));
  };

  Json shown = Json::object();
  if (const std::string label = has_label ? task_.shown_label(sample) : ""; !label.empty()) shown["value"] = label;
  const bool varies = source_->info().input_count > 0 && source_->info().inputs[0].varies != 0;
  Fields fields = source_->show(suspect.index);
  if (is_picture(sample.input) && source_->info().input_count <= 1 && !varies) {
    shown["picture"] = picture_url(sample, suspect.instance);
    if (fields.empty()) return shown;
  }
  if (fields.empty()) {
    for (const double value : values_of(sample.input)) fields.emplace_back(text(fields.size()), dump(rounded(value)));
  }
  for (const auto& [name, value] : std::span(fields).first(std::min(fields.size(), most_fields)))
    shown["fields"].push_back(Json::array({shortened_text(name, 200), shortened_text(value, 1500)}));
  if (fields.size() > most_fields)
    shown["fields"].push_back(Json::array({"…", text("and ", fields.size() - most_fields, " more")}));
  return shown;
}

}  // namespace sluice
