// Writing a dataset or a transform.
#pragma once

#include <algorithm>
#include <map>
#include <new>
#include <optional>
#include <set>

#include "plugin.hpp"

namespace sluice {

inline std::span<const int64_t> shape_of(const sluice_array& array) {
  return {array.shape, static_cast<size_t>(array.rank)};
}

inline size_t bytes_of(const sluice_array& array) {
  return element_count(shape_of(array)) * bytes_per_element(array.dtype);
}

inline sluice_array make_array(const void* data, sluice_dtype dtype, std::span<const int64_t> shape) {
  if (shape.size() > SLUICE_MAX_RANK) throw BadInput("an array has more than ", SLUICE_MAX_RANK, " dimensions");
  sluice_array array{.dtype = dtype, .rank = static_cast<int32_t>(shape.size()), .data = data};
  std::ranges::copy(shape, array.shape);
  return array;
}

/// Points at row-major `data` without copying it.
template <class T>
sluice_array make_array(const T* data, std::initializer_list<int64_t> shape) {
  return make_array(data, dtype_of<T>, shape);
}

/// Room for `count` values that lasts until the sample is in its batch.
template <class T>
T* allocate(const sluice_sample& sample, int64_t count) {
  void* memory = sample.allocate(sample.self, count * sizeof(T));
  if (memory == nullptr) throw std::bad_alloc();
  return static_cast<T*>(memory);
}

/// Gives `array`, one of the sample's, fresh memory of `shape`, and returns it to be filled.
template <class T>
T* allocate(const sluice_sample& sample, sluice_array& array, std::initializer_list<int64_t> shape) {
  T* data = allocate<T>(sample, element_count(shape));
  array = make_array(data, shape);
  return data;
}

/// A small seeded generator (SplitMix64) whose numbers are the same on every platform.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}
  uint64_t next() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31U);
  }
  /// In [0, 1).
  double uniform() { return static_cast<double>(next() >> 11U) * 0x1p-53; }
  /// In [0, bound).
  int64_t below(int64_t bound) { return static_cast<int64_t>(next() % static_cast<uint64_t>(bound)); }
  /// An independent generator for `key`.
  Random fork(uint64_t key) const { return Random(Random(Random(state_).next() ^ key).next()); }

 private:
  uint64_t state_;
};

/// A sample's input number `index`, in the order of Dataset::inputs.
inline sluice_array& input_of(sluice_sample& sample, int64_t index) {
  return index == 0 ? sample.input : sample.more_inputs[index - 1];
}

/// See sluice_input.
struct Input {
  std::string name;
  bool varies = false;
  double padding = 0;
};

/// See sluice_field_type.
struct NamedField {
  std::string name;
  sluice_dtype dtype = SLUICE_INT64;
  std::vector<int64_t> shape{};  ///< one sample's; the first dimension may be SLUICE_VARIES
  double padding = 0;
  bool stays_on_cpu = false;
};

/// Names and values.
using Fields = std::vector<std::pair<std::string, std::string>>;

/// See sluice_identity. What it points at must last until the next call of identify.
struct Identity {
  std::span<const std::byte> target;
  std::span<const std::byte> input;
  const char* file = nullptr;
};

/// See sluice_cleaning. Samples go by their position.
class Cleaning {
 public:
  struct Label {
    std::vector<std::string> classes;
    std::vector<double> values;
    bool operator==(const Label&) const = default;
  };

  struct Instance {
    std::optional<std::string> label;
    std::optional<std::array<double, 4>> place;  ///< a box's left, top, right and bottom, in the photo's pixels
    bool operator==(const Instance&) const = default;
  };

  explicit Cleaning(const sluice_cleaning& asked) : folder(asked.folder), asked_(&asked) {
    for (const sluice_change* change : std::span(asked.changes, asked.change_count)) {
      if (change->action == SLUICE_DISCARD_SAMPLE) {
        discarded.insert(change->index);
      } else if (change->action == SLUICE_RELABEL_SAMPLE) {
        labels[change->index] = {{change->classes, change->classes + change->class_count},
                                 {change->values, change->values + change->value_count}};
      } else if (change->action == SLUICE_DISCARD_INSTANCE) {
        discarded_instances.emplace(change->index, change->instance);
      } else if (change->action == SLUICE_CHANGE_INSTANCE) {
        changed_instances[{change->index, change->instance}] = instance_in(*change);
      } else if (change->action == SLUICE_ADD_INSTANCE) {
        added_instances[change->index].push_back(instance_in(*change));
      } else {
        throw BadInput("the run has a kind of edit that this plugin does not know; build it with a newer SDK");
      }
    }
  }

  void name_path(const char* option, const std::string& path) const {
    asked_->name_path(asked_->self, option, (path.starts_with('/') ? path : folder + '/' + path).c_str());
  }

