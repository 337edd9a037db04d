#include "data/collate.hpp"

#include "data/inputs.hpp"

namespace sluice {

Batch collate(const Data& data, const Split& split, std::span<const int64_t> indices, int64_t epoch,
              const Curation& curation, Arena& arena, std::atomic<int64_t>& unreadable) {
  Batch batch;
  if (indices.empty()) return batch;
  const Labelling& labelling = data.catalog().labels;
  InputCollator inputs(data.catalog(), std::ssize(indices));
  const std::unique_ptr<Collator> targets = labelling.task().make_collator(labelling, std::ssize(indices));
  std::vector<int64_t> present;
  present.reserve(indices.size());
  std::vector<float> weights;
  for (const int64_t index : indices) {
    std::optional<Data::Sample> sample = data.read(split, index, epoch, arena);
    if (!sample) {
      ++unreadable;
      continue;
    }
    if (const auto edit = curation.labels.find(index); edit != curation.labels.end()) {
      sample->target = make_array(edit->second.target.data(), labelling.target.dtype, labelling.target.shape);
      sample->has_label = true;
    }
    if (split.has_targets() && !(sample->has_label && targets->add(*sample, std::ssize(present), curation))) {
      data.omissions().add({{split.name, {{split.catalog->id(index), has_no_label}}}});
      if (!split.is_predicted()) continue;
      targets->add_placeholder();
    }
    inputs.add(*sample);
    targets->add_context(*sample);
    if (!curation.weights.empty())
      weights.push_back(curation.weights.contains(index) ? curation.weights.at(index) : 1.0F);
    present.push_back(index);
  }
  if (present.empty()) return batch;
  inputs.put_in(batch, std::ssize(present));
  set_slot(batch, SLUICE_INDICES, Tensor::copy_of(present));
  if (split.has_targets()) targets->put_in(batch, std::ssize(present));
  targets->put_context_in(batch);
  if (!weights.empty()) set_slot(batch, SLUICE_WEIGHTS, Tensor::copy_of(weights));
  return batch;
}

}  // namespace sluice
