#include "adapted.hpp"

#include "kernels/language/products.hpp"
#include "kernels/saved.hpp"

namespace lora {

using namespace sluice;
using kernels::Matrix;
using kernels::MatrixSum;
using kernels::values_of;

namespace {

constexpr size_t input_count = 1 + (2 * Group::most_layers);

Matrix matrix_of(const Tensor& x) { return kernels::rows_of(x, x.size(-1)); }

Matrix columns_of(const Matrix& whole, int64_t first, int64_t count) {
  return {whole.data + first, whole.rows, count, whole.row_stride};
}

/// As [outputs, inputs]. The kernels read no float16, so such a weight is widened into `kept` for one pass.
Matrix weight_of(const Layer& layer, std::vector<Tensor>& kept) {
  const bool is_half = layer.weight.dtype() == SLUICE_FLOAT16;
  const Matrix stored = matrix_of(is_half ? kept.emplace_back(to(layer.weight, SLUICE_FLOAT32)) : layer.weight);
  return layer.is_transposed ? stored.transposed() : stored;
}

/// One call, from forward to backward. The adapters' low-rank values lie side by side, so that x is read once for all.
class GroupCall {
 public:
  GroupCall(const Group& group, int threads)
      : shape_(group.x.shape()), dtype_(group.x.dtype()), scale_(static_cast<float>(group.scale)), threads_(threads) {
    const GradMode without_gradients(false);
    std::vector<Tensor> downs;
    for (const Layer& layer : group.layers) {
      layers_.push_back({.weight = layer.weight, .is_transposed = layer.is_transposed, .up = layer.up});
      if (layer.down) downs.push_back(layer.down);
    }
    if (downs.empty()) return;
    if (group.is_projected) {
      low_ = to(cat(downs, -1) * group.scale, dtype_);
      return;
    }
    downs_ = cat(downs);
    low_ = Tensor::empty({group.x.numel() / shape_.back(), downs_.size(0)}, dtype_);
    const std::pair term(matrix_of(group.x), matrix_of(downs_).transposed());
    kernels::multiply_sums({{{term}, values_of(low_), downs_.size(0), nullptr, scale_}}, threads_);
  }

  std::vector<Tensor> forward(const Group& group) {
    if (downs_) x_ = kernels::Saved(group.x);
    std::vector<Tensor> outputs;
    std::vector<Tensor> kept;
    std::vector<MatrixSum> sums;
    int64_t place = 0;
    for (const Layer& layer : group.layers) {
      Shape shape = shape_;
      shape.back() = layer.outputs();
      MatrixSum sum{.terms = {{matrix_of(group.x), weight_of(layer, kept).transposed()}},
                    .target = values_of(outputs.emplace_back(Tensor::empty(shape, dtype_))),
                    .pitch = layer.outputs(),
                    .bias = layer.bias ? layer.bias.data<float>() : nullptr};
      if (layer.up)
        sum.terms.emplace_back(columns_of(matrix_of(low_), place, layer.rank()), matrix_of(layer.up).transposed());
      place += layer.rank();
      sums.push_back(std::move(sum));
    }
    kernels::multiply_sums(sums, threads_);
    return outputs;
  }

  /// Of x, and then of each layer's `down` and `up`.
  std::array<Tensor, input_count> backward(std::span<const Tensor> incoming, const uint8_t* wanted) const {
    std::vector<Tensor> dys;
    for (size_t i = 0; i < layers_.size(); ++i) {
      const Shape flat{element_count(shape_) / shape_.back(), layers_[i].outputs()};
      dys.push_back(incoming[i] ? contiguous(incoming[i]) : zeros(flat, dtype_));
    }
    std::array<Tensor, input_count> gradients;
    const Tensor dlow = low_ ? adapters_backward(dys, gradients) : Tensor();
    if (wanted[0] == 0) return gradients;
    gradients[0] = Tensor::empty(shape_, dtype_);
    MatrixSum sum{.target = values_of(gradients[0]), .pitch = shape_.back()};
    std::vector<Tensor> kept;
    for (size_t i = 0; i < layers_.size(); ++i) sum.terms.emplace_back(matrix_of(dys[i]), weight_of(layers_[i], kept));
    if (downs_) sum.terms.emplace_back(matrix_of(dlow), matrix_of(downs_));
    kernels::multiply_sums({sum}, threads_);
    return gradients;
  }

 private:
  Tensor correlation(const Matrix& thin, const Matrix& wide) const {
    Tensor sums = zeros({thin.columns, wide.columns});
    kernels::add_correlation(thin, wide, sums.data<float>(), threads_);
    return sums;
  }

  /// Returns the gradient of the low-rank values before their scaling.
  Tensor adapters_backward(const std::vector<Tensor>& dys, std::array<Tensor, input_count>& gradients) const {
    Tensor dlow = Tensor::empty(low_.shape(), dtype_);
    const Matrix low = matrix_of(low_);
    const auto for_each_adapter = [&](const auto& visit) {
      for (size_t i = 0, place = 0; i < layers_.size(); place += layers_[i++].rank()) {
        if (layers_[i].up) visit(i, static_cast<int64_t>(place), layers_[i].rank());
      }
    };
    for_each_adapter([&](size_t i, int64_t place, int64_t rank) {
      const std::pair term(matrix_of(dys[i]), matrix_of(layers_[i].up));
      kernels::multiply_sums({{{term}, values_of(dlow) + place, low.columns, nullptr, scale_}}, threads_);
      gradients.at(2 + (2 * i)) = call<"aten::t">(correlation(columns_of(low, place, rank), term.first));
    });
    x_.check("the input of a linear layer");
    const Tensor of_all = downs_ ? correlation(matrix_of(dlow), matrix_of(*x_)) : dlow;
    for_each_adapter([&](size_t i, int64_t place, int64_t rank) {
      gradients.at(1 + (2 * i)) = call<"aten::narrow">(of_all, downs_ ? 0 : -1, place, rank);
    });
    return dlow;
  }

  Shape shape_;
  sluice_dtype dtype_;
  float scale_;
  int threads_;
  std::vector<Layer> layers_;
  Tensor downs_;  ///< empty if the group is projected
  Tensor low_;
  kernels::Saved x_;
};

template <size_t Count>
void attach(const Group& group, const std::vector<Tensor>& made, GroupCall work) {
  std::array<Tensor, input_count> inputs{group.x};
  std::array<Tensor, Count> outputs;
  for (size_t i = 0; i < Count; ++i) {
    inputs.at(1 + (2 * i)) = group.layers[i].down;
    inputs.at(2 + (2 * i)) = group.layers[i].up;
    outputs.at(i) = made[i];
  }
  attach_backward(inputs, outputs,
                  [own = std::move(work)](const std::array<Tensor, Count>& incoming, const uint8_t* wanted) {
                    return own.backward(incoming, wanted);
                  });
}

}  // namespace

std::vector<Tensor> apply(const Group& group, int threads) {
  GroupCall work(group, threads);
  std::vector<Tensor> outputs = work.forward(group);
  constexpr std::array attaching{attach<1>, attach<2>, attach<Group::most_layers>};
  attaching.at(outputs.size() - 1)(group, outputs, std::move(work));
  return outputs;
}

}  // namespace lora
