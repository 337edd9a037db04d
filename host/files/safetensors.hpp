// The safetensors format, for weights and checkpoints.
#pragma once

#include <map>
#include <sluice/tensor.hpp>

#include "files/durable.hpp"

namespace sluice {

struct TensorFile {
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::string> metadata;
};

/// With `checksummed`, the file ends in a tensor "checksum": the XXH3 hash of every byte before it.
void write_safetensors(const fs::path& path, const TensorFile& contents, bool checksummed = false);
/// The tensors are on the CPU.
TensorFile read_safetensors(const fs::path& path, bool checksummed = false);

uint64_t hash_of(std::string_view bytes, uint64_t seed = 0);

}  // namespace sluice
