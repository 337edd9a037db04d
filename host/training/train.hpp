#pragma once

#include "training/attempt.hpp"

namespace sluice {

/// Trains to the end and returns 0, or returns the signal that stopped it after a checkpoint. Every rank calls it.
int train(Session& session, Ranks& ranks, const Destination& destination);

}  // namespace sluice
