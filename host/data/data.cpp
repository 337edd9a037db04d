#include "data/data.hpp"

#include <unistd.h>

#include <sluice/functions.hpp>

#include "data/collate.hpp"
#include "data/fingerprint.hpp"
#include "data/hold_out.hpp"
#include "data/markers.hpp"
#include "data/plan.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// Adds the instances that samples have gained. Those that have gone stay listed, since rows and edits name them.
void add_new_instances(SplitCatalog& begun, const Source& source) {
  if (begun.instance_offsets.empty() || source.info().instance_offsets == nullptr) return;
  const SplitCatalog now = source.describe();
  if (now.instance_names != begun.instance_names) {
    throw BadInput(source.place(),
                   ": the data has changed since the run began: its instances have other names. Put it "
                   "back, or train into a new folder");
  }
  std::vector<int64_t> offsets{0};
  std::vector<int64_t> ids;
  for (int64_t index = 0; index < begun.count; ++index) {
    ids.insert(ids.end(), begun.instance_ids.begin() + begun.instance_offsets[index],
               begun.instance_ids.begin() + begun.instance_offsets[index + 1]);
    if (const int64_t position = source.position_of(index); position >= 0) {
      const std::set<int64_t> known(ids.begin() + offsets.back(), ids.end());
      for (int64_t i = now.instance_offsets[position]; i < now.instance_offsets[position + 1]; ++i) {
        if (!known.contains(now.instance_ids[i])) ids.push_back(now.instance_ids[i]);
      }
    }
    offsets.push_back(std::ssize(ids));
  }
  begun.instance_offsets = std::move(offsets);
  begun.instance_ids = std::move(ids);
}

void require_same_inputs(const Source& source, const Catalog& catalog) {
  std::vector<std::string> own;
  std::vector<std::string> trained;
  for (const sluice_input& input : std::span(source.info().inputs, source.info().input_count))
    own.emplace_back(input.name);
  trained.reserve(catalog.named_inputs.size());
  for (const NamedInput& input : catalog.named_inputs) trained.push_back(input.name);
  if (own == trained) return;
  throw BadInput(source.place(), ": it has the named inputs ", own, ", but the training set has ", trained,
                 "; give it the training set's options");
}

std::unique_ptr<Source> open_whole(Catalog& catalog, const PluginChoice& choice, const sluice_run& run) {
  auto source = std::make_unique<Source>(choice, run);
  source->fit(catalog.splits["train"] = source->describe());
  return source;
}

void require_labels(const Source& source) {
  if (!source.is_labelled()) throw BadInput(source.place(), ": the dataset has no labels; name them in its options");
}

}  // namespace

Data::Data(const DataSettings& settings, const sluice_run& run, std::optional<Catalog> begun, const JoinRanks& join)
    : settings_(settings), seed_(run.seed) {
  create_transforms(run);
  if (begun) {
    catalog_ = std::move(*begun);
    open_begun_run(run);
  } else {
    open_new_run(run, join);
  }
  make_view();
}

Data::Data(const DataSettings& settings, const sluice_run& run, PredictionData prediction)
    : settings_(settings), seed_(run.seed), catalog_(std::move(prediction.trained)) {
  create_transforms(run);
  if (const std::optional<std::string>& own = prediction.own_split) {
    catalog_.splits["predict"] = catalog_.splits.at(*own);
    add_split("predict", reopen(settings.dataset(catalog_.dataset_of(*own)), settings.train, run, catalog_, *own));
  } else {
    const std::shared_ptr<Source> source = open_beside(settings.val.value(), settings.train, run, catalog_);
    catalog_.splits["predict"] = source->describe();
    add_split("predict", source);
  }
  require_same_inputs(*split("predict").source, catalog_);
  make_view();
}

void Data::create_transforms(const sluice_run& run) {
  for (const PluginChoice& choice : settings_.transforms)
    within(choice.place, [&] { transforms_.emplace_back(choice, run); });
}

void Data::require_suitable_transforms() const {
  auto choice = settings_.transforms.begin();
  for (const Transform& transform : transforms_) {
    within(choice->place, [&] { catalog_.labels.task().require_suitable(transform.table, choice->plugin->name); });
    ++choice;
  }
}

