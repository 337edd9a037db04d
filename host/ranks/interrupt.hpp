#pragma once

namespace sluice {

/// From now on SIGINT and SIGTERM are only noted. One request may arrive several times, from a scheduler and from each
/// launcher that passes it on, so only a sender that asks again makes the process exit at once.
void catch_interrupts();
/// The signal that has arrived, or 0.
int interrupting_signal();

}  // namespace sluice
