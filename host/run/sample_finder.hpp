// Finds the samples that some keys were made for, in data that may have grown, shrunk or been reordered since.
#pragma once

#include "run/written_edits.hpp"

namespace sluice {

class SampleFinder {
 public:
  /// The edits are looked at together, since only that shows whether ids have been renumbered, or copies removed.
  SampleFinder(const Catalog& catalog, SampleKeys keys, const std::vector<WrittenEdit>& all);

  struct Found {
    std::string dataset;
    int64_t index;
    bool has_other_label;
    bool has_other_input;  ///< so that only its id speaks for it
  };
  /// For one of those edits that has a key. Nothing if its sample has gone.
  std::optional<Found> find(const WrittenEdit& written);
  /// Whether any of their inputs is in the data.
  bool has_seen_an_input() const { return has_seen_an_input_; }

 private:
  struct Kin {
    std::vector<int64_t> twins;
    std::vector<int64_t> copies;
    std::set<int64_t> edited;  ///< the places that the edited copies had
  };

  Kin& kin_of(SampleKey key);
  /// By its id or its position alone.
  std::optional<int64_t> named_by(const WrittenEdit& written);
  std::optional<int64_t> find_index(const WrittenEdit& written);
  std::optional<int64_t> find_among_kin(const WrittenEdit& written, std::optional<int64_t> named);
  std::optional<int64_t> find_among_copies(const WrittenEdit& written, std::optional<int64_t> named);
  /// Whether its id is one of a series, as 17 or cat/0017.jpg is beside 18, which another sample may have taken over.
  bool has_serial_id(const WrittenEdit& written);

  const Catalog& catalog_;
  SampleKeys keys_;
  Editor editor_;
  std::map<SampleKey, Kin> kin_;
  bool has_seen_an_input_ = false;
  bool is_renumbered_ = false;
};

}  // namespace sluice