  std::string folder;  ///< may be set to one below it, and name_path then starts there
  std::set<int64_t> discarded;
  std::map<int64_t, Label> labels;
  std::set<std::pair<int64_t, int64_t>> discarded_instances;          ///< sample, then instance id
  std::map<std::pair<int64_t, int64_t>, Instance> changed_instances;  ///< likewise
  std::map<int64_t, std::vector<Instance>> added_instances;

 private:
  static Instance instance_in(const sluice_change& change) {
    Instance instance;
    if (change.class_count == 1) instance.label = change.classes[0];
    if (change.value_count == 4) std::copy_n(change.values, 4, instance.place.emplace().begin());
    return instance;
  }

  const sluice_cleaning* asked_;
};

struct Dataset;

/// One of the datasets that write_splits is given, with its edits. See sluice_dataset.write_splits.
struct SplitCopy {
  Dataset* dataset;
  Cleaning cleaning;

  /// `Plugin` is the plugin's own class, or one that it derives from.
  template <class Plugin>
  Plugin& as() const {
    return static_cast<Plugin&>(*dataset);
  }
};

/// Set the members in the constructor, and write `void read(sluice_sample&) const`, which runs on several threads at
/// once. Optionally write `void fit(std::span<const int64_t> training_indices)`, `Fields show(int64_t index) const`,
/// `Identity identify(int64_t index)`, `void write_copy(const Cleaning&)`,
/// `static void write_splits(std::span<const SplitCopy>)`, `std::span<const std::byte> stored_input(int64_t index)` and
/// `void expect(std::span<const int64_t> indices, int64_t epoch)`.
struct Dataset {
  static constexpr int32_t kind = SLUICE_KIND_DATASET;
  using Table = sluice_dataset;

  int64_t count = 0;
  int32_t task = SLUICE_CLASSIFICATION;
  /// See SLUICE_DATASET_STREAM.
  bool is_stream = false;
  /// See SLUICE_DATASET_STAND_IN.
  bool stands_in = false;
  /// See SLUICE_DATASET_TARGETS_VARY.
  bool targets_vary = false;
  std::vector<std::string> classes;
  std::vector<int64_t> labels;            ///< optional: each sample's class
  std::vector<std::string> ids;           ///< optional: each sample's stable id
  std::vector<int64_t> instance_offsets;  ///< optional: see sluice_dataset_info
  std::vector<int64_t> instance_ids;
  std::vector<int64_t> instance_classes;
  std::vector<std::string> instance_names;
  std::vector<uint8_t> unlabelled;       ///< optional: 1 for each sample that has no label
  std::vector<Input> inputs;             ///< optional: names for a sample's inputs, which `input_of` then reaches
  std::vector<std::string> sample_keys;  ///< optional: see sluice_dataset_info
  std::vector<std::string> class_keys;
  std::vector<NamedField> named_fields;  ///< optional: what `read` puts into `sample.fields`, in this order
  std::vector<int64_t> block_starts;     ///< optional: see sluice_dataset_info
  int64_t blocks_in_memory = 0;

  template <class Plugin>
  static Table make_table(const Dataset& /*dataset*/) {
    auto table = sized<Table>();
    table.describe = [](void* self, sluice_dataset_info* info) {
      return guard([&] { static_cast<Plugin*>(self)->Dataset::describe(*info); });
    };
    table.read = [](void* self, sluice_sample* sample) {
      return guard([&] { static_cast<Plugin*>(self)->read(*sample); });
    };
    if constexpr (requires { &Plugin::fit; }) {
      table.fit = [](void* self, const int64_t* indices, int64_t size) {
        return guard([&] { static_cast<Plugin*>(self)->fit({indices, static_cast<size_t>(size)}); });
      };
    }
    if constexpr (requires { &Plugin::show; }) {
      table.show = [](void* self, int64_t index, void (*field)(void*, const char*, const char*), void* reader) {
        return guard([&] {
          for (const auto& [name, value] : static_cast<Plugin*>(self)->show(index))
            field(reader, name.c_str(), value.c_str());
        });
      };
    }
    if constexpr (requires { &Plugin::identify; }) {
      table.identify = [](void* self, int64_t index, sluice_identity* out) {
        return guard([&] {
          const Identity identity = static_cast<Plugin*>(self)->identify(index);
          out->target = identity.target.data();
          out->target_bytes = identity.target.size();
          out->input = identity.input.data();
          out->input_bytes = identity.input.size();
          out->file = identity.file;
        });
      };
    }
    if constexpr (requires { &Plugin::write_copy; }) {
      table.write_copy = [](void* self, const sluice_cleaning* cleaning) {
        return guard([&] { static_cast<Plugin*>(self)->write_copy(Cleaning(*cleaning)); });
      };
    }
    if constexpr (requires { &Plugin::stored_input; }) {
      table.stored_input = [](void* self, int64_t index, const void** bytes, size_t* byte_count) {
        return guard([&] {
          const std::span<const std::byte> stored = static_cast<Plugin*>(self)->stored_input(index);
          *bytes = stored.data();
          *byte_count = stored.size();
        });
      };
    }
    if constexpr (requires { &Plugin::write_splits; }) {
      table.write_splits = [](void* const* selves, const sluice_cleaning* const* cleanings, int64_t size) {
        return guard([&] {
          std::vector<SplitCopy> splits;
          splits.reserve(size);
          for (int64_t i = 0; i < size; ++i)
            splits.push_back({static_cast<Plugin*>(selves[i]), Cleaning(*cleanings[i])});
          Plugin::write_splits(splits);
        });
      };
    }
    if constexpr (requires { &Plugin::expect; }) {
      table.expect = [](void* self, const int64_t* indices, int64_t size, int64_t epoch) {
        return guard([&] { static_cast<Plugin*>(self)->expect({indices, static_cast<size_t>(size)}, epoch); });
      };
    }
    return table;
  }

