#pragma once

namespace sluice {

/// From now on the first SIGINT or SIGTERM is only noted, and a second one exits at once.
void catch_interrupts();
/// The signal that has arrived, or 0.
int interrupting_signal();

}  // namespace sluice
