// Running some of a batch's samples by themselves.
#pragma once

#include <sluice/embeddings.h>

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
  const auto rows_of = [&](const Tensor& whole) {
    return call<"aten::index_select">(whole, 0, whole.on_cpu() ? here : there);
  };
  Batch part;
  for (int i = 0; i < SLUICE_BATCH_SLOTS; ++i) {
    constexpr std::array not_of_samples{SLUICE_MASKS,        SLUICE_INSTANCE_CLASSES, SLUICE_INSTANCE_SAMPLES,
                                        SLUICE_INSTANCE_IDS, SLUICE_INSTANCE_INDICES, SLUICE_FIELDS};
    if (const Tensor whole = slot(batch, i); whole && std::ranges::count(not_of_samples, i) == 0)
      set_slot(part, i, rows_of(whole));
  }
  const auto trimmed = [&](const Tensor& padded, std::string_view name) {
    const Tensor lengths = find_field(batch, text(name, SLUICE_LENGTHS_SUFFIX));
    if (!lengths || !padded) return padded;
    int64_t longest = 1;
    for (const int64_t row : rows) longest = std::max(longest, lengths.data<int64_t>()[row]);
    return contiguous(call<"aten::narrow">(padded, 1, 0, longest));
  };
  set_slot(part, SLUICE_TARGETS, trimmed(part[SLUICE_TARGETS], "targets"));
  for (const sluice_field& field : list_fields(batch))
    set_field(part, field.name, trimmed(rows_of(Tensor::borrow(field.tensor)), field.name), field.flags);
  for (int64_t input = 0; input < run.data->input_count; ++input) {
    if (run.data->inputs[input].varies == 0) continue;
    const auto* lengths = part[SLUICE_INPUT_LENGTHS].data<int64_t>() + input;
    int64_t longest = 1;
    for (size_t row = 0; row < rows.size(); ++row) longest = std::max(longest, lengths[row * run.data->input_count]);
    set_slot(part, input_slot(input), contiguous(call<"aten::narrow">(part[input_slot(input)], 1, 0, longest)));
  }
  return part;
}

/// What the model gives, by name.
inline std::map<std::string, sluice::Tensor> outputs_of(const sluice_forward_seam& seam, const sluice_batch& batch,
                                                        uint32_t flags) {
  struct Outputs {
    std::map<std::string, sluice::Tensor> all;
    void keep(const char* name, sluice_tensor* tensor) {
      if (tensor != nullptr) all[name] = sluice::Tensor::borrow(tensor);
    }
  } outputs;
  const auto pass = sluice::sized<sluice_pass>(&outputs, flags, &batch, sluice::callback<&Outputs::keep>);
  sluice::check(seam.forward(seam.self, &pass));
  return std::move(outputs.all);
}

}  // namespace batches
