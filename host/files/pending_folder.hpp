#pragma once

#include "files/durable.hpp"

namespace sluice {

/// A folder that is filled under a temporary name and then sealed. One that is never sealed is removed.
class PendingFolder {
 public:
  /// `target` is absolute, and either empty or not there.
  explicit PendingFolder(fs::path target);
  PendingFolder(const PendingFolder&) = delete;
  PendingFolder& operator=(const PendingFolder&) = delete;
  ~PendingFolder();

  const fs::path& temporary() const { return temporary_; }
  /// Syncs what it holds, and gives it its name.
  void seal() const;

 private:
  fs::path target_;
  fs::path temporary_;
};

}  // namespace sluice
