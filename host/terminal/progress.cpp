#include "terminal/progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "terminal/messages.hpp"

namespace sluice {

Progress::Progress(int64_t first_step)
    : is_relayed_(std::getenv("SLUICE_PROGRESS") != nullptr),
      terminal_(is_relayed_ || on_terminal()),
      first_step_(first_step) {}

void Progress::update(const Status& status) {
  if (seconds_since(shown_) < (terminal_ ? 0.1 : 10.0)) return;
  shown_ = Clock::now();
  const double elapsed = seconds_since(started_);
  const double left = elapsed * static_cast<double>(std::max<int64_t>(status.steps - status.step, 0)) /
                      static_cast<double>(status.step - first_step_);
  const std::string epoch = text("epoch ", status.epoch + 1, '/', status.epochs);
  const std::string figures =
      text("loss ", fixed(status.loss, 4), "  ", fixed(static_cast<double>(status.samples) / elapsed, 0),
           " samples/s  ", duration_text(left), " left");
  if (!terminal_) {
    print_line(text(epoch, "  step ", status.step, '/', status.steps, "  ", figures));
    return;
  }
  winsize window{};
  const int64_t columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : 80;
  const int64_t width = std::clamp<int64_t>(columns - std::ssize(epoch) - std::ssize(figures) - 6, 0, 30);
  const int64_t filled = std::min(width, width * status.step / std::max<int64_t>(status.steps, 1));
  const std::string bar = text(epoch, " [", std::string(filled, '='), std::string(width - filled, ' '), "] ", figures);
  if (is_relayed_) {
    print_line("progress: " + bar);
  } else {
    draw_bar(bar.substr(0, columns - 1));
  }
}

}  // namespace sluice
