#include "data/collate.hpp"

#include <numeric>
#include <sluice/data.hpp>
#include <sluice/operator.hpp>

namespace sluice {
namespace {

/// A tensor that is filled one sample at a time.
class Stack {
 public:
  Stack(const ArrayType& type, int64_t capacity) {
    Shape shape{capacity};
    for (const int64_t extent : type.shape) shape.push_back(extent);
    tensor_ = Tensor::empty(shape, type.dtype);
    row_bytes_ = tensor_.bytes() / capacity;
    next_ = static_cast<char*>(tensor_.data());
  }
  void* add() { return std::exchange(next_, next_ + row_bytes_); }
  void* add(const void* row) { return std::memcpy(add(), row, row_bytes_); }
  Tensor first(int64_t rows) const {
    return rows == tensor_.size(0) ? tensor_ : call<"aten::narrow">(tensor_, 0, 0, rows);
  }

 private:
  Tensor tensor_;
  size_t row_bytes_;
  char* next_;
};

class Instances {
 public:
  explicit Instances(const Shape& size) : size_(size), pixels_(element_count(size)) {}

  /// Keeps the sample's instances, and paints their classes into `target`.
  void add(const sluice_sample& sample, int64_t row, const Curation& curation, int64_t* target) {
    std::fill_n(target, pixels_, 0);
    const int64_t count = sample.masks.dtype != 0 ? sample.masks.shape[0] : 0;
    const auto mask = [&](int64_t i) { return static_cast<const uint8_t*>(sample.masks.data) + (i * pixels_); };
    // Discarded instances go underneath, as unknown ground. Then large ones, so that a small one stays visible.
    std::vector<std::tuple<bool, int64_t, int64_t>> layers;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t area = std::accumulate(mask(i), mask(i) + pixels_, int64_t{0});
      const bool kept = sample.instance_classes[i] != SLUICE_NO_LABEL &&
                        !curation.discarded_instances.contains({sample.index, sample.instance_ids[i]});
      layers.emplace_back(kept, -area, i);
      if (!kept || area == 0) continue;  // a crop can cut an instance out altogether
      masks_.insert(masks_.end(), mask(i), mask(i) + pixels_);
      ids_.push_back(sample.instance_ids[i]);
      classes_.push_back(sample.instance_classes[i]);
      rows_.push_back(row);
      indices_.push_back(sample.index);
    }
    std::ranges::sort(layers);
    for (const auto& [kept, area, i] : layers) {
      const uint8_t* inside = mask(i);
      const int64_t paint = kept ? sample.instance_classes[i] : int64_t{SLUICE_NO_LABEL};
      for (int64_t pixel = 0; pixel < pixels_; ++pixel) {
        if (inside[pixel] != 0) target[pixel] = paint;
      }
    }
  }

  void put_in(Batch& batch) const {
    if (ids_.empty()) return;
    set_slot(batch, SLUICE_MASKS, Tensor::copy_of(masks_.data(), {std::ssize(ids_), size_[0], size_[1]}, SLUICE_UINT8));
    set_slot(batch, SLUICE_INSTANCE_IDS, Tensor::copy_of(ids_));
    set_slot(batch, SLUICE_INSTANCE_CLASSES, Tensor::copy_of(classes_));
    set_slot(batch, SLUICE_INSTANCE_SAMPLES, Tensor::copy_of(rows_));
    set_slot(batch, SLUICE_INSTANCE_INDICES, Tensor::copy_of(indices_));
  }

 private:
  Shape size_;
  int64_t pixels_;
  std::vector<uint8_t> masks_;
  std::vector<int64_t> ids_;
  std::vector<int64_t> classes_;
  std::vector<int64_t> rows_;
  std::vector<int64_t> indices_;
};

}  // namespace

Batch collate(const Data& data, const Split& split, std::span<const int64_t> indices, int64_t epoch,
              const Curation& curation, Arena& arena) {
  Batch batch;
  if (indices.empty()) return batch;
  const Catalog& catalog = data.catalog();
  Stack inputs(catalog.input, std::ssize(indices));
  Stack targets(catalog.target, std::ssize(indices));
  Instances instances(catalog.target.shape);
  std::vector<int64_t> present;
  present.reserve(indices.size());
  std::vector<float> weights;
  for (const int64_t index : indices) {
    const std::optional<sluice_sample> sample = data.read(split, index, epoch, arena);
    if (!sample) continue;
    inputs.add(sample->input.data);
    if (sample->target.dtype != 0) {
      void* target = targets.add(sample->target.data);
      if (const auto edit = curation.labels.find(index); edit != curation.labels.end()) {
        if (catalog.task == SLUICE_REGRESSION) {
          *static_cast<float*>(target) = static_cast<float>(edit->second);
        } else {
          *static_cast<int64_t*>(target) = static_cast<int64_t>(edit->second);
        }
      }
    } else if (split.is_labelled()) {
      instances.add(*sample, std::ssize(present), curation, static_cast<int64_t*>(targets.add()));
    }
    if (!curation.weights.empty())
      weights.push_back(curation.weights.contains(index) ? curation.weights.at(index) : 1.0F);
    present.push_back(index);
  }
  if (present.empty()) return batch;
  set_slot(batch, SLUICE_INPUTS, inputs.first(std::ssize(present)));
  set_slot(batch, SLUICE_INDICES, Tensor::copy_of(present));
  if (split.is_labelled()) set_slot(batch, SLUICE_TARGETS, targets.first(std::ssize(present)));
  if (!weights.empty()) set_slot(batch, SLUICE_WEIGHTS, Tensor::copy_of(weights));
  instances.put_in(batch);
  return batch;
}

}  // namespace sluice