 private:
  void describe(sluice_dataset_info& info) {
    if (!labels.empty() && std::ssize(labels) != count) throw Error("labels must be empty, or hold one per sample");
    if (!ids.empty() && std::ssize(ids) != count) throw Error("ids must be empty, or hold one per sample");
    if (!unlabelled.empty() && std::ssize(unlabelled) != count)
      throw Error("unlabelled must be empty, or hold one per sample");
    names_.clear();
    for (const auto* list : {&classes, &ids, &instance_names, &sample_keys, &class_keys}) {
      for (const std::string& name : *list) names_.push_back(name.c_str());
    }
    info.count = count;
    info.task = task;
    info.flags = (is_stream ? SLUICE_DATASET_STREAM : 0) | (stands_in ? SLUICE_DATASET_STAND_IN : 0) |
                 (targets_vary ? SLUICE_DATASET_TARGETS_VARY : 0);
    info.class_count = std::ssize(classes);
    info.class_names = names_.data();
    info.labels = labels.empty() ? nullptr : labels.data();
    info.ids = ids.empty() ? nullptr : names_.data() + classes.size();
    info.instance_offsets = std::ssize(instance_offsets) == count + 1 ? instance_offsets.data() : nullptr;
    info.instance_ids = instance_ids.data();
    info.instance_classes = instance_classes.data();
    info.instance_names = instance_names.empty() ? nullptr : names_.data() + classes.size() + ids.size();
    const char* const* keys = names_.data() + classes.size() + ids.size() + instance_names.size();
    info.sample_keys = std::ssize(sample_keys) == count ? keys : nullptr;
    info.class_keys = !classes.empty() && class_keys.size() == classes.size() ? keys + sample_keys.size() : nullptr;
    info.unlabelled = unlabelled.empty() ? nullptr : unlabelled.data();
    inputs_.clear();
    for (const Input& input : inputs)
      inputs_.push_back({.name = input.name.c_str(), .varies = input.varies ? 1 : 0, .padding = input.padding});
    info.inputs = inputs_.data();
    info.input_count = std::ssize(inputs_);
    field_types_.clear();
    for (const NamedField& named : named_fields) {
      field_types_.push_back({.name = named.name.c_str(),
                              .flags = named.stays_on_cpu ? uint32_t{SLUICE_FIELD_ON_CPU} : 0U,
                              .padding = named.padding,
                              .type = make_array(nullptr, named.dtype, named.shape)});
    }
    info.fields = field_types_.data();
    info.field_count = std::ssize(field_types_);
    info.block_starts = block_starts.data();
    info.block_count = std::ssize(block_starts);
    info.blocks_in_memory = blocks_in_memory;
  }

  std::vector<const char*> names_;
  std::vector<sluice_input> inputs_;
  std::vector<sluice_field_type> field_types_;
};

/// Write `void apply(sluice_sample&, Random&, bool training) const`, which runs on several threads at once.
struct Transform {
  static constexpr int32_t kind = SLUICE_KIND_TRANSFORM;
  using Table = sluice_transform;

  /// See SLUICE_TRANSFORM_FOLLOWS_BOXES, and `move_frame` in boxes.hpp.
  bool follows_boxes = false;

  template <class Plugin>
  static Table make_table(const Transform& transform) {
    const auto apply = [](void* self, sluice_sample* sample, uint64_t seed, int32_t training) {
      return guard([&] {
        Random random(seed);
        static_cast<Plugin*>(self)->apply(*sample, random, training != 0);
      });
    };
    return {.size = sizeof(Table),
            .apply = apply,
            .flags = transform.follows_boxes ? uint32_t{SLUICE_TRANSFORM_FOLLOWS_BOXES} : 0U};
  }
};

}  // namespace sluice
