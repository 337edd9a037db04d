#include "data/source.hpp"

#include <boost/unordered/unordered_flat_map.hpp>
#include <set>

#include "data/arena.hpp"
#include "data/plan.hpp"
#include "files/typed_text.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// File names need not be UTF-8, but ids and class names go into JSON and HTML.
std::vector<std::string> as_utf8(const char* const* names, int64_t count) {
  std::vector<std::string> all;
  all.reserve(names != nullptr ? count : 0);
  for (int64_t i = 0; names != nullptr && i < count; ++i)
    all.push_back(is_utf8(names[i]) ? names[i] : to_utf8(names[i]));
  return all;
}

std::vector<std::string> labels_for_the_host_to_ignore(const PluginChoice& choice) {
  if (choice.plugin->find_option("ignore_label") != nullptr) return {};
  return choice.option<std::vector<std::string>>("ignore_label");
}

void follow(Source& source, bool same_plugin, const Catalog& catalog) {
  if (same_plugin) {
    source.take_state(catalog.fitted);
  } else {
    source.fit({.count = source.info().count});
  }
}

/// A target has only a float's digits. A dataset that has more of them identifies its amounts by their doubles.
std::optional<std::string> exact_amounts(const Source& source, int64_t index, const std::vector<double>& rounded) {
  if (rounded.empty() || !source.can_identify()) return std::nullopt;
  const sluice_identity identity = source.identify(index);
  if (identity.target_bytes != rounded.size() * sizeof(double)) return std::nullopt;
  std::vector<std::string> amounts;
  for (const double amount : from_bytes<double>({static_cast<const char*>(identity.target), identity.target_bytes})) {
    if (static_cast<float>(amount) != rounded[amounts.size()]) return std::nullopt;
    amounts.push_back(text(amount));
  }
  return joined(amounts, " ");
}

}  // namespace

Source::Source(const PluginChoice& choice, const sluice_run& run) try
    : place_(choice.place),
      predicting_(run.predicting != 0),
      ignored_(labels_for_the_host_to_ignore(choice)),
      instance_(choice, {.run = &run}),
      table_(instance_.table<sluice_dataset>(&sluice_dataset::describe, &sluice_dataset::read)) {
  refresh_info();
  if (info_.count <= 0) throw BadInput("the dataset has no samples; check its path and options");
} catch (...) {
  within(choice.place, [] { throw; });
}

void Source::refresh_info() {
  info_ = sized<sluice_dataset_info>();
  instance_.check(table_.describe(instance_.self(), &info_));
  task_ = find_task(info_.task);
  if ((task_ == nullptr && info_.task != SLUICE_UNLABELLED) || (info_.class_count > 0 && info_.class_names == nullptr))
    throw Error(instance_.label(), ": it must name its task and its classes");
  if (info_.input_count < 0 || info_.input_count > SLUICE_MAX_INPUTS ||
      (info_.input_count > 0 && info_.inputs == nullptr))
    throw Error(instance_.label(), ": it may name up to ", SLUICE_MAX_INPUTS, " inputs");
  const std::span starts = block_starts();
  if (!starts.empty() && (starts.front() != 0 || !std::ranges::is_sorted(starts) || starts.back() > info_.count))
    throw Error(instance_.label(), ": its blocks must start at ascending positions, from 0");
  std::set<std::string_view> names{"targets"};
  for (const sluice_field_type& field : fields()) {
    if (!names.insert(field.name).second || std::string_view(field.name).ends_with(SLUICE_LENGTHS_SUFFIX))
      throw Error(instance_.label(), ": the name of its field \"", field.name, "\" is taken; give it another");
  }
  labels_.own_classes = as_utf8(info_.class_names, info_.class_count);
}

SplitCatalog Source::describe() const {
  SplitCatalog split{.count = info_.count, .ids = as_utf8(info_.ids, info_.count)};
  if (info_.instance_offsets != nullptr) {
    split.instance_offsets.assign(info_.instance_offsets, info_.instance_offsets + info_.count + 1);
    split.instance_ids.assign(info_.instance_ids, info_.instance_ids + split.instance_offsets.back());
    split.instance_names = as_utf8(info_.instance_names, split.instance_offsets.back());
  }
  return split;
}

