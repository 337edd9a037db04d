// attempts.json. An attempt is one start of a run: the first, or a resume.
#pragma once

#include "files/json.hpp"
#include "tables/table.hpp"

namespace sluice {

struct Attempt {
  int64_t number = 1;
  int64_t step = 0;  ///< from which it went on
  int64_t ranks = 1;
  /// How many earlier rows it continued from; those after them were trained again.
  RowCounts kept_rows;
  Json changes = Json::array();  ///< each with "key", "from" and "to"
  Json config = Json::object();  ///< whatever describes the run; the trainer's is its resolved config
  uint64_t model_hash = 0;       ///< of the files that define the model; 0 if there are none, or it is not known

  bool has_changed(const char* key) const {
    return std::any_of(changes.begin(), changes.end(), [&](const Json& change) { return change["key"] == key; });
  }
};

std::vector<Attempt> read_attempts(const fs::path& file);
void write_attempts(const fs::path& file, const std::vector<Attempt>& attempts);

}  // namespace sluice
