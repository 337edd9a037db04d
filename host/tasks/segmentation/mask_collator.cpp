#include "tasks/segmentation/mask_collator.hpp"

#include <numeric>

namespace sluice {

bool MaskCollator::add(const sluice_sample& sample, int64_t row, const Curation& curation) {
  if (sample.target.dtype != 0) return Collator::add(sample, row, curation);
  auto* target = static_cast<int64_t*>(targets_.add());
  std::fill_n(target, pixels_, 0);
  const int64_t count = sample.masks.dtype != 0 ? sample.masks.shape[0] : 0;
  const auto mask = [&](int64_t i) { return static_cast<const uint8_t*>(sample.masks.data) + (i * pixels_); };
  // Masks without a label go underneath, as unknown ground. Then large ones, so that a small one stays visible.
  std::vector<std::tuple<bool, int64_t, int64_t>> layers;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t area = std::accumulate(mask(i), mask(i) + pixels_, int64_t{0});
    const bool labelled = sample.instance_classes[i] != SLUICE_NO_LABEL &&
                          !curation.discarded_instances.contains({sample.index, sample.instance_ids[i]});
    layers.emplace_back(labelled, -area, i);
    if (!labelled || area == 0) continue;  // a crop can cut an instance out altogether
    masks_.insert(masks_.end(), mask(i), mask(i) + pixels_);
    instances_.add(sample, row, sample.instance_ids[i], sample.instance_classes[i]);
  }
  std::ranges::sort(layers);
  for (const auto& [labelled, area, i] : layers) {
    const uint8_t* inside = mask(i);
    const int64_t paint = labelled ? sample.instance_classes[i] : int64_t{SLUICE_NO_LABEL};
    for (int64_t pixel = 0; pixel < pixels_; ++pixel) {
      if (inside[pixel] != 0) target[pixel] = paint;
    }
  }
  if (has_any_label(target, pixels_)) return true;
  targets_.take_back();
  return false;
}

void MaskCollator::put_in(Batch& batch, int64_t rows) const {
  Collator::put_in(batch, rows);
  if (instances_.count() == 0) return;
  set_slot(batch, SLUICE_MASKS, Tensor::copy_of(masks_.data(), {instances_.count(), size_[0], size_[1]}, SLUICE_UINT8));
  instances_.put_in(batch);
}

}  // namespace sluice
