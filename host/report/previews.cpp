#include "report/previews.hpp"

#include <sluice/functions.hpp>

#include "data/arena.hpp"
#include "report/numbers.hpp"
#include "tasks/picture.hpp"

namespace sluice {
namespace {

std::string shortened_text(const std::string& whole, size_t most_bytes) {
  if (whole.size() <= most_bytes) return whole;
  while (most_bytes > 0 && (static_cast<uint8_t>(whole[most_bytes]) & 0xc0U) == 0x80)
    --most_bytes;  // not within a character
  return whole.substr(0, most_bytes) + "…";
}

}  // namespace

Previews::Previews(const RunReader& run, const std::vector<fs::path>& plugin_folders, std::vector<std::string>& notes)
    : catalog_(run.catalog()) {
  guard([&] { keys_ = &run.sample_keys(); });  // if the fingerprint is damaged, the notes below say so
  for (const std::string& name : catalog_.datasets()) {
    if (guard([&] { datasets_.try_emplace(name, run, name, plugin_folders); }) != SLUICE_OK) {
      notes.push_back(
          text(name == "val" ? "The validation samples" : "The samples", " cannot be shown: ", host->error()));
    } else if (const std::string& changes = datasets_.at(name).clearance.what_has_changed(); !changes.empty()) {
      notes.push_back(
          text(name == "val" ? "The validation" : "The training", " set has changed since the run: ", changes, '.'));
    }
  }
}

Json Previews::card(const std::string& split, int64_t index, std::optional<int64_t> instance, const Draw& draw) const {
  const SplitCatalog& listed = catalog_.splits.at(split);
  Json card{{"split", split}, {"sample", listed.id(index)}, {"index", index}};
  card["fingerprint"] = keys_ != nullptr ? keys_->at(split, index).spelt() : "";
  if (instance) card["instance"] = listed.instance_name(*instance);
  const auto data = datasets_.find(catalog_.dataset_of(split));
  if (data != datasets_.end() && guard([&] { card.update(show(data->second, index, instance, draw)); }) != SLUICE_OK)
    card["fields"].push_back(Json::array({"not shown", host->error()}));
  return card;
}

Json Previews::show(const OpenedDataset& data, int64_t index, std::optional<int64_t> instance, const Draw& draw) const {
  constexpr size_t most_fields = 40;
  if (std::ranges::binary_search(data.clearance.changes().relabelled, index) ||
      std::ranges::binary_search(data.clearance.changes().altered, index))
    throw BadInput("it has changed since the run");
  const Source& source = *data.source;
  if (source.position_of(index) >= 0 && !data.clearance.may_show(index))
    throw BadInput("it cannot be confirmed as the sample that the run trained on; add --trust");
  Arena arena;
  sluice_sample sample = arena.fresh_sample(index);
  const bool has_label = source.read(sample);
  Json shown = draw ? draw(sample) : catalog_.labels.task().preview(sample, instance, nullptr);
  const bool varies = source.info().input_count > 0 && source.info().inputs[0].varies != 0;
  if (shown.empty() && is_picture(sample.input) && source.info().input_count <= 1 && !varies)
    shown["picture"] = picture_url(sample);
  const bool is_drawn = !shown.empty();
  if (const std::string label = has_label ? catalog_.labels.task().shown_label(sample) : ""; !label.empty())
    shown["value"] = label;
  Fields fields = source.show(index);
  const std::string first = fields.empty() ? "" : fields[0].first;
  if (data.clearance.withhold(index, fields))
    fields.emplace_back("not shown", "what cannot be confirmed as the run's own text; add --trust");
  if (catalog_.labels.task().parts().are_words && !fields.empty() && fields[0].first == first) {
    shown["words"] = std::move(fields[0].second);
    fields.erase(fields.begin());
  }
  if (fields.empty() && !is_drawn) {
    const Tensor input =
        Tensor::copy_of(sample.input.data, {element_count(shape_of(sample.input))}, sample.input.dtype);
    for (const double value : to_vector<double>(input)) fields.emplace_back(text(fields.size()), dump(rounded(value)));
  }
  for (const auto& [name, value] : std::span(fields).first(std::min(fields.size(), most_fields)))
    shown["fields"].push_back(Json::array({shortened_text(name, 200), shortened_text(value, 1500)}));
  if (fields.size() > most_fields)
    shown["fields"].push_back(Json::array({"…", text("and ", fields.size() - most_fields, " more")}));
  return shown;
}

}  // namespace sluice
