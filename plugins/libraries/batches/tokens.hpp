// An embedding for each token, as one for each text.
#pragma once

#include <optional>
#include <sluice/batch.hpp>
#include <sluice/functions.hpp>

namespace batches {

class TokenMean {
 public:
  explicit TokenMean(const sluice_data_view& data) {
    for (int64_t i = 0; i < data.input_count; ++i) {
      if (std::string_view(data.inputs[i].name) == "attention_mask") mask_slot_ = sluice::input_slot(i);
    }
  }

  /// From [samples, tokens, width] to [samples, width], leaving the padding out.
  sluice::Tensor operator()(const sluice_batch& batch, const sluice::Tensor& x) const {
    using namespace sluice;
    const Tensor mask = tokens_in(batch, x);
    if (!mask) return mean(x, 1);
    const Tensor weights = unsqueeze(to(mask, SLUICE_FLOAT32), 2);
    return sum(x * weights, 1) / call<"aten::clamp_min">(sum(weights, 1), 1);
  }

 private:
  /// Which positions are not padding. Empty if none is, or if the model has changed their number.
  sluice::Tensor tokens_in(const sluice_batch& batch, const sluice::Tensor& x) const {
    using namespace sluice;
    if (x.size(1) != slot(batch, SLUICE_INPUTS).size(1)) return {};
    if (mask_slot_) return slot(batch, *mask_slot_);
    const Tensor lengths = slot(batch, SLUICE_LENGTHS);
    if (!lengths) return {};
    return to(call<"aten::lt.Tensor">(call<"aten::arange">(x.size(1)), unsqueeze(to(lengths, cpu), 1)), x.device());
  }

  std::optional<int> mask_slot_;
};

}  // namespace batches
