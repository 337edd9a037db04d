// The safetensors format, for weights and checkpoints.
#pragma once

#include <map>
#include <sluice/tensor.hpp>

#include "files/durable.hpp"

namespace sluice {

using NamedTensors = std::map<std::string, Tensor>;

struct TensorFile {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata;
};

/// With `checksummed`, the file ends in a tensor "checksum": the XXH3 hash of every byte before it.
void write_safetensors(const fs::path& path, const TensorFile& contents, bool checksummed = false);
/// The tensors are on the CPU.
TensorFile read_safetensors(const fs::path& path, bool checksummed = false);

}  // namespace sluice
