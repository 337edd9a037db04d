#include <thread>

#include "cli/commands.hpp"
#include "run/command_log.hpp"
#include "terminal/progress.hpp"

namespace sluice {

void control(const fs::path& run, const std::string& typed) {
  constexpr double most_seconds = 30;
  const Command command = Command::parse(typed);
  const RunReader reader(run);
  const int64_t entry = send_command(reader, command);
  const CommandLog log(reader.folder());
  for (const Clock::time_point sent = Clock::now(); seconds_since(sent) < most_seconds;) {
    const bool was_live = reader.is_live();
    const std::vector<Outcome> outcomes = log.outcomes();
    const bool has_outcome = std::ssize(outcomes) >= entry;
    if (const std::optional<int64_t> step = has_outcome ? outcomes[entry - 1].step : std::nullopt) {
      info(command.spelt(), " took effect at step ", *step);
      return;
    }
    if (has_outcome || !was_live)
      throw BadInput(run, ": is not live any more, and ended before ", command.spelt(), " could take effect");
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  info(command.spelt(), " is recorded, and takes effect once the present step or validation is over");
}

}  // namespace sluice
