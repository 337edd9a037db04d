// The column `fingerprint`, by which an edit finds its sample in data that has grown or been reordered.
#pragma once

#include "data/fingerprint.hpp"
#include "run/provenance.hpp"

namespace sluice {

/// A digest of 0 is not known.
struct SampleKey {
  bool is_of_validation_set = false;  ///< one of its own
  bool has_id = false;                ///< or else only a position
  uint64_t input = 0;                 ///< whose lower half is 0 in a run of 1.1
  uint32_t target = 0;
  uint32_t dataset = 0;  ///< positions mean the same wherever this is the same
  int64_t twins = 1;     ///< how many samples have this input
  int64_t copies = 1;    ///< how many of those have this target and this unnumbered row too
  int64_t copy = 0;      ///< its place among the copies
  uint32_t roster = 0;   ///< of all ids with their labels, where that shows that the ids have stayed with their samples
  Provenance::Row row;

  /// It begins with letters, so that no spreadsheet takes it for a number. "" if nothing is known.
  std::string spelt() const;
  /// Refuses what spelt() does not give.
  static SampleKey parse(const std::string& typed);

  bool has_input_of(const SampleKey& other) const;
  auto operator<=>(const SampleKey& other) const = default;
};

class SampleKeys {
 public:
  SampleKeys(const Catalog& catalog, const Fingerprints& fingerprints, const Provenance& provenance);

  SampleKey at(const std::string& split, int64_t index) const;
  /// The samples of `dataset` with the input of `key`, and those of them that are its copies. Both ascend.
  std::vector<int64_t> twins_of(const std::string& dataset, const SampleKey& key) const;
  std::vector<int64_t> copies_of(const std::string& dataset, const SampleKey& key) const;
  /// For each sample of the other's dataset behind `split`, the index of that with its input, or -1. Empty if inputs
  /// cannot tell, or the data is the same.
  std::vector<int64_t> indices_of(const SampleKeys& other, const std::string& split) const;
  bool knows_every_input(const std::string& dataset) const { return datasets_.at(dataset).knows_every_input; }

 private:
  struct Entry {
    uint64_t input = 0;
    uint32_t target = 0;
    uint32_t unnumbered = 0;
    int64_t index = 0;
    auto operator<=>(const Entry& other) const = default;
  };
  struct Dataset {
    SampleKey common;
    std::vector<Entry> by_index;
    std::vector<Entry> sorted;
    std::vector<bool> has_twins;  ///< by index, so that only those are searched for
    std::vector<Provenance::Row> rows;
    bool knows_every_input = false;
  };

  const Dataset& behind(const std::string& split) const {
    return datasets_.at(datasets_.contains(split) ? split : "train");
  }
  static std::span<const Entry> nearly_twins(const Dataset& dataset, uint64_t input);

  std::map<std::string, Dataset> datasets_;
};

}  // namespace sluice
