// Makes a run one of the benchmarks' peers: it trains as many steps as stdin says, and prints their mean milliseconds.
#include <chrono>
#include <iostream>
#include <sluice/listener.hpp>

namespace {

class Paced : public sluice::Logger {
 public:
  void on_gradients(const sluice::Event& /*event*/) {
    if (--left_ > 0) return;
    if (steps_ > 0) {
      const std::chrono::duration<double, std::milli> taken = Clock::now() - began_;
      std::cout << taken.count() / static_cast<double>(steps_) << '\n' << std::flush;
    }
    if (!(std::cin >> steps_)) std::_Exit(0);
    left_ = steps_;
    began_ = Clock::now();
  }

 private:
  using Clock = std::chrono::steady_clock;

  int64_t steps_ = 0;
  int64_t left_ = 0;
  Clock::time_point began_;
};

}  // namespace

SLUICE_PLUGIN(Paced, .name = "paced", .help = "Trains as many steps as stdin says, and prints their time")
