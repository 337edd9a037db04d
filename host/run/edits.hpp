// The user's corrections, as they type them.
#pragma once

#include "data/catalog.hpp"
#include "files/durable.hpp"
#include "files/typed_text.hpp"
#include "tasks/curation.hpp"

namespace sluice {

/// As the user wrote it, with ids and class names, so that it can be applied to another run.
struct Edit {
  std::string sample;
  std::string action;
  std::string value;
  std::string instance;
  std::string split;  ///< needed only for a validation set of its own, whose ids may repeat the training set's
};

/// By split.
using Curations = std::map<std::string, Curation>;

/// Checks edits against a run's data, forgiving what a spreadsheet does to ids, names and numbers.
class Editor {
 public:
  explicit Editor(const Catalog& catalog);
  /// Applies `edit` as of `step`, or refuses it. Returns it with the run's own spelling.
  Edit apply(const Edit& edit, Curations& curations, int64_t step = 0);

 private:
  struct Place {
    std::string split;
    int64_t index;
  };
  std::optional<int64_t> find_in(const std::string& dataset, const std::string& id);
  Place find_sample(const Edit& edit);

  const Catalog& catalog_;
  std::map<std::string, NameFinder> ids_;
};

/// Reads a CSV file of edits. One bad line refuses the whole file.
std::vector<Edit> read_edits_file(const fs::path& file, const Catalog& catalog);

}  // namespace sluice
