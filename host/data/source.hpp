// A dataset plugin, with its classes matched to the training set's.
#pragma once

#include <sluice/data.hpp>

#include "config/config.hpp"
#include "data/catalog.hpp"
#include "loading/instance.hpp"

namespace sluice {

class Source {
 public:
  /// `key` is the dataset's place in the config, such as "data.val".
  Source(const Config& config, const Json& entry, const std::string& key, const sluice_run& run);

  const Instance& instance() const { return instance_; }
  const std::string& place() const { return place_; }
  const sluice_dataset_info& info() const { return info_; }
  bool is_stream() const { return (info_.flags & SLUICE_DATASET_STREAM) != 0; }
  std::vector<std::string> class_names() const;
  SplitCatalog describe() const;
  /// Shows when the data has changed: of every class label, or of some of a regression's. Call it after fit or follow.
  uint64_t labels_hash() const;

  void fit(const SplitCatalog& training);
  /// Takes over the training set's classes and, if it is of the same plugin, what that has learnt.
  void follow(const Catalog& training, bool same_plugin);

  /// Fills in the sample at sample.index, with the training set's class numbers.
  void read(sluice_sample& sample) const;

  /// The sample as text, if the dataset offers that.
  Fields show(int64_t index) const;

 private:
  void refresh_info();
  /// Reads a stream up to `index`, from its start if that lies behind.
  void skip_to(int64_t index) const;
  int64_t matched_class(int64_t own) const;
  const int64_t* matched_classes(const sluice_sample& sample, const int64_t* own, int64_t count) const;

  std::string place_;
  Instance instance_;
  sluice_dataset table_;
  sluice_dataset_info info_{};
  std::vector<int64_t> class_map_;  ///< -1 for a class that training lacks
  mutable int64_t stream_position_ = 0;
};

}  // namespace sluice
