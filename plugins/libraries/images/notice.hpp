// A warning that may hold for thousands of files, and that arises on the threads that read them.
#pragma once

#include <mutex>
#include <set>
#include <sluice/host.hpp>

namespace images {

/// Warns about the first few places, each once however often it is read.
class Notice {
 public:
  void about(const std::string& place, const auto&... message) const {
    constexpr size_t most = 3;
    const std::scoped_lock lock(mutex_);
    if (places_.size() == most || !places_.insert(place).second) return;
    sluice::warn(place, ": ", message..., places_.size() == most ? " (any more like this are not named)" : "");
  }

 private:
  mutable std::mutex mutex_;
  mutable std::set<std::string> places_;
};

}  // namespace images
