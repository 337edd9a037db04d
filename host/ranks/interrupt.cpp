#include "ranks/interrupt.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>

namespace sluice {
namespace {

struct alignas(8) Arrival {
  uint32_t sender : 24 = 0;  ///< 0 for the terminal
  uint32_t number : 8 = 0;
  uint32_t milliseconds = 0;
};

std::atomic<Arrival> last_arrival;
static_assert(std::atomic<Arrival>::is_always_lock_free);

void on_signal(int number, siginfo_t* origin, void* /*context*/) {
  timespec clock{};
  clock_gettime(CLOCK_MONOTONIC, &clock);
  Arrival now{.milliseconds = static_cast<uint32_t>((clock.tv_sec * 1000) + (clock.tv_nsec / 1'000'000))};
  now.sender = origin->si_pid;
  now.number = number;
  const Arrival before = last_arrival.exchange(now);
  if (before.number == 0 || before.sender != now.sender) return;
  // timeout(1) signals its child, and then its whole group.
  const bool is_echo =
      origin->si_code != SI_KERNEL && before.number == now.number && now.milliseconds - before.milliseconds < 1000;
  if (!is_echo) _exit(128 + number);
}

}  // namespace

void catch_interrupts() {
  struct sigaction action{};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_RESTART | SA_SIGINFO;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

int interrupting_signal() { return static_cast<int>(last_arrival.load().number); }

}  // namespace sluice
