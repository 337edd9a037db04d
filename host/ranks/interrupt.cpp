#include "ranks/interrupt.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>

namespace sluice {
namespace {

std::atomic<int> received = 0;

void on_signal(int number) {
  if (received.exchange(number) != 0) _exit(128 + number);
}

}  // namespace

void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

int interrupting_signal() { return received; }

}  // namespace sluice
