#include "data/data.hpp"

#include <sluice/data.hpp>

#include "data/plan.hpp"

namespace sluice {
namespace {

ArrayType type_of(const sluice_array& array) { return {array.dtype, {shape_of(array).begin(), shape_of(array).end()}}; }

bool has_type(const sluice_array& array, const ArrayType& type) {
  return array.dtype == type.dtype && std::ranges::equal(shape_of(array), type.shape);
}

}  // namespace

Data::Data(const Config& config, const sluice_run& run, Catalog catalog)
    : seed_(run.seed), skip_unreadable_(config["data"]["unreadable"] == "skip"), catalog_(std::move(catalog)) {
  for (const Json& entry : config["data"]["transforms"]) {
    within(config.origin.place(text("data.transforms.", transforms_.size())),
           [&] { transforms_.emplace_back(config.plugin(entry), entry, run); });
  }
}

Data::Data(const Config& config, const sluice_run& run) : Data(config, run, Catalog()) {
  const Json& val = config["data"]["val"];
  const auto source = std::make_shared<Source>(config, config["data"]["train"], "data.train", run);
  add_split("train", source, source->describe());
  if (val.contains("fraction") && !val.contains("plugin")) hold_out(val, config.origin.place("data.val"));
  source->fit(catalog_.train());
  catalog_.task = source->info().task;
  catalog_.classes = source->class_names();
  catalog_.fitted = source->instance().save();
  if (val.contains("plugin")) follow_training_set(config, "val", val, "data.val", run);
  learn_shapes();
  for (const auto& [name, split] : splits_) {
    if (!split.is_labelled())
      throw BadInput(split.source->place(), ": the dataset has no labels; name them in its options");
  }
  complete();
}

Data::Data(const Config& config, const sluice_run& run, Catalog trained, const Json& dataset)
    : Data(config, run, std::move(trained)) {
  follow_training_set(config, "predict", dataset, "data", run);
  complete();
}

void Data::add_split(const std::string& name, const std::shared_ptr<Source>& source, SplitCatalog described) {
  splits_[name] = {name, source, &(catalog_.splits[name] = std::move(described))};
}

void Data::follow_training_set(const Config& config, const std::string& split, const Json& entry,
                               const std::string& key, const sluice_run& run) {
  const auto source = std::make_shared<Source>(config, entry, key, run);
  source->follow(catalog_, entry["plugin"] == config["data"]["train"]["plugin"]);
  add_split(split, source, source->describe());
}

void Data::hold_out(const Json& part, const std::string& place) {
  SplitCatalog& train = catalog_.splits["train"];
  const int64_t count = std::llround(part["fraction"].get<double>() * static_cast<double>(train.count));
  if (count < 1 || count >= train.count) {
    throw BadInput(place, ": ", dump(part["fraction"]), " of ", train.count,
                   " samples leaves one side empty; change the fraction");
  }
  std::vector<int64_t> order = members_of(train);
  shuffle(order, Random(part["seed"].is_null() ? seed_ : part["seed"].get<uint64_t>()).fork(holding_out));
  SplitCatalog val = train;
  val.members.assign(order.begin(), order.begin() + count);
  train.members.assign(order.begin() + count, order.end());
  std::ranges::sort(val.members);
  std::ranges::sort(train.members);
  add_split("val", splits_["train"].source, std::move(val));
}

void Data::learn_shapes() {
  Arena arena;
  for (const auto& [name, split] : splits_) {  // "train" comes first, and the others are checked against it
    std::optional<sluice_sample> sample;
    for (int64_t place = 0; !sample && place < split.catalog->size(); ++place)
      sample = read(split, split.catalog->member(place), 0, arena);
    if (!sample) {
      throw BadInput(split.source->place(),
                     ": no sample can be read; the first says: ", skipped_[name].begin()->second);
    }
    // A label that is known to be bad stops the run now rather than when its turn comes.
    const sluice_dataset_info& info = split.source->info();
    for (int64_t place = 0; info.labels != nullptr && place < split.catalog->size(); ++place) {
      const int64_t index = split.catalog->member(place);
      if (Arena other; info.labels[index] < 0 || info.labels[index] >= info.class_count) read(split, index, 0, other);
    }
    if (!split.is_training()) continue;
    catalog_.input = type_of(sample->input);
    catalog_.target = type_of(sample->target);
    if (catalog_.task != SLUICE_SEGMENTATION) continue;
    if (sample->input.rank != 3)
      throw BadInput(split.source->place(), ": instances need images of [channels, height, width]");
    catalog_.target = {SLUICE_INT64, {sample->input.shape[1], sample->input.shape[2]}};
  }
}

void Data::complete() {
  for (const auto& [name, split] : splits_) catalog_.splits[name].labels_hash = split.source->labels_hash();
  for (const std::string& name : catalog_.classes) class_names_.push_back(name.c_str());
  const sluice_dtype decoded = catalog_.input.dtype == SLUICE_UINT8 ? SLUICE_FLOAT32 : catalog_.input.dtype;
  view_ = sized<sluice_data_view>(catalog_.task, make_array(nullptr, decoded, catalog_.input.shape),
                                  make_array(nullptr, catalog_.target.dtype, catalog_.target.shape),
                                  std::ssize(class_names_), class_names_.data());
}

std::map<std::string, const Instance*> Data::instances() const {
  std::map<std::string, const Instance*> all;
  for (const Transform& transform : transforms_) all.emplace(text("transform ", all.size()), &transform.instance);
  for (const auto& [name, split] : splits_) all[text("dataset ", name)] = &split.source->instance();
  return all;
}

void Data::require_expected_shapes(const sluice_sample& sample) const {
  if (catalog_.input.dtype == 0) return;
  if (!has_type(sample.input, catalog_.input)) {
    throw BadInput("it is ", dtype_name(sample.input.dtype), shape_of(sample.input),
                   ", but the first training sample is ", dtype_name(catalog_.input.dtype), catalog_.input.shape,
                   "; give images one \"size\", or add a resize transform");
  }
  if (sample.target.dtype != 0 && !has_type(sample.target, catalog_.target)) {
    throw BadInput("its target has the shape ", shape_of(sample.target), ", not ", catalog_.target.shape);
  }
  if (sample.masks.dtype != 0 && (sample.masks.dtype != SLUICE_UINT8 || sample.masks.rank != 3 ||
                                  !std::ranges::equal(shape_of(sample.masks).subspan(1), catalog_.target.shape))) {
    throw BadInput("its masks have the shape ", shape_of(sample.masks), ", but its image is ", catalog_.target.shape);
  }
}

std::optional<sluice_sample> Data::read(const Split& split, int64_t index, int64_t epoch, Arena& arena) const {
  sluice_sample sample = arena.fresh_sample(index);
  try {
    split.source->read(sample);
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
    if (!skip_unreadable_) {
      throw BadInput(split.source->place(), ": sample ", id, " cannot be used: ", error.what(),
                     ". Fix it, or set data.unreadable to \"skip\"");
    }
    add_skipped({{split.name, {{id, to_utf8(error.what())}}}});
    return std::nullopt;
  }
}

Data::Skipped Data::skipped() const {
  const std::scoped_lock lock(skipped_mutex_);
  return skipped_;
}

void Data::add_skipped(const Skipped& more) const {
  const std::scoped_lock lock(skipped_mutex_);
  for (const auto& [split, samples] : more) skipped_[split].insert(samples.begin(), samples.end());
}

}  // namespace sluice
