#include "kept.hpp"

#include <sluice/listener.hpp>

#include "product.hpp"
#include "saved.hpp"

namespace kernels {

using namespace sluice;

const float* KeptWeight::find(Form form, int64_t floats, const std::function<void(float*)>& fill) {
  // A kept form goes through memory, and a fresh one stays in the cache.
  constexpr int64_t least_uses = 3;
  if (memory_ && (memory_.data() != parameter_.data() || writes_to(parameter_) != writes_)) forget(false);
  Slot& slot = slots_.at((form.towards_input ? 2 : 0) + (form.in_pairs ? 1 : 0));
  ++slot.uses;
  if (slot.values) return slot.values.data<float>();
  if (std::max(slot.uses, slot.uses_in_last_step) < least_uses || floats > room_) return nullptr;
  const Tensor values = Tensor::empty({floats});
  fill(values.data<float>());
  slot.values = values;
  room_ -= floats;
  memory_ = detach(parameter_);
  writes_ = writes_to(parameter_);
  return values.data<float>();
}

void KeptWeight::forget(bool ends_step) {
  for (Slot& slot : slots_) {
    if (slot.values) room_ += slot.values.numel();
    slot = {.uses_in_last_step = ends_step ? slot.uses : 0};
  }
  memory_ = {};
}

void KeptWeights::install(const Context& context) {
  for (const sluice_parameter* parameter : parameters(context.run())) {
    const Tensor tensor = Tensor::borrow(parameter->tensor);
    if (parameter->role <= SLUICE_FROZEN && tensor.rank() >= 2)
      weights_.try_emplace(tensor.get(), tensor, parameter->role == SLUICE_TRAINABLE, room_);
  }
  Optimization::wrap(context, SLUICE_SEAM_OPTIMIZER, sized<sluice_optimizer_seam>(this, callback<&KeptWeights::step>),
                     next_);
}

KeptWeight* KeptWeights::of(const Tensor& weight) {
  const auto found = weights_.find(weight.get());
  if (found == weights_.end()) return nullptr;
  // What a validation has kept would add to the next step's peak.
  if (found->second.is_trained_ && is_training_ != (autograd().grad_enabled() != 0)) {
    is_training_ = !is_training_;
    forget_trained(false);
  }
  return &found->second;
}

void KeptWeights::step(const sluice_update* update) {
  forget_trained(true);
  check(next_->step(next_->self, update));
}

void KeptWeights::forget_trained(bool ends_step) {
  for (auto& [handle, weight] : weights_) {
    if (weight.is_trained_) weight.forget(ends_step);
  }
}

void use_kept(Product& product, KeptWeight* kept, bool towards_input, int threads) {
  if (kept == nullptr || product.is_sparse) return;
  const Routines& run = routines();
  const bool in_pairs = product.source.is_bfloat16;
  const int64_t panels = (product.weights.width + run.panel - 1) / run.panel;
  const int64_t size = product.weights.packed_rows(in_pairs) * run.panel;
  product.weights.packed = kept->find({towards_input, in_pairs}, panels * size, [&](float* packed) {
    run_tasks(panels, parts_for(panels * size, threads).threads,
              [&](int64_t i) { run.pack(product.weights, in_pairs, i * run.panel, packed + (i * size)); });
  });
}

}  // namespace kernels
