// Values for each word of a batch of sentences, without the padding.
#pragma once

#include <sluice/batch.hpp>

#include "uploads.hpp"

namespace batches {

class Words {
 public:
  explicit Words(sluice::Device device) : uploads_(device) {}

  /// From [samples, words, width] to a row for each of the batch's instances, of which there must be some.
  sluice::Tensor rows(const sluice_batch& batch, const sluice::Tensor& x) {
    using namespace sluice;
    const Tensor places =
        (slot(batch, SLUICE_INSTANCE_SAMPLES) * x.size(1)) + uploads_.send(slot(batch, SLUICE_INSTANCE_IDS));
    return call<"aten::index_select">(call<"aten::flatten.using_ints">(x, 0, 1), 0, places);
  }

  /// From [samples, words, width] to [samples, width]. Words without a tag count too.
  sluice::Tensor means(const sluice_batch& batch, const sluice::Tensor& x) {
    using namespace sluice;
    const Tensor counts = unsqueeze(require_field(batch, SLUICE_TARGET_LENGTHS), 1);
    const Tensor is_word = to(call<"aten::lt.Tensor">(call<"aten::arange">(x.size(1)), counts), SLUICE_FLOAT32);
    return sum(x * uploads_.send(unsqueeze(is_word / call<"aten::clamp_min">(counts, 1), 2)), 1);
  }

 private:
  Uploads uploads_;
};

}  // namespace batches