bool Source::is_ignored(const std::string& name) const {
  const std::optional<double> number = parse_number(name);
  return std::ranges::any_of(ignored_, [&](const std::string& label) {
    return label == name ||
           (number && parse_number(label) == number && std::ranges::count(labels_.own_classes, label) == 0);
  });
}

Labelling Source::own_labelling() const {
  Labelling labelling{.task_code = info_.task};
  for (int64_t own = 0; own < info_.class_count; ++own) {
    const std::string& name = labels_.own_classes[own];
    if (!is_ignored(name)) {
      labelling.classes.push_back(name);
    } else if (task_ != nullptr && own < task_->reserved_classes()) {
      throw BadInput(place_, ".ignore_label: the class \"", name, "\" cannot be ignored; remove it from the list");
    }
  }
  if (!ignored_.empty() && info_.class_count > 0 && labelling.class_count() == info_.class_count) {
    for (const std::string& label : ignored_) {
      if (const std::string meant = closest(label, labelling.classes); !meant.empty()) {
        throw BadInput(place_, ".ignore_label: no class is named \"", label, "\"; write \"", meant,
                       "\" if that one stands for no label, or else remove it");
      }
    }
    sluice::info(place_, ".ignore_label: no class is named ", joined(ignored_, " or "), ", so no sample is left out");
  }
  return labelling;
}

std::vector<NamedInput> Source::named_inputs_of(sluice_sample& sample) const {
  std::vector<NamedInput> named;
  for (const sluice_input& input : std::span(info_.inputs, info_.input_count)) {
    const ArrayType type = ArrayType::of(input_of(sample, std::ssize(named)));
    named.push_back({input.name, input.varies != 0, input.padding, type});
  }
  return named;
}

void Source::align_with(const SplitCatalog& begun) {
  if (info_.ids != nullptr && std::ranges::equal(begun.ids, std::span(info_.ids, info_.count))) return;
  const std::vector<std::string> ids = as_utf8(info_.ids, info_.count);
  if (info_.count == begun.count && ids == begun.ids) return;
  if (ids.empty() != begun.ids.empty() || (ids.empty() && info_.count < begun.count)) {
    throw BadInput(
        place_, ": the data has changed since the run began: it had ", begun.count, " samples and has ", info_.count,
        ", and without ids they cannot be matched. Put it back, or train into a new folder; to leave samples "
        "out, use sluice curate");
  }
  if (ids.empty()) {
    added_.count = info_.count - begun.count;
    for (int64_t i = 0; i < std::min(added_.count, Additions::most_named); ++i)
      added_.first_ids.push_back(text(begun.count + i));
    return;
  }
  boost::unordered_flat_map<std::string_view, int64_t> indices;
  for (int64_t index = 0; index < begun.count; ++index) indices.emplace(begun.ids[index], index);
  positions_.assign(begun.count, -1);
  for (int64_t position = 0; position < info_.count; ++position) {
    if (const auto known = indices.find(ids[position]); known != indices.end()) {
      positions_[known->second] = position;
    } else if (++added_.count <= Additions::most_named) {
      added_.first_ids.push_back(ids[position]);
    }
  }
}

void Source::fit(const SplitCatalog& training) {
  if (table_.fit == nullptr) return;
  const std::vector<int64_t> positions = positions_of(members_of(training));
  within(place_, [&] { instance_.check(table_.fit(instance_.self(), positions.data(), std::ssize(positions))); });
  refresh_info();
}

bool Source::take_state(const std::string& fitted) {
  if (table_.fit == nullptr) return true;
  within(place_, [&] {
    instance_.load(fitted);
    refresh_info();
  });
  return instance_.has_state();
}

void Source::match(const Labelling& training) {
  if (task_ != nullptr && info_.task != training.task_code) {
    throw BadInput(place_, ": this is ", task_->name(), " data, but the training set is ", training.task().name(),
                   " data");
  }
  std::map<std::string, int64_t> numbers;
  for (int64_t number = 0; number < training.class_count(); ++number) numbers.emplace(training.classes[number], number);
  labels_.run_class_count = training.class_count();
  labels_.numbers.clear();
  for (const std::string& name : labels_.own_classes) {
    const int64_t own = std::ssize(labels_.numbers);
    if (is_ignored(name)) {
      labels_.numbers.push_back(SLUICE_NO_LABEL);
    } else if (own < training.class_count() && training.classes[own] == name) {
      labels_.numbers.push_back(own);  // which keeps two classes of one name apart
    } else {
      labels_.numbers.push_back(numbers.contains(name) ? numbers[name] : LabelMap::unknown);
    }
  }
  for (const std::string& label : ignored_) {
    if (lower_case(label) == "nan") labels_.ignored_values.push_back(NAN);
    if (const auto value = parse_number(label)) labels_.ignored_values.push_back(static_cast<float>(*value));
  }
  if (std::ranges::count(labels_.numbers, LabelMap::unknown) > 0) deal_with_unknown_classes(training);
}

