// Keeps a forward pass from noticing that some of its tensors are channels-last.
#pragma once

#include <sluice/optimization.hpp>
#include <unordered_set>

namespace layout {

/// The layout decides which views are possible, whether a reshape shares memory or copies, and which value meets which
/// random number. So a reordered tensor only meets operators that depend on none of that. Before any other, it gets its
/// usual layout back, in place. That is safe because making a view is such an other operator: a reordered tensor shares
/// its memory with nothing that the model holds.
class Reordering {
 public:
  /// For one pass. `filters` are channels-last, and are so again once it has ended.
  explicit Reordering(std::span<const sluice::Tensor> filters);
  Reordering(const Reordering&) = delete;
  Reordering& operator=(const Reordering&) = delete;
  ~Reordering();

  void restore_filters();

  /// The first two arguments are a batch of images and a filter.
  void convolve(const sluice::KernelCall& call);
  /// For an operator that `works_in_any_layout`.
  void carry(const sluice::KernelCall& call);
  void call_in_usual_layout(const sluice::KernelCall& call);

 private:
  bool is_reordered(const sluice::Tensor& x) const { return reordered_.contains(x.get()); }
  bool is_filter(const sluice::Tensor& x) const;
  bool is_usually_row_major(const sluice::Tensor& x) const;
  void restore(const sluice::Tensor& x);
  void note_results(const sluice::KernelCall& call, bool usually_row_major);

  std::span<const sluice::Tensor> filters_;
  std::vector<sluice::Tensor> restored_filters_;
  /// Not owned, so that activations are freed as early as usual. A handle that is used again is noted anew.
  std::unordered_set<sluice_tensor*> reordered_;
};

/// Its values do not depend on the layout, and it makes no view. Given row-major tensors, it answers in row-major.
bool works_in_any_layout(std::string_view name);

}  // namespace layout
