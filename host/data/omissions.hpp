#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

namespace sluice {

/// Split, then id, then reason.
using Skipped = std::map<std::string, std::map<std::string, std::string>>;

/// The reason for a sample that turned out, once it was read, to have no label at all.
inline constexpr const char* has_no_label = "it has no label";

/// The samples that batches have had to do without. Any thread may use it.
class Omissions {
 public:
  void add(const Skipped& more) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [split, samples] : more) skipped_[split].insert(samples.begin(), samples.end());
  }
  Skipped skipped() const {
    const std::scoped_lock lock(mutex_);
    return skipped_;
  }
  bool has(const std::string& split, const std::string& id) const {
    const std::scoped_lock lock(mutex_);
    return skipped_.contains(split) && skipped_.at(split).contains(id);
  }

  /// Whether it was then skipped or stopped the run.
  void note_unreadable(const std::string& split, int64_t index) {
    const std::scoped_lock lock(mutex_);
    unreadable_[split].insert(index);
  }
  std::map<std::string, std::set<int64_t>> unreadable() const {
    const std::scoped_lock lock(mutex_);
    return unreadable_;
  }

 private:
  mutable std::mutex mutex_;
  Skipped skipped_;
  std::map<std::string, std::set<int64_t>> unreadable_;
};

}  // namespace sluice
