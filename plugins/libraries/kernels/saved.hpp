// What a kernel keeps for its backward.
#pragma once

#include <optional>
#include <sluice/autograd.hpp>
#include <sluice/functions.hpp>

namespace kernels {

/// How often operators have written to it.
inline int64_t writes_to(const sluice::Tensor& x) {
  static const sluice::Operator version("aten::_version");
  const sluice_value argument = sluice::to_value(x);
  sluice_value result{};
  version.call({&argument, 1}, {&result, 1});
  return result.as.integer;
}

/// Notices, as ATen's own backward functions do, when the model writes to a tensor that a gradient still needs.
class Unchanged {
 public:
  explicit Unchanged(const sluice::Tensor& x) : writes_(writes_to(x)) {}

  /// `x` is the tensor that it was made from, and `what` names it for the user.
  void check(const sluice::Tensor& x, const char* what) const {
    if (writes_to(x) == writes_) return;
    throw sluice::Error(what, ", of shape ", x.shape(),
                        ", was changed in place before its gradient was computed; make that change on a copy, as with "
                        "x = x * 2 for x *= 2");
  }

 private:
  int64_t writes_;
};

/// A tensor whose memory stays as it is now, even if channels_last gives the model's own handle another layout.
class Saved {
 public:
  Saved() = default;
  explicit Saved(const sluice::Tensor& x) : tensor_(sluice::detach(x)) {
    if (sluice::autograd().grad_enabled() != 0) unchanged_.emplace(tensor_);
  }

  const sluice::Tensor& operator*() const { return tensor_; }
  const sluice::Tensor* operator->() const { return &tensor_; }
  void check(const char* what) const {
    if (unchanged_) unchanged_->check(tensor_, what);
  }

 private:
  sluice::Tensor tensor_;
  std::optional<Unchanged> unchanged_;
};

}  // namespace kernels