void Source::deal_with_unknown_classes(const Labelling& training) {
  std::set<std::string> found;
  const auto look_at = [&](int64_t position, int64_t own) {
    if (own < 0 || own >= info_.class_count || labels_.numbers[own] != LabelMap::unknown) return;
    const std::string& name = labels_.own_classes[own];
    found.insert(text('"', name, '"'));
    if (predicting_) return;
    throw BadInput(place_, ": sample ", info_.ids != nullptr ? info_.ids[position] : text(position),
                   " has the label \"", name, "\", which is out of range: the training set has no such class; ",
                   suggestion(name, training.classes),
                   " (if it stands for no label, start the run with it in ignore_label)");
  };
  const int64_t count = positions_.empty() ? info_.count - added_.count : std::ssize(positions_);
  for (int64_t index = 0; index < count; ++index) {
    const int64_t position = position_of(index);
    if (position < 0 || is_declared_unlabelled(position)) continue;
    if (info_.labels != nullptr) look_at(position, info_.labels[position]);
    if (info_.instance_offsets == nullptr) continue;
    for (int64_t i = info_.instance_offsets[position]; i < info_.instance_offsets[position + 1]; ++i)
      look_at(position, info_.instance_classes[i]);
  }
  if (found.empty() && (!predicting_ || info_.labels != nullptr || info_.instance_offsets != nullptr)) return;
  if (found.empty()) {  // the dataset does not list its labels, so any of its classes may occur
    for (int64_t own = 0; own < info_.class_count; ++own) look_at(0, own);
  }
  warn(place_, ": the training set has no class ", listed({found.begin(), found.end()}),
       ", so that counts as no label here");
  std::ranges::replace(labels_.numbers, LabelMap::unknown, int64_t{SLUICE_NO_LABEL});
}

std::vector<int64_t> Source::unlabelled_in(const SplitCatalog& split) const {
  std::vector<int64_t> unlabelled;
  for (int64_t place = 0; is_labelled() && place < split.size(); ++place) {
    const int64_t position = position_of(split.member(place));
    if (position < 0) continue;
    const int64_t own = info_.labels != nullptr ? info_.labels[position] : -1;
    const bool is_ignored_class = own >= 0 && own < info_.class_count && labels_.numbers[own] == SLUICE_NO_LABEL;
    if (is_ignored_class || is_declared_unlabelled(position)) unlabelled.push_back(split.member(place));
  }
  return unlabelled;
}

std::vector<int64_t> Source::listed_classes(const std::vector<int64_t>& indices) const {
  std::vector<int64_t> classes;
  for (const int64_t index : indices) {
    const int64_t own = position_of(index) >= 0 ? info_.labels[position_of(index)] : -1;
    classes.push_back(own >= 0 && own < info_.class_count ? labels_.numbers[own] : -1);
  }
  return classes;
}

std::vector<int64_t> Source::positions_of(const std::vector<int64_t>& indices) const {
  std::vector<int64_t> positions;
  positions.reserve(indices.size());
  for (const int64_t index : indices) {
    if (position_of(index) >= 0) positions.push_back(position_of(index));
  }
  return positions;
}

int64_t Source::require_position(int64_t index) const {
  if (position_of(index) < 0) throw BadInput("it has gone from the dataset");
  return position_of(index);
}

sluice_identity Source::identify(int64_t index) const {
  auto identity = sized<sluice_identity>();
  instance_.check(table_.identify(instance_.self(), require_position(index), &identity));
  return identity;
}

std::string_view Source::stored_input(int64_t index) const {
  const void* bytes = nullptr;
  size_t count = 0;
  instance_.check(table_.stored_input(instance_.self(), require_position(index), &bytes, &count));
  return {static_cast<const char*>(bytes), count};
}

