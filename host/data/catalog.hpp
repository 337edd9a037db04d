// What a run knows about its data. It is stored as data.json, so that results can be read without the data.
#pragma once

#include <optional>

#include "files/json.hpp"
#include "files/run_folder.hpp"

namespace sluice {

struct SplitCatalog {
  int64_t count = 0;             ///< of the whole dataset
  std::vector<std::string> ids;  ///< empty if ids are positions
  std::vector<int64_t> members;  ///< ascending; empty if the split is the whole dataset
  std::vector<int64_t> instance_offsets;
  std::vector<int64_t> instance_ids;
  std::vector<std::string> instance_names;  ///< by instance id; empty if the ids are the dataset's own
  uint64_t labels_hash = 0;

  bool has_the_data_of(const SplitCatalog& other) const {
    return count == other.count && ids == other.ids && labels_hash == other.labels_hash;
  }
  int64_t size() const { return members.empty() ? count : std::ssize(members); }
  int64_t member(int64_t place) const { return members.empty() ? place : members[place]; }
  std::string id(int64_t index) const { return ids.empty() ? text(index) : ids.at(index); }
  std::string instance_name(int64_t instance) const {
    return instance_names.empty() ? text(instance) : instance_names.at(instance);
  }
};

struct ArrayType {
  int32_t dtype = 0;
  std::vector<int64_t> shape;
};

struct Catalog {
  int32_t task = SLUICE_UNLABELLED;
  std::vector<std::string> classes;
  ArrayType input;  ///< after transforms, before bytes become floats
  ArrayType target;
  std::string fitted;  ///< the training set's saved state, such as a table's scaling
  std::map<std::string, SplitCatalog> splits;

  const SplitCatalog& train() const { return splits.at("train"); }
  /// "" for a missing value, and the number itself for a model's output beyond the classes.
  std::string class_name(int64_t index) const {
    return index < 0 ? "" : index < std::ssize(classes) ? classes[index] : text(index);
  }

  void write(const RunFolder& folder) const;
  static Catalog read(const RunFolder& folder);
  /// The first thing in which `other` differs, or "".
  std::string difference_from(const Catalog& other) const;
};

const char* task_name(int32_t task);

}  // namespace sluice
