// The user's corrections, as they type them.
#pragma once

#include "data/catalog.hpp"
#include "files/durable.hpp"
#include "files/typed_text.hpp"
#include "tasks/curation.hpp"

namespace sluice {

/// With ids and class names, as the user sees them.
struct Edit {
  std::string sample;
  std::string action;
  std::string value;
  std::string instance;
  std::string split;  ///< needed only for a validation set of its own, whose ids may repeat the training set's

  bool operator==(const Edit& other) const = default;
};

/// An edit of a sample or an instance that is known by its position.
Edit edit_at(const Catalog& catalog, const std::string& split, int64_t index, std::optional<int64_t> instance,
             const std::string& action, const std::string& value);

/// A point between two updates. An epoch's validation and the next epoch's first step have the same step number.
struct Moment {
  int64_t step = 0;
  bool is_after_validation = true;
  auto operator<=>(const Moment& other) const = default;

  /// The step of the first rows that `split` records from then on.
  int64_t first_step_of(const std::string& split) const {
    return step + (split == "val" && is_after_validation ? 1 : 0);
  }
};

/// By split.
using Curations = std::map<std::string, Curation>;

/// Checks edits against a run's data, forgiving what a spreadsheet does to ids, names and numbers.
class Editor {
 public:
  explicit Editor(const Catalog& catalog);
  /// Applies `edit` as of `moment`, or refuses it. Returns it with the run's own spelling.
  Edit apply(const Edit& edit, Curations& curations, Moment moment = {});

  struct Found {
    std::string split;
    int64_t index;
  };
  Found find_sample(const Edit& edit);
  std::optional<int64_t> find_in(const std::string& dataset, const std::string& id);
  /// How many instances' names it has spelt out, to look among them.
  int64_t names_spelt() const { return names_spelt_; }

 private:
  /// One sample's.
  struct InstanceNames {
    std::vector<std::string> all;
    NameFinder finder{all};
  };

  int64_t find_instance(const std::string& split, const Curation& curation, int64_t sample, const std::string& id);

  const Catalog& catalog_;
  std::map<std::string, NameFinder> ids_;
  std::map<std::pair<std::string, int64_t>, InstanceNames> crowded_;  ///< by split and sample, where there are many
  int64_t names_spelt_ = 0;
};

}  // namespace sluice
