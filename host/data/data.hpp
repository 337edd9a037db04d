// A run's splits and transforms.
#pragma once

#include <functional>
#include <list>

#include "config/settings.hpp"
#include "data/arena.hpp"
#include "data/exact_copies.hpp"
#include "data/photo.hpp"
#include "data/source.hpp"

namespace sluice {

struct Split {
  std::string name;
  std::shared_ptr<Source> source;
  const SplitCatalog* catalog = nullptr;

  bool is_training() const { return name == "train"; }
  /// Where a sample without a label is kept.
  bool is_predicted() const { return name == "predict"; }
  bool has_targets() const {
    return source->is_labelled() && (!is_predicted() || std::ssize(catalog->unlabelled) < catalog->size());
  }
};

/// What `sluice predict` runs over: one of the run's own splits, or else the dataset in the place of its validation
/// set.
struct PredictionData {
  Catalog trained;
  std::optional<std::string> own_split;
};

class Data {
 public:
  struct Sample : sluice_sample {
    bool has_label;
  };

  /// The training and validation sets. A run that has `begun` keeps its classes, its split and what it has learnt.
  Data(const DataSettings& settings, const sluice_run& run, std::optional<Catalog> begun, const JoinRanks& join = {});
  /// One split, "predict".
  Data(const DataSettings& settings, const sluice_run& run, PredictionData prediction);

  const DataSettings& settings() const { return settings_; }
  const Catalog& catalog() const { return catalog_; }
  const sluice_data_view& view() const { return view_; }
  bool has(const std::string& split) const { return splits_.contains(split); }
  const Split& split(const std::string& name) const { return splits_.at(name); }
  /// Plugins with state, by their key in a checkpoint.
  std::map<std::string, const Instance*> instances() const;
  /// Whether a training batch may have fewer samples than were planned for it.
  bool may_omit_samples() const;
  /// The samples that batches have had to do without.
  NotedSamples<Skipped>& omissions() const { return omissions_; }
  /// Whether they were then skipped or stopped the run.
  SamplesBySplit unreadable() const { return unreadable_.found(); }
  BlankPhotos& blank_photos() const { return blank_photos_; }

  /// The transformed sample, valid until the arena's next. Empty if it is unreadable and the config says to skip.
  /// Each `repeat` of it in an epoch is augmented anew.
  std::optional<Sample> read(const Split& split, int64_t index, int64_t epoch, Arena& arena, uint64_t repeat = 0) const;
  Sample first_labelled_sample(const Split& split, Arena& arena) const;
  /// In ascending order. If there are more than `most`, the seed picks that many.
  std::vector<int64_t> labelled_training_samples(int64_t most) const;
  /// Of those samples. Empty if there are none.
  Tensor training_targets(int64_t most) const;
  /// Fills in the sums of the labelling, unless the run has stored them. It may have to read the whole training set.
  void sum_labels();
  void set_label_sums(std::vector<double> estimate) { catalog_.labels.sums = std::move(estimate); }

 private:
  struct Transform {
    Transform(const PluginChoice& choice, const sluice_run& run) : instance(choice, {.run = &run}) {}
    Instance instance;
    sluice_transform table = instance.table<sluice_transform>(&sluice_transform::apply);
  };

  void create_transforms(const sluice_run& run);
  void require_suitable_transforms() const;
  void open_new_run(const sluice_run& run, const JoinRanks& join);
  void open_begun_run(const sluice_run& run);
  void add_split(const std::string& name, const std::shared_ptr<Source>& source);
  void require_usable(const Split& split) const;
  void require_expected_shapes(sluice_sample& sample, const Source& source) const;
  void read_targets(const std::vector<int64_t>& training_samples, const std::function<void(const Tensor&)>& take) const;
  void make_view();

  DataSettings settings_;
  uint64_t seed_;
  Catalog catalog_;
  std::map<std::string, Split> splits_;
  std::list<Transform> transforms_;
  std::vector<const char*> class_names_;
  std::vector<sluice_input> inputs_;
  std::vector<sluice_array> input_types_;
  sluice_data_view view_{};
  mutable NotedSamples<Skipped> omissions_;
  mutable NotedSamples<SamplesBySplit> unreadable_;
  mutable BlankPhotos blank_photos_;
};

}  // namespace sluice
