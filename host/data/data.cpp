#include "data/data.hpp"

#include "data/markers.hpp"
#include "data/plan.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// Moves a part of the training set into a new split, "val".
void hold_out(Catalog& catalog, const DataSettings::HoldOut& part) {
  SplitCatalog& train = catalog.splits["train"];
  const int64_t count = std::llround(part.fraction * static_cast<double>(train.count));
  if (count < 1 || count >= train.count) {
    throw BadInput(part.place, ": ", part.fraction, " of ", train.count,
                   " samples leaves one side empty; change the fraction");
  }
  std::vector<int64_t> order = members_of(train);
  shuffle(order, Random(part.seed).fork(holding_out));
  SplitCatalog& val = catalog.splits["val"];
  val = train;
  val.members.assign(order.begin(), order.begin() + count);
  train.members.assign(order.begin() + count, order.end());
  std::ranges::sort(val.members);
  std::ranges::sort(train.members);
}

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

void require_labels(const Source& source) {
  if (!source.is_labelled()) throw BadInput(source.place(), ": the dataset has no labels; name them in its options");
}

}  // namespace

Data::Data(const DataSettings& settings, const sluice_run& run, std::optional<Catalog> begun)
    : settings_(settings), seed_(run.seed) {
  create_transforms(run);
  if (begun) {
    catalog_ = std::move(*begun);
    open_begun_run(run);
  } else {
    open_new_run(run);
  }
  make_view();
}

Data::Data(const DataSettings& settings, const sluice_run& run, PredictionData prediction)
    : settings_(settings), seed_(run.seed), catalog_(std::move(prediction.trained)) {
  create_transforms(run);
  if (const std::optional<std::string>& own = prediction.own_split) {
    const PluginChoice& choice = catalog_.dataset_of(*own) == "val" ? settings.val.value() : settings.train;
    catalog_.splits["predict"] = catalog_.splits.at(*own);
    add_split("predict", reopen(choice, settings.train, run, catalog_, *own));
  } else {
    const std::shared_ptr<Source> source = open_beside(settings.val.value(), settings.train, run, catalog_);
    catalog_.splits["predict"] = source->describe();
    add_split("predict", source);
  }
  make_view();
}

void Data::create_transforms(const sluice_run& run) {
  for (const PluginChoice& choice : settings_.transforms)
    within(choice.place, [&] { transforms_.emplace_back(choice, run); });
}

void Data::open_new_run(const sluice_run& run) {
  const auto training = std::make_shared<Source>(settings_.train, run);
  catalog_.splits["train"] = training->describe();
  if (settings_.hold_out) hold_out(catalog_, *settings_.hold_out);
  training->fit(catalog_.train());
  require_labels(*training);
  catalog_.labels = training->own_labelling();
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
  const Sample first = first_labelled_sample(split("train"), arena);
  catalog_.labels.target = within(training->place(), [&] { return catalog_.labels.task().target_type(first); });
  catalog_.input = ArrayType::of(first.input);
  for (const auto& [name, each] : splits_) require_usable(each);
  warn_of_marker_classes(*training, catalog_.labels);
}

void Data::open_begun_run(const sluice_run& run) {
  const std::shared_ptr<Source> training = reopen(settings_.train, settings_.train, run, catalog_, "train");
  add_split("train", training);
  if (settings_.hold_out) add_split("val", training);
  if (settings_.val) add_split("val", reopen(*settings_.val, settings_.train, run, catalog_, "val"));
  for (const auto& [name, each] : splits_) {
    require_labels(*each.source);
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
    if (std::ranges::binary_search(split.catalog->unlabelled, index)) continue;
    if (const std::optional<Sample> sample = read(split, index, 0, arena); sample && sample->has_label) return *sample;
  }
  Skipped skipped = omissions_.skipped();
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
    if (!is_in_range && !std::ranges::binary_search(split.catalog->unlabelled, index)) read(split, index, 0, arena);
  }
}

void Data::make_view() {
  for (const std::string& name : catalog_.labels.classes) class_names_.push_back(name.c_str());
  const sluice_dtype decoded = catalog_.input.dtype == SLUICE_UINT8 ? SLUICE_FLOAT32 : catalog_.input.dtype;
  view_ = {.size = sizeof view_,
           .task = catalog_.labels.task_code,
           .input = make_array(nullptr, decoded, catalog_.input.shape),
           .target = make_array(nullptr, catalog_.labels.target.dtype, catalog_.labels.target.shape),
           .class_count = std::ssize(class_names_),
           .class_names = class_names_.data()};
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

void Data::require_expected_shapes(const sluice_sample& sample) const {
  if (catalog_.input.dtype == 0) return;
  if (!catalog_.input.describes(sample.input)) {
    const bool is_image = sample.input.rank == 3 && sample.input.dtype == catalog_.input.dtype;
    throw BadInput("it is ", dtype_name(sample.input.dtype), shape_of(sample.input),
                   ", but the first training sample is ", dtype_name(catalog_.input.dtype), catalog_.input.shape,
                   is_image ? "; in a new run, give images one \"size\", or add a resize transform" : "");
  }
  catalog_.labels.task().require_fit(sample, catalog_.labels);
}

std::optional<Data::Sample> Data::read(const Split& split, int64_t index, int64_t epoch, Arena& arena) const {
  Sample sample{arena.fresh_sample(index), false};
  try {
    sample.has_label = split.source->read(sample);
    uint64_t place = 0;
    for (const Transform& transform : transforms_) {
      const uint64_t seed = Random(seed_).fork(augmenting).fork(epoch).fork(index).fork(place++).next();
      transform.instance.check(
          transform.table.apply(transform.instance.self(), &sample, seed, split.is_training() ? 1 : 0));
    }
    require_expected_shapes(sample);
    return sample;
  } catch (const BadInput& error) {
    const std::string id = split.catalog->id(index);
    omissions_.note_unreadable(split.name, index);
    if (!settings_.skip_unreadable) {
      throw BadInput(split.source->place(), ": sample ", id, " cannot be used: ", error.what(), ". Fix it, or ",
                     split.is_predicted() ? "add --skip-unreadable" : "set data.unreadable to \"skip\"");
    }
    omissions_.add({{split.name, {{id, to_utf8(error.what())}}}});
    return std::nullopt;
  }
}

}  // namespace sluice
