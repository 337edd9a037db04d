// A run's edits as they stand, kept up to date from the log's new entries alone.
#pragma once

#include "run/edit_log.hpp"

namespace sluice {

class EditState {
 public:
  void catch_up(const RunFolder& folder, const Catalog& catalog);

  int64_t entries() const { return std::ssize(summaries_); }
  const Curations& all() const { return curations_; }
  const Curation& of(const std::string& split) const;
  /// The last entry that names the sample, or with an instance's name that instance. 0 if none does.
  int64_t last_entry(const std::string& split, int64_t index, const std::string& instance = "") const;
  bool is_edited(const std::string& split, int64_t index) const;
  /// The latest entries, each in words and with the step at which it took effect.
  Json recent() const;
  /// Null for an entry that no run has taken up.
  Json step_of(int64_t entry) const;

 private:
  Curations curations_;
  std::map<std::string, std::unordered_map<int64_t, std::map<std::string, int64_t>>> last_entries_;
  std::vector<std::string> summaries_;
  EditLog::Moments moments_;
};

}  // namespace sluice
