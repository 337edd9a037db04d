// data.json and fingerprint.safetensors.
#pragma once

#include "data/fingerprint.hpp"

namespace sluice {

void write_catalog(const fs::path& file, const Catalog& catalog);
Catalog read_catalog(const fs::path& file);

void write_fingerprints(const fs::path& file, const Fingerprints& fingerprints);
/// Empty if there is no such file, as in a run that 1.0 began.
Fingerprints read_fingerprints(const fs::path& file);

}  // namespace sluice