void Data::open_new_run(const sluice_run& run, const JoinRanks& join) {
  const std::shared_ptr<Source> training = settings_.hold_out ? open_and_hold_out(catalog_, settings_, run, join)
                                                              : open_whole(catalog_, settings_.train, run);
  require_labels(*training);
  catalog_.labels = training->own_labelling();
  require_suitable_transforms();
  catalog_.fitted = training->instance().save();
  training->match(catalog_.labels);
  add_split("train", training);
  if (settings_.hold_out) add_split("val", training);
  if (settings_.val) {
    const std::shared_ptr<Source> validation = open_beside(*settings_.val, settings_.train, run, catalog_);
    require_labels(*validation);
    catalog_.splits["val"] = validation->describe();
    add_split("val", validation);
  }

  Arena arena;
  Sample first = first_labelled_sample(split("train"), arena);
  catalog_.labels.target = within(training->place(), [&] { return catalog_.labels.task().target_type(first); });
  if ((training->info().flags & SLUICE_DATASET_TARGETS_VARY) != 0) {
    if (first.target.dtype != SLUICE_INT64 || first.target.rank == 0)
      throw Error(training->place(), ": only targets with a class for each position can vary in length");
    catalog_.labels.target = catalog_.labels.target.of_any_length();
  }
  catalog_.input = ArrayType::of(first.input);
  catalog_.named_inputs = training->named_inputs_of(first);
  for (const NamedInput& input : catalog_.named_inputs) {
    if (input.varies && input.type.shape.empty())
      throw Error(training->place(), ": its input \"", input.name, "\" has no dimension that could vary");
  }
  for (const auto& [name, each] : splits_) {
    require_same_inputs(*each.source, catalog_);
    require_usable(each);
  }
  refuse_marker_classes(settings_.train, *training, catalog_.labels);
}

void Data::open_begun_run(const sluice_run& run) {
  require_suitable_transforms();
  const std::shared_ptr<Source> training = reopen(settings_.train, settings_.train, run, catalog_, "train");
  add_split("train", training);
  if (settings_.hold_out) add_split("val", training);
  if (settings_.val) add_split("val", reopen(*settings_.val, settings_.train, run, catalog_, "val"));
  for (const auto& [name, each] : splits_) {
    require_labels(*each.source);
    require_same_inputs(*each.source, catalog_);
    add_new_instances(catalog_.splits[name], *each.source);
  }
}

void Data::add_split(const std::string& name, const std::shared_ptr<Source>& source) {
  SplitCatalog& listed = catalog_.splits.at(name);
  listed.unlabelled = source->unlabelled_in(listed);
  splits_[name] = {name, source, &listed};
}

Data::Sample Data::first_labelled_sample(const Split& split, Arena& arena) const {
  for (int64_t place = 0; place < split.catalog->size(); ++place) {
    const int64_t index = split.catalog->member(place);
    if (split.catalog->is_unlabelled(index)) continue;
    if (const std::optional<Sample> sample = read(split, index, 0, arena); sample && sample->has_label) return *sample;
  }
  Skipped skipped = omissions_.found();
  if (skipped[split.name].empty())
    throw BadInput(split.source->place(), ": no sample of the split \"", split.name,
                   "\" has a label; check ignore_label");
  throw BadInput(split.source->place(),
                 ": no sample can be read; the first says: ", skipped[split.name].begin()->second);
}

/// What is known to be bad stops the run now rather than when its turn comes.
void Data::require_usable(const Split& split) const {
  Arena arena;
  if (!split.is_training()) first_labelled_sample(split, arena);
  const sluice_dataset_info& info = split.source->info();
  for (int64_t place = 0; info.labels != nullptr && place < split.catalog->size(); ++place) {
    const int64_t index = split.catalog->member(place);
    const bool is_in_range = info.labels[index] >= 0 && info.labels[index] < info.class_count;
    if (!is_in_range && !split.catalog->is_unlabelled(index)) read(split, index, 0, arena);
  }
  if (settings_.skip_unreadable || split.source->is_sharded() || !reads_files(*split.source, split.catalog->count))
    return;
  for (const int64_t index : members_of(*split.catalog)) {
    const char* file = split.source->identify(index).file;
    if (file != nullptr && access(file, F_OK) != 0 && !split.catalog->is_unlabelled(index))
      read(split, index, 0, arena);
  }
}

void Data::make_view() {
  for (const std::string& name : catalog_.labels.classes) class_names_.push_back(name.c_str());
  const sluice_dtype decoded = catalog_.input.dtype == SLUICE_UINT8 ? SLUICE_FLOAT32 : catalog_.input.dtype;
  for (const NamedInput& input : catalog_.named_inputs) {
    inputs_.push_back({.name = input.name.c_str(), .varies = input.varies ? 1 : 0, .padding = input.padding});
    input_types_.push_back(make_array(nullptr, input_types_.empty() ? decoded : input.type.dtype, input.type.shape));
  }
  const std::span fields = splits_.at(has("train") ? "train" : "predict").source->fields();
  view_ = {.size = sizeof view_,
           .task = catalog_.labels.task_code,
           .input = make_array(nullptr, decoded, catalog_.input.shape),
           .target = make_array(nullptr, catalog_.labels.target.dtype, catalog_.labels.target.shape),
           .class_count = std::ssize(class_names_),
           .class_names = class_names_.data(),
           .inputs = inputs_.data(),
           .input_types = input_types_.data(),
           .input_count = std::ssize(inputs_),
           .fields = fields.data(),
           .field_count = std::ssize(fields)};
}

std::map<std::string, const Instance*> Data::instances() const {
  std::map<std::string, const Instance*> all;
  for (const Transform& transform : transforms_) all.emplace(text("transform ", all.size()), &transform.instance);
  for (const auto& [name, split] : splits_) all[text("dataset ", name)] = &split.source->instance();
  return all;
}

bool Data::may_omit_samples() const {
  return settings_.skip_unreadable || split("train").source->hides_unlabelled() ||
         catalog_.labels.task().has_partial_labels(catalog_.labels);
}

