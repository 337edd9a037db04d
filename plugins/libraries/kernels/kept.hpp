// Weights in the form that a kernel multiplies by, kept for as long as they do not change: through a validation or a
// prediction, from step to step if they are frozen, and within a step that uses them several times. A kept form has the
// same bits as a fresh one, so no result depends on what was kept.
#pragma once

#include <sluice/optimization.hpp>
#include <unordered_map>

#include "routines.hpp"

namespace kernels {

class KeptWeights;

/// One parameter's forms.
class KeptWeight {
 public:
  struct Form {
    bool towards_input;
    bool in_pairs = false;
  };

  KeptWeight(sluice::Tensor parameter, bool is_trained, int64_t& room)
      : parameter_(std::move(parameter)), is_trained_(is_trained), room_(room) {}

  /// The form's `floats` values, which `fill` writes if they are not there yet. Null where keeping them does not pay.
  /// They are valid until the next call on any weight.
  const float* find(Form form, int64_t floats, const std::function<void(float*)>& fill);

 private:
  friend KeptWeights;
  struct Slot {
    sluice::Tensor values;
    int64_t uses = 0;  ///< since the weight last changed
    int64_t uses_in_last_step = 0;
  };

  void forget(bool ends_step);

  sluice::Tensor parameter_;
  bool is_trained_;
  int64_t& room_;
  std::array<Slot, 4> slots_;
  sluice::Tensor memory_;  ///< the parameter's, while any form is kept, so that no other can get its address
  int64_t writes_ = 0;
};

/// Keep it as a member of an optimization.
class KeptWeights {
 public:
  KeptWeights() = default;
  KeptWeights(const KeptWeights&) = delete;
  KeptWeights& operator=(const KeptWeights&) = delete;
  ~KeptWeights() = default;

  /// Wraps the `optimizer` seam, since an update may write to the weights without counting it.
  void install(const sluice::Context& context);
  /// For a layer's forward call, with the weight as it was given. Null for one that is not a parameter of the model.
  KeptWeight* of(const sluice::Tensor& weight);

 private:
  void step(const sluice_update* update);
  void forget_trained(bool ends_step);

  int64_t room_ = int64_t{128} << 20U;  ///< in floats, so that a large model does not take twice its memory
  std::unordered_map<sluice_tensor*, KeptWeight> weights_;
  bool is_training_ = false;
  const sluice_optimizer_seam* next_ = nullptr;
};

/// Gives the product its weights already packed, if `kept` is not null and that pays.
void use_kept(Product& product, KeptWeight* kept, bool towards_input, int threads);

}  // namespace kernels
