// Running some of a batch's samples by themselves, and checking that the model cannot tell.
#pragma once

#include <sluice/embeddings.h>

#include <bit>
#include <cmath>
#include <map>
#include <numeric>

#include "tokens.hpp"
#include "uploads.hpp"

namespace batches {

/// Each sample's length, as the sum over the inputs that vary; zeros if none does.
inline std::vector<int64_t> lengths_of(const sluice_batch& batch) {
  std::vector<int64_t> sums(sluice::slot(batch, SLUICE_INPUTS).size(0));
  if (const sluice::Tensor lengths = sluice::slot(batch, SLUICE_INPUT_LENGTHS)) {
    const std::span all(lengths.data<int64_t>(), lengths.numel());
    for (size_t i = 0; i < all.size(); ++i) sums[i / (all.size() / sums.size())] += all[i];
  }
  return sums;
}

inline std::vector<int64_t> rows_by_length(const std::vector<int64_t>& lengths) {
  std::vector<int64_t> rows(lengths.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, {}, [&](int64_t row) { return lengths[row]; });
  return rows;
}

/// These rows of a batch, padded only to the longest of them. It leaves the instances out.
inline sluice::Batch part_of(const sluice_batch& batch, std::span<const int64_t> rows, const sluice_run& run,
                             Uploads& uploads) {
  using namespace sluice;
  const Tensor here = Tensor::copy_of(rows.data(), {std::ssize(rows)}, SLUICE_INT64);
  const Tensor there = uploads.send(here);
  Batch part;
  for (int i = 0; i < SLUICE_BATCH_SLOTS; ++i) {
    constexpr std::array of_instances{SLUICE_MASKS, SLUICE_INSTANCE_CLASSES, SLUICE_INSTANCE_SAMPLES,
                                      SLUICE_INSTANCE_IDS, SLUICE_INSTANCE_INDICES};
    if (const Tensor whole = slot(batch, i); whole && std::ranges::count(of_instances, i) == 0)
      set_slot(part, i, call<"aten::index_select">(whole, 0, whole.on_cpu() ? here : there));
  }
  for (int64_t input = 0; input < run.data->input_count; ++input) {
    if (run.data->inputs[input].varies == 0) continue;
    const auto* lengths = part[SLUICE_INPUT_LENGTHS].data<int64_t>() + input;
    int64_t longest = 1;
    for (size_t row = 0; row < rows.size(); ++row) longest = std::max(longest, lengths[row * run.data->input_count]);
    set_slot(part, input_slot(input), contiguous(call<"aten::narrow">(part[input_slot(input)], 1, 0, longest)));
  }
  return part;
}

/// What a model gave, by name. An embedding for each token has become one for each text.
class Outputs {
 public:
  Outputs() = default;
  /// With `unfused`, the pass asks to see the layers, which makes the host call each operator by itself.
  Outputs(const sluice_forward_seam& seam, const sluice_batch& batch, uint32_t flags, const sluice_data_view& data,
          bool unfused = false) {
    const auto ignore = [](void* /*self*/, const char* /*name*/, sluice_tensor* /*x*/) -> sluice_status {
      return SLUICE_OK;
    };
    const auto pass =
        sluice::sized<sluice_pass>(this, flags, &batch, sluice::callback<&Outputs::keep>, unfused ? +ignore : nullptr);
    sluice::check(seam.forward(seam.self, &pass));
    const auto embedding = tensors.find(SLUICE_EMBEDDING);
    if (embedding != tensors.end() && embedding->second.rank() == 3 && batch.slots[SLUICE_LENGTHS] != nullptr)
      embedding->second = TokenMean(data)(batch, embedding->second);
  }

  /// Whether both have the same outputs, to within rounding. It waits for the device.
  bool agree_with(const Outputs& other) const {
    const auto is_coarse = [](const auto& output) { return output.second.dtype() == SLUICE_BFLOAT16; };
    const double tolerance = std::ranges::any_of(tensors, is_coarse) ? 3e-2 : 1e-4;
    return std::ranges::equal(tensors, other.tensors, [&](const auto& ours, const auto& theirs) {
      if (ours.first != theirs.first || ours.second.shape() != theirs.second.shape()) return false;
      const std::vector<double> expected = sluice::to_vector<double>(ours.second);
      double scale = 1e-2;
      for (const double value : expected) scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
      return std::ranges::equal(expected, sluice::to_vector<double>(theirs.second), [&](double a, double b) {
        return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= tolerance * scale;
      });
    });
  }

  std::map<std::string, sluice::Tensor> tensors;

 private:
  void keep(const char* name, sluice_tensor* tensor) {
    if (tensor != nullptr) tensors[name] = sluice::Tensor::borrow(tensor);
  }
};

/// For the 1st, 8th, 64th ... use. What a check looks for may show only as the weights change.
inline bool is_check_due(int64_t use) {
  return std::has_single_bit(static_cast<uint64_t>(use)) && std::countr_zero(static_cast<uint64_t>(use)) % 3 == 0;
}

inline void warn_of_late_check(const char* plugin, int64_t use) {
  sluice::warn(
      plugin,
      ": the model's outputs turn out to depend on the padding or on other samples, so it now stands aside. Up to ",
      use - 1,
      " earlier batches may have differed from a run without it; to rule that out, train again with --disable ",
      plugin);
}

}  // namespace batches
