#pragma once

#include <mutex>

#include "data/arena.hpp"
#include "data/reopened.hpp"

namespace sluice {

/// Reads a run's samples again, and keeps track of those that are no longer as the run saw them.
class SampleReader {
 public:
  struct Sample : sluice_sample {
    bool has_label = false;
    std::string label;  ///< as the data has it; "" if it has none, or none that a cell can hold
  };

  SampleReader(const Catalog& catalog, const ReopenedData& data) : catalog_(catalog), data_(data) {}

  /// Of a split of which a sample has been read.
  const Source& source_of(const std::string& split) const {
    return *data_.datasets.at(catalog_.dataset_of(split)).source;
  }
  /// Valid until the arena's next. Empty if it cannot be read, or has changed. [any thread]
  std::optional<Sample> read(const std::string& split, int64_t index, Arena& arena);
  /// Calls `work` for each number below `count`: on all cores, or else in order if the data is a stream.
  void for_each(int64_t count, const std::function<void(int64_t, Arena&)>& work) const;
  /// How the data has changed, and which samples could not be `used`, such as "compared".
  std::vector<std::string> notes(const char* used) const;

 private:
  const Catalog& catalog_;
  const ReopenedData& data_;
  std::mutex mutex_;
  std::map<std::pair<std::string, int64_t>, std::string> failures_;
};

}  // namespace sluice
