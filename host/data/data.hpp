// A run's splits and transforms.
#pragma once

#include <list>
#include <mutex>

#include "data/arena.hpp"
#include "data/source.hpp"

namespace sluice {

struct Split {
  std::string name;
  std::shared_ptr<Source> source;
  const SplitCatalog* catalog = nullptr;

  bool is_training() const { return name == "train"; }
  bool is_labelled() const { return source->info().task != SLUICE_UNLABELLED; }
};

class Data {
 public:
  /// The config's training and validation sets.
  Data(const Config& config, const sluice_run& run);
  /// One more dataset, "predict", for the model that was trained on `trained`.
  Data(const Config& config, const sluice_run& run, Catalog trained, const Json& dataset);
  Data(const Data&) = delete;
  Data& operator=(const Data&) = delete;
  ~Data() = default;

  const Catalog& catalog() const { return catalog_; }
  const sluice_data_view& view() const { return view_; }
  bool has(const std::string& split) const { return splits_.contains(split); }
  const Split& split(const std::string& name) const { return splits_.at(name); }
  /// Plugins with state, by their key in a checkpoint.
  std::map<std::string, const Instance*> instances() const;

  /// The transformed sample, valid until the arena's next. Empty if it is unreadable and the config says to skip.
  std::optional<sluice_sample> read(const Split& split, int64_t index, int64_t epoch, Arena& arena) const;

  /// The samples that were skipped: split, then id, then reason.
  using Skipped = std::map<std::string, std::map<std::string, std::string>>;
  Skipped skipped() const;
  void add_skipped(const Skipped& more) const;

 private:
  struct Transform {
    Transform(const Plugin& plugin, const Json& options, const sluice_run& run)
        : instance(plugin, options, {.run = &run}) {}
    Instance instance;
    sluice_transform table = instance.table<sluice_transform>(&sluice_transform::apply);
  };

  Data(const Config& config, const sluice_run& run, Catalog catalog);
  void add_split(const std::string& name, const std::shared_ptr<Source>& source, SplitCatalog described);
  void hold_out(const Json& part, const std::string& place);
  void follow_training_set(const Config& config, const std::string& split, const Json& entry, const std::string& key,
                           const sluice_run& run);
  void learn_shapes();
  void complete();
  void require_expected_shapes(const sluice_sample& sample) const;

  uint64_t seed_;
  bool skip_unreadable_;
  Catalog catalog_;
  std::map<std::string, Split> splits_;
  std::list<Transform> transforms_;
  std::vector<const char*> class_names_;
  sluice_data_view view_{};
  mutable std::mutex skipped_mutex_;
  mutable Skipped skipped_;
};

}  // namespace sluice
