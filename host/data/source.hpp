// A dataset plugin, with its classes and its samples matched to the run's.
#pragma once

#include "data/catalog.hpp"
#include "plugins/instance.hpp"
#include "tasks/task.hpp"

namespace sluice {

/// Samples that have come since a run began.
struct Additions {
  int64_t count = 0;
  std::vector<std::string> first_ids;  ///< as many as a message names

  static constexpr int64_t most_named = 5;
};

/// Indices are the run's. They are the plugin's own positions unless samples have come or gone since the run began.
class Source {
 public:
  Source(const PluginChoice& choice, const sluice_run& run);

  const Instance& instance() const { return instance_; }
  const std::string& place() const { return place_; }
  const sluice_dataset_info& info() const { return info_; }
  std::span<const sluice_field_type> fields() const { return {info_.fields, static_cast<size_t>(info_.field_count)}; }
  bool is_stream() const { return (info_.flags & SLUICE_DATASET_STREAM) != 0; }
  bool stands_in() const { return (info_.flags & SLUICE_DATASET_STAND_IN) != 0; }
  /// Empty if each sample can be read alone.
  std::span<const int64_t> block_starts() const { return {info_.block_starts, static_cast<size_t>(info_.block_count)}; }
  /// Whether its samples lie in files that are too large to read without need.
  bool is_sharded() const { return table_.stored_input != nullptr; }
  bool is_labelled() const { return task_ != nullptr; }
  /// Its samples and instances as they are now, by its own positions.
  SplitCatalog describe() const;
  /// Its task, and its classes but for those that `ignore_label` names.
  Labelling own_labelling() const;
  /// The inputs that it names, with the types that they have in `sample`.
  std::vector<NamedInput> named_inputs_of(sluice_sample& sample) const;

  // Setting up, in this order: align if the run has begun, then fit or take_state, then match.

  /// Finds a run's samples again by their ids.
  void align_with(const SplitCatalog& begun);
  void fit(const SplitCatalog& training);
  bool needs_fitting() const { return table_.fit != nullptr; }
  /// Takes over what the training set, of the same plugin, has learnt. False if the plugin cannot save that.
  bool take_state(const std::string& fitted);
  /// Refuses a class that `training` lacks, except when predicting, where such a sample counts as having no label.
  void match(const Labelling& training);

  /// -1 if the sample has gone.
  int64_t position_of(int64_t index) const { return positions_.empty() ? index : positions_[index]; }
  const Additions& added() const { return added_; }
  /// The members of `split` that are known to have no label.
  std::vector<int64_t> unlabelled_in(const SplitCatalog& split) const;
  /// The run's class for each of these samples, or -1 where it has none, from a dataset that lists its labels.
  std::vector<int64_t> listed_classes(const std::vector<int64_t>& indices) const;
  /// Whether only reading a sample shows that `ignore_label` applies to it.
  bool hides_unlabelled() const { return !ignored_.empty() && info_.labels == nullptr; }

  /// See sluice_dataset.expect.
  void expect(const std::vector<int64_t>& indices, int64_t epoch) const;
  /// Fills in the sample at sample.index, with the run's class numbers. False if it has no label, and so no target.
  bool read(sluice_sample& sample) const;
  /// The same, exactly as the plugin gives it.
  void read_raw(sluice_sample& sample) const;
  bool can_identify() const { return table_.identify != nullptr; }
  sluice_identity identify(int64_t index) const;
  /// Of a sharded dataset. It is borrowed until the next call.
  std::string_view stored_input(int64_t index) const;
  /// The sample as text, if the dataset offers that.
  Fields show(int64_t index) const;
  bool can_write_copy() const { return table_.write_copy != nullptr; }
  bool can_write_splits() const { return table_.write_splits != nullptr; }
  struct Copy {
    const Source* source;
    const Curation* edits;                                 ///< no discarded sample may have another
    std::map<std::string, std::filesystem::path> paths{};  ///< those that the plugin names, by option
  };
  /// See sluice_dataset.write_copy.
  static void write_copy(Copy& copy, const std::vector<std::string>& classes, const std::string& folder);
  /// See sluice_dataset.write_splits.
  static void write_splits(std::span<Copy> copies, const std::vector<std::string>& classes, const std::string& folder);

 private:
  void refresh_info();
  /// Of those that have not gone.
  std::vector<int64_t> positions_of(const std::vector<int64_t>& indices) const;
  int64_t require_position(int64_t index) const;
  bool is_declared_unlabelled(int64_t position) const {
    return info_.unlabelled != nullptr && info_.unlabelled[position] != 0;
  }
  bool is_ignored(const std::string& name) const;
  void deal_with_unknown_classes(const Labelling& training);
  /// Calls the plugin for the sample at its own position.
  sluice_status fill(sluice_sample& sample) const;
  /// Reads a stream up to `position`, from its start if that lies behind.
  void skip_to(int64_t position) const;

  std::string place_;
  bool predicting_;
  std::vector<std::string> ignored_;  ///< `ignore_label`, unless the plugin applies that itself
  Instance instance_;
  sluice_dataset table_;
  sluice_dataset_info info_{};
  const Task* task_ = nullptr;
  LabelMap labels_;
  std::vector<int64_t> positions_;
  Additions added_;
  mutable int64_t stream_position_ = 0;
};

/// Opens the dataset behind one of a run's splits again, with the run's classes, indices and learnt state.
std::unique_ptr<Source> reopen(const PluginChoice& choice, const PluginChoice& training_choice, const sluice_run& run,
                               const Catalog& catalog, const std::string& split);
/// Opens another dataset, for the model that is trained on `catalog`.
std::unique_ptr<Source> open_beside(const PluginChoice& choice, const PluginChoice& training_choice,
                                    const sluice_run& run, const Catalog& catalog);

/// A sample's label as the data has it, spelt as `relabel` takes it. Nothing if it has none.
std::optional<std::string> label_in_data(const Source& source, int64_t index, const Labelling& labelling);

}  // namespace sluice
