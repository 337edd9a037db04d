// Training samples and instances, ranked by how suspect their history makes them.
#pragma once

#include <optional>

#include "analysis/history.hpp"
#include "curation/edits.hpp"

namespace sluice {

struct Suspect {
  int64_t index;
  std::optional<int64_t> instance;
  int32_t label = -1;
  int32_t suggested = -1;
  double score = NAN;  ///< NaN if nothing was recorded
  bool flagged = false;
  bool discarded = false;
};

/// One of the usual scores.
struct Score {
  const char* name;
  double (ClassHistory::*of)() const;
  double direction;  ///< -1 if a low value is suspect
};
std::span<const Score> class_scores();
/// Those, and "loss".
std::vector<std::string> score_names();

/// Whether each sample has one class.
bool has_one_class_each(const Catalog& catalog);

/// Most suspect first. `score` changes the order but not the flags; "" is the default method. Without class histories,
/// it goes by loss.
std::vector<Suspect> rank_samples(const SampleHistories& histories, const Catalog& catalog,
                                  const std::string& score = "");
std::vector<Suspect> rank_instances(const InstanceHistories& histories);
/// What the user has already discarded needs no more review, and so loses its flag.
std::vector<Suspect> with_discards_marked(std::vector<Suspect> suspects, const Curation& curation);

}  // namespace sluice
