#pragma once

namespace sluice {

/// Sets sluice::host, through which the host's own code, like a plugin's, reaches tensors and operators.
void install_host_table();

}  // namespace sluice
