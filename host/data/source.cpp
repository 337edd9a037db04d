#include "data/source.hpp"

#include <numeric>
#include <sluice/data.hpp>

#include "data/arena.hpp"
#include "files/safetensors.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// File names need not be UTF-8, but ids and class names go into JSON and HTML.
std::vector<std::string> as_utf8(const char* const* names, int64_t count) {
  std::vector<std::string> all;
  for (int64_t i = 0; names != nullptr && i < count; ++i)
    all.push_back(is_utf8(names[i]) ? names[i] : to_utf8(names[i]));
  return all;
}

}  // namespace

Source::Source(const Config& config, const Json& entry, const std::string& key, const sluice_run& run) try
    : place_(config.origin.place(key)),
      instance_(config.plugin(entry), entry, {.run = &run}),
      table_(instance_.table<sluice_dataset>(&sluice_dataset::describe, &sluice_dataset::read)) {
  refresh_info();
  if (info_.count <= 0) throw BadInput("the dataset has no samples; check its path and options");
} catch (...) {
  within(config.origin.place(key), [] { throw; });
}

void Source::refresh_info() {
  info_ = sized<sluice_dataset_info>();
  instance_.check(table_.describe(instance_.self(), &info_));
  if (info_.task < SLUICE_UNLABELLED || info_.task > SLUICE_SEGMENTATION ||
      (info_.class_count > 0 && info_.class_names == nullptr)) {
    throw Error(instance_.label(), ": it must name its task and its classes");
  }
  class_map_.resize(info_.class_count);
  std::iota(class_map_.begin(), class_map_.end(), 0);
}

std::vector<std::string> Source::class_names() const { return as_utf8(info_.class_names, info_.class_count); }

SplitCatalog Source::describe() const {
  SplitCatalog split{.count = info_.count, .ids = as_utf8(info_.ids, info_.count)};
  if (info_.instance_offsets != nullptr) {
    split.instance_offsets.assign(info_.instance_offsets, info_.instance_offsets + info_.count + 1);
    split.instance_ids.assign(info_.instance_ids, info_.instance_ids + split.instance_offsets.back());
    split.instance_names = as_utf8(info_.instance_names, split.instance_offsets.back());
  }
  return split;
}

uint64_t Source::labels_hash() const {
  constexpr int64_t probes = 64;
  if (info_.labels != nullptr)
    return hash_of({reinterpret_cast<const char*>(info_.labels), info_.count * sizeof(int64_t)});
  uint64_t hash = 0;
  Arena arena;
  for (int64_t i = 0; info_.task == SLUICE_REGRESSION && !is_stream() && i < probes; ++i) {
    sluice_sample sample = arena.fresh_sample(info_.count * i / probes);
    if (guard([&] { read(sample); }) == SLUICE_OK)
      hash = hash_of({static_cast<const char*>(sample.target.data), bytes_of(sample.target)}, hash);
  }
  return hash;
}

void Source::fit(const SplitCatalog& training) {
  if (table_.fit == nullptr) return;
  std::vector<int64_t> indices(training.size());
  for (int64_t place = 0; place < training.size(); ++place) indices[place] = training.member(place);
  within(place_, [&] { instance_.check(table_.fit(instance_.self(), indices.data(), std::ssize(indices))); });
  refresh_info();
}

void Source::follow(const Catalog& training, bool same_plugin) {
  if (!same_plugin) fit(describe());
  within(place_, [&] {
    if (same_plugin && table_.fit != nullptr) instance_.load(training.fitted);
    refresh_info();
    if (info_.task != training.task && info_.task != SLUICE_UNLABELLED) {
      throw BadInput("this is ", task_name(info_.task), " data, but the training set is ", task_name(training.task),
                     " data");
    }
    std::map<std::string, int64_t> numbers;
    for (const std::string& name : training.classes) numbers.emplace(name, std::ssize(numbers));
    std::ranges::transform(class_names(), class_map_.begin(),
                           [&](const std::string& name) { return numbers.contains(name) ? numbers[name] : -1; });
    const auto require_known = [&](int64_t sample, int64_t own) {
      if (own < 0 || own >= info_.class_count || class_map_[own] >= 0) return;
      throw BadInput("sample ", info_.ids != nullptr ? info_.ids[sample] : text(sample), " has the label \"",
                     info_.class_names[own], "\", which is out of range: the training set has no such class; ",
                     suggestion(info_.class_names[own], training.classes));
    };
    for (int64_t sample = 0; sample < info_.count; ++sample) {
      if (info_.labels != nullptr) require_known(sample, info_.labels[sample]);
      if (info_.instance_offsets == nullptr) continue;
      for (int64_t i = info_.instance_offsets[sample]; i < info_.instance_offsets[sample + 1]; ++i)
        require_known(sample, info_.instance_classes[i]);
    }
  });
}

Fields Source::show(int64_t index) const {
  Fields fields;
  const auto add = [](void* list, const char* name, const char* value) {
    static_cast<Fields*>(list)->emplace_back(name, value);
  };
  if (table_.show != nullptr) instance_.check(table_.show(instance_.self(), index, add, &fields));
  return fields;
}

int64_t Source::matched_class(int64_t own) const {
  if (own < 0 || own >= info_.class_count)
    throw BadInput("its label ", own, " is out of range: there are ", info_.class_count, " classes");
  if (class_map_[own] < 0) throw BadInput("its class \"", info_.class_names[own], "\" is not in the training set");
  return class_map_[own];
}

const int64_t* Source::matched_classes(const sluice_sample& sample, const int64_t* own, int64_t count) const {
  auto* matched = allocate<int64_t>(sample, count);
  const bool may_ignore = sample.target.rank > 0 || sample.masks.dtype != 0;
  for (int64_t i = 0; i < count; ++i)
    matched[i] = may_ignore && own[i] == int64_t{SLUICE_NO_LABEL} ? own[i] : matched_class(own[i]);
  return matched;
}

void Source::skip_to(int64_t index) const {
  if (index < stream_position_) stream_position_ = 0;
  for (Arena arena; stream_position_ < index;) {
    sluice_sample passed = arena.fresh_sample(stream_position_++);
    if (const sluice_status status = table_.read(instance_.self(), &passed); status != SLUICE_BAD_INPUT)
      instance_.check(status);
  }
  ++stream_position_;
}

void Source::read(sluice_sample& sample) const {
  if (is_stream()) skip_to(sample.index);
  const sluice_status status = table_.read(instance_.self(), &sample);
  status == SLUICE_BAD_INPUT ? check(status) : instance_.check(status);
  const bool needs_target = info_.task == SLUICE_CLASSIFICATION || info_.task == SLUICE_REGRESSION;
  const sluice_dtype expected = info_.task == SLUICE_REGRESSION ? SLUICE_FLOAT32 : SLUICE_INT64;
  if (sample.input.data == nullptr ||
      (needs_target && (sample.target.data == nullptr || sample.target.dtype != expected))) {
    throw Error(instance_.label(), ": read must set an input",
                needs_target ? text(" and a target of ", dtype_name(expected)) : "");
  }
  if (info_.task == SLUICE_CLASSIFICATION) {
    sample.target.data = matched_classes(sample, static_cast<const int64_t*>(sample.target.data),
                                         element_count(shape_of(sample.target)));
  } else if (info_.task == SLUICE_REGRESSION && sample.target.rank == 0) {
    sample.target = make_array(static_cast<const float*>(sample.target.data), {1});
  } else if (sample.masks.dtype != 0) {
    sample.instance_classes = matched_classes(sample, sample.instance_classes, sample.masks.shape[0]);
  }
}

}  // namespace sluice