Fields Source::show(int64_t index) const {
  Fields fields;
  const auto add = [](void* list, const char* name, const char* value) {
    static_cast<Fields*>(list)->emplace_back(name, value);
  };
  if (table_.show != nullptr) instance_.check(table_.show(instance_.self(), require_position(index), add, &fields));
  return fields;
}

void Source::expect(const std::vector<int64_t>& indices, int64_t epoch) const {
  if (table_.expect == nullptr) return;
  const std::vector<int64_t> positions = positions_of(indices);
  within(place_,
         [&] { instance_.check(table_.expect(instance_.self(), positions.data(), std::ssize(positions), epoch)); });
}

sluice_status Source::fill(sluice_sample& sample) const {
  if (info_.field_count > 0) {
    sample.fields = allocate<sluice_array>(sample, info_.field_count);
    std::fill_n(sample.fields, info_.field_count, sluice_array{});
  }
  return table_.read(instance_.self(), &sample);
}

void Source::skip_to(int64_t position) const {
  if (position < stream_position_) stream_position_ = 0;
  for (Arena arena; stream_position_ < position;) {
    sluice_sample passed = arena.fresh_sample(stream_position_++);
    if (const sluice_status status = fill(passed); status != SLUICE_BAD_INPUT) instance_.check(status);
  }
  ++stream_position_;
}

void Source::read_raw(sluice_sample& sample) const {
  const int64_t index = sample.index;
  sample.index = require_position(index);
  if (is_stream()) skip_to(sample.index);
  const sluice_status status = fill(sample);
  if (status == SLUICE_BAD_INPUT) check(status);  // the caller names the sample, which says more than the plugin's name
  instance_.check(status);
  sample.index = index;
  const sluice_dtype expected = task_ != nullptr ? task_->target_dtype() : 0;
  for (int64_t i = 1; i < info_.input_count; ++i) {
    if (input_of(sample, i).dtype == 0)
      throw Error(instance_.label(), ": read must set the input \"", info_.inputs[i].name, '"');
  }
  const bool lacks_input = sample.input.dtype == 0 || (sample.input.data == nullptr && bytes_of(sample.input) > 0);
  const bool lacks_target = expected != 0 && (sample.target.dtype != expected ||
                                              (sample.target.data == nullptr && bytes_of(sample.target) > 0));
  if (lacks_input || lacks_target) {
    throw Error(instance_.label(), ": read must set an input",
                expected != 0 ? text(" and a target of ", dtype_name(expected)) : "");
  }
  complete_frame(sample);
}

bool Source::read(sluice_sample& sample) const {
  read_raw(sample);
  if (task_ != nullptr && !is_declared_unlabelled(position_of(sample.index)) && task_->admit(sample, labels_))
    return true;
  drop_labels(sample);
  return false;
}

std::unique_ptr<Source> reopen(const PluginChoice& choice, const PluginChoice& training_choice, const sluice_run& run,
                               const Catalog& catalog, const std::string& split) {
  auto source = std::make_unique<Source>(choice, run);
  if (catalog.dataset_of(split) == "val") {
    follow(*source, choice.plugin == training_choice.plugin, catalog);
    source->align_with(catalog.splits.at(split));
  } else {
    source->align_with(catalog.train());
    if (!source->take_state(catalog.fitted)) source->fit(catalog.train());
  }
  source->match(catalog.labels);
  return source;
}

std::unique_ptr<Source> open_beside(const PluginChoice& choice, const PluginChoice& training_choice,
                                    const sluice_run& run, const Catalog& catalog) {
  auto source = std::make_unique<Source>(choice, run);
  follow(*source, choice.plugin == training_choice.plugin, catalog);
  source->match(catalog.labels);
  return source;
}

std::optional<std::string> label_in_data(const Source& source, int64_t index, const Labelling& labelling) {
  if (source.info().labels != nullptr) {  // which spares decoding the input
    const int64_t number = source.listed_classes({index})[0];
    return number < 0 ? std::nullopt : std::optional(labelling.task().label_of(&number, labelling).name);
  }
  Arena arena;
  sluice_sample sample = arena.fresh_sample(index);
  if (!source.read(sample)) return std::nullopt;
  const Label label = labelling.task().label_of(sample.target.data, labelling);
  return exact_amounts(source, index, label.values).value_or(label.name);
}

}  // namespace sluice
