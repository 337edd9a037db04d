#include "padding.hpp"

#include <sluice/functions.hpp>

namespace exported {

using namespace sluice;

namespace {

/// Gives each sample `width` positions, each of which is its position `source(row, position)` in `x`.
Tensor rearranged(const Tensor& x, int64_t width, batches::Uploads& uploads, const auto& source) {
  Shape shape = x.shape();
  std::vector<int64_t> places;
  for (int64_t row = 0; row < shape[0]; ++row) {
    for (int64_t at = 0; at < width; ++at)
      places.push_back((row * shape[1]) + std::clamp<int64_t>(source(row, at), 0, shape[1] - 1));
  }
  shape[1] = width;
  const Tensor positions = call<"aten::flatten.using_ints">(x, 0, 1);
  return reshape(call<"aten::index_select">(positions, 0, uploads.send(Tensor::copy_of(places))), shape);
}

}  // namespace

Tensor Padding::apply(const Tensor& batch, double given, const std::vector<int64_t>& lengths,
                      batches::Uploads& uploads) const {
  const int64_t width = std::max(batch.size(1), least_length);
  const bool moves = is_left || width > batch.size(1);
  if (!moves && given == value) return batch;
  const auto source = [&](int64_t row, int64_t at) { return is_left ? at - (width - lengths[row]) : at; };
  Shape shape(batch.rank(), 1);
  shape[0] = batch.size(0);
  shape[1] = width;
  const Tensor is_padding = Tensor::empty(shape, SLUICE_BOOL);
  auto* flag = static_cast<bool*>(is_padding.data());
  for (int64_t row = 0; row < shape[0]; ++row) {
    for (int64_t at = 0; at < width; ++at) *flag++ = source(row, at) < 0 || source(row, at) >= lengths[row];
  }
  return call<"aten::masked_fill.Scalar">(moves ? rearranged(batch, width, uploads, source) : batch,
                                          uploads.send(is_padding), value);
}

Tensor Padding::undo(const Tensor& x, int64_t width, const std::vector<int64_t>& lengths,
                     batches::Uploads& uploads) const {
  const int64_t padded = std::max(width, least_length);
  if ((!is_left && padded == width) || x.rank() < 3 || x.size(1) != padded) return x;
  return rearranged(x, width, uploads,
                    [&](int64_t row, int64_t at) { return is_left ? at + (padded - lengths[row]) : at; });
}

}  // namespace exported