std::vector<int64_t> Data::labelled_training_samples(int64_t most) const {
  const Split& training = split("train");
  std::vector<int64_t> members = members_of(*training.catalog);
  std::erase_if(members, [&](int64_t index) {
    return training.catalog->is_unlabelled(index) || training.source->position_of(index) < 0;
  });
  if (std::ssize(members) <= most) return members;
  Random random = Random(seed_).fork(shuffling);
  for (int64_t i = 0; i < most; ++i) std::swap(members[i], members[i + random.below(std::ssize(members) - i)]);
  members.resize(most);
  std::ranges::sort(members);
  return members;
}

void Data::read_targets(const std::vector<int64_t>& training_samples,
                        const std::function<void(const Tensor&)>& take) const {
  constexpr size_t batch_size = 64;
  for (size_t first = 0; first < training_samples.size(); first += batch_size) {
    const std::span indices =
        std::span(training_samples).subspan(first, std::min(batch_size, training_samples.size() - first));
    const Batch batch = collate_aside(*this, indices);
    if (batch.size() > 0) take(batch[SLUICE_TARGETS]);
  }
}

Tensor Data::training_targets(int64_t most) const {
  std::vector<Tensor> parts;
  read_targets(labelled_training_samples(most), [&](const Tensor& targets) { parts.push_back(targets); });
  return parts.empty() ? Tensor() : cat(parts);
}

void Data::sum_labels() {
  Labelling& labelling = catalog_.labels;
  if (!labelling.sums.empty()) return;
  const auto add = [&](const Tensor& targets) {
    const std::vector<double> sums = labelling.task().sum_labels(targets, labelling);
    labelling.sums.resize(sums.size());
    std::ranges::transform(sums, labelling.sums, labelling.sums.begin(), std::plus());
  };
  const Split& training = split("train");
  const std::vector<int64_t> members = labelled_training_samples(INT64_MAX);
  if (training.source->info().labels != nullptr) {
    add(Tensor::copy_of(training.source->listed_classes(members)));
  } else {
    read_targets(members, add);
  }
}

void Data::require_expected_shapes(sluice_sample& sample, const Source& source) const {
  for (size_t i = 0; i < source.fields().size(); ++i) {
    const sluice_field_type& field = source.fields()[i];
    const ArrayType expected = ArrayType::of(field.type);
    if (const sluice_array& own = sample.fields[i]; !expected.describes(own))
      throw BadInput("its field \"", field.name, "\" is ", dtype_name(own.dtype), shape_of(own), ", not ",
                     dtype_name(expected.dtype), expected.shape);
  }
  if (catalog_.input.dtype == 0) return;
  const auto refuse = [&](const std::string& what, const sluice_array& array, const ArrayType& expected) {
    std::string advice;
    if (array.rank == 3 && array.dtype != expected.dtype)
      advice = "; store it in the same type, or give image files the training set's \"depth\"";
    if (array.rank == 3 && array.dtype == expected.dtype)
      advice = "; give the images one \"size\", or add a resize transform";
    throw BadInput(what, " is ", dtype_name(array.dtype), shape_of(array), ", but the first training sample is ",
                   dtype_name(expected.dtype), expected.shape, advice);
  };
  if (catalog_.named_inputs.empty() && !catalog_.input.describes(sample.input))
    refuse("it", sample.input, catalog_.input);
  for (int64_t i = 0; i < std::ssize(catalog_.named_inputs); ++i) {
    const NamedInput& input = catalog_.named_inputs[i];
    if (!input.type.describes(input_of(sample, i), input.varies))
      refuse(text("its \"", input.name, '"'), input_of(sample, i), input.type);
  }
  catalog_.labels.task().require_fit(sample, catalog_.labels);
}

std::optional<Data::Sample> Data::read(const Split& split, int64_t index, int64_t epoch, Arena& arena,
                                       uint64_t repeat) const {
  Sample sample{arena.fresh_sample(index), false};
  sample.epoch = epoch;
  try {
    sample.has_label = split.source->read(sample);
    blank_photos_.look_at(split.name, sample);
    uint64_t place = repeat << 32U;
    for (const Transform& transform : transforms_) {
      const uint64_t seed = Random(seed_).fork(augmenting).fork(epoch).fork(index).fork(place++).next();
      transform.instance.check(
          transform.table.apply(transform.instance.self(), &sample, seed, split.is_training() ? 1 : 0));
    }
    require_expected_shapes(sample, *split.source);
    return sample;
  } catch (const BadInput& error) {
    const std::string id = split.catalog->id(index);
    unreadable_.add({{split.name, {index}}});
    if (!settings_.skip_unreadable) {
      throw BadInput(split.source->place(), ": sample ", id, " cannot be used: ", error.what(), ". Fix it, or ",
                     split.is_predicted() ? "add --skip-unreadable" : "set data.unreadable to \"skip\"");
    }
    omissions_.add({{split.name, {{id, to_utf8(error.what())}}}});
    return std::nullopt;
  }
}

}  // namespace sluice
