// The user's corrections to the training set. They lie over the data, which is never touched.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "data/catalog.hpp"

namespace sluice {

/// As the user wrote it, with ids and class names, so that it can be applied to another run.
struct Edit {
  std::string sample;
  std::string action;
  std::string value;
  std::string instance;
};

/// The sum of all edits so far, by position in the dataset.
struct Curation {
  std::unordered_set<int64_t> discarded;
  std::unordered_map<int64_t, double> labels;
  std::unordered_map<int64_t, float> weights;
  std::set<std::pair<int64_t, int64_t>> discarded_instances;  ///< sample, then instance id
};

/// Checks edits against a run's data, forgiving what a spreadsheet does to ids, names and numbers.
class Editor {
 public:
  explicit Editor(const Catalog& catalog);
  /// Applies `edit`, or refuses it. Returns it with the run's own spelling.
  Edit apply(const Edit& edit, Curation& curation) const;
  int64_t find_sample(const std::string& id) const;

 private:
  /// Finds a name exactly, or else as a spreadsheet may have changed it, if only one name fits.
  class Names {
   public:
    explicit Names(const std::vector<std::string>& names);
    std::optional<int64_t> find(const std::string& typed) const;

   private:
    std::unordered_map<std::string, int64_t> exact_;
    std::unordered_map<std::string, int64_t> loose_;  ///< -1 where several names fit
  };

  int64_t find_instance(int64_t sample, const std::string& id) const;
  std::string relabel(int64_t sample, const std::string& value, Curation& curation) const;

  const Catalog& catalog_;
  Names samples_;
  Names classes_;
};

/// Reads a CSV file of edits. One bad line refuses the whole file.
std::vector<Edit> read_edits_file(const fs::path& file, const Catalog& catalog);

}  // namespace sluice
