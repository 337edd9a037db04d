#include "ranks/heartbeat.hpp"

#include <unistd.h>

#include <condition_variable>

#include "terminal/messages.hpp"

namespace sluice {
namespace {

constexpr double dead_after_seconds = 20;

/// Waits for the next beat. False once it is time to stop.
bool rest(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, std::chrono::milliseconds(500), [] { return false; });
  return !stop.stop_requested();
}

}  // namespace

Heartbeat::Heartbeat(backend::Collectives& collectives, const Placement& placement)
    : collectives_(collectives), placement_(placement), heard_(placement.rank_count, Clock::now()) {}

void Heartbeat::beat(const std::stop_token& stop) {
  std::vector<int64_t> beats(placement_.rank_count);
  try {
    do {
      for (int rank = 0; rank < placement_.rank_count; ++rank) {
        const int64_t count = collectives_.add_to_counter(text("beats ", rank), rank == placement_.rank ? 1 : 0);
        const std::scoped_lock lock(mutex_);
        if (std::exchange(beats[rank], count) != count) heard_[rank] = Clock::now();
      }
    } while (rest(stop));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): our own silence shows that the store has gone
  }
}

std::string Heartbeat::silent_for(double seconds) const {
  const std::scoped_lock lock(mutex_);
  if (seconds_since(heard_[placement_.rank]) > seconds - 1) {
    return seconds_since(heard_[placement_.rank]) > seconds ? "rank 0, or its machine, has died or cannot be reached"
                                                            : "";
  }
  std::vector<std::string> silent;
  for (int rank = 0; rank < placement_.rank_count; ++rank) {
    if (seconds_since(heard_[rank]) > seconds) silent.push_back(text("rank ", rank));
  }
  return silent.empty() ? "" : joined(silent) + " has died or cannot be reached";
}

void Heartbeat::watch(const std::stop_token& stop) const {
  // Counting looks rather than seconds lets a job that was suspended as a whole wake up unharmed.
  for (int strikes = 0; rest(stop);) {
    const std::string silent = silent_for(dead_after_seconds - 2);
    strikes = silent.empty() ? 0 : strikes + 1;
    if (strikes < 4) continue;
    print_line(text("sluice: rank ", placement_.rank, " stops: ", silent, "; go on with --resume"));
    _exit(1);
  }
}

std::string Heartbeat::find_silent() const {
  constexpr int quiet_seconds = 2;
  std::this_thread::sleep_for(std::chrono::seconds(quiet_seconds + 1));
  return silent_for(quiet_seconds);
}

}  // namespace sluice
