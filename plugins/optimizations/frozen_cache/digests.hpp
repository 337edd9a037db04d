// Knows a sample by what the model is given, so that augmenting, editing or splitting the data cannot fool the cache.
#pragma once

#include <xxhash.h>

#include <sluice/batch.hpp>
#include <sluice/functions.hpp>

namespace frozen {

using Digest = std::array<uint64_t, 2>;

inline std::span<const Digest> digests_of(const sluice_batch& batch) {
  const sluice::Tensor digests = sluice::slot(batch, SLUICE_DIGESTS);
  return {static_cast<const Digest*>(digests.data()), static_cast<size_t>(digests.size(0))};
}

/// A worker's stage, which fills SLUICE_DIGESTS while the batch is still on the CPU.
struct Digesting {
  sluice::Stream upstream;
  const sluice_data_view* data;

  bool next(sluice::Batch& batch) const {
    if (!upstream.next(batch)) return false;
    if (batch.size() == 0) return true;
    std::vector<XXH128_hash_t> digests(batch.size());
    for (int64_t row = 0; row < batch.size(); ++row) {
      std::array<XXH128_hash_t, SLUICE_MAX_INPUTS> parts{};
      for (int64_t input = 0; input < std::max<int64_t>(data->input_count, 1); ++input)
        parts.at(input) = hash_of(batch, row, input);
      digests[row] = XXH3_128bits(parts.data(), sizeof parts);
    }
    set_slot(batch, SLUICE_DIGESTS, sluice::Tensor::copy_of(digests.data(), {batch.size(), 2}, SLUICE_INT64));
    return true;
  }

  XXH128_hash_t hash_of(const sluice::Batch& batch, int64_t row, int64_t input) const {
    const sluice::Tensor values = sluice::contiguous(batch[sluice::input_slot(input)]);
    size_t bytes = values.bytes() / batch.size();
    const char* first = static_cast<const char*>(values.data()) + (row * bytes);
    if (data->input_count > 0 && data->inputs[input].varies != 0)
      bytes = bytes / values.size(1) * batch[SLUICE_INPUT_LENGTHS].data<int64_t>()[(row * data->input_count) + input];
    return XXH3_128bits(first, bytes);
  }
};

}  // namespace frozen
