#include <sluice/autograd.hpp>
#include <sluice/functions.hpp>

#include "kernels/calls.hpp"
#include "kernels/kept.hpp"
#include "kernels/matrix.hpp"
#include "kernels/product.hpp"
#include "kernels/saved.hpp"

namespace {

using namespace sluice;
using kernels::Matrix;

/// Judged by a sample of its values, which are float32.
bool is_mostly_zeros(const Matrix& matrix) {
  constexpr int64_t sampled = 128;
  const auto count = static_cast<uint64_t>(matrix.rows * matrix.columns);
  const auto* values = static_cast<const float*>(matrix.data.data);
  int64_t zeros = 0;
  for (uint32_t i = 0; i < sampled; ++i) zeros += values[(uint64_t{i * 0x9e3779b9U} * count) >> 32U] == 0 ? 1 : 0;
  return zeros > sampled * 2 / 5;
}

/// Matrix products that run together.
class Products {
 public:
  kernels::Product& add(const Matrix& left, const Matrix& right, const Tensor& target, const float* bias = nullptr) {
    kernels::Product& product = plans_[count_].emplace(left, right, kernels::values_of(target), right.columns).product;
    product.bias = bias;
    product.is_sparse = !left.data.is_bfloat16 && right.columns >= 64 && is_mostly_zeros(left);
    return products_[count_++] = product;
  }
  void run(int threads) const { kernels::multiply({products_.data(), count_}, threads); }

 private:
  std::array<std::optional<kernels::MatrixProduct>, 2> plans_;
  std::array<kernels::Product, 2> products_{};
  size_t count_ = 0;
};

Matrix as_matrix(const Tensor& x) { return kernels::rows_of(x, x.size(-1)); }

/// Of x, the weight and the bias. Both tensors are contiguous.
class Gradients {
 public:
  Gradients(Tensor x, Tensor weight, kernels::KeptWeight* kept, int threads)
      : x_(std::move(x)), weight_(std::move(weight)), kept_(kept), threads_(threads) {}

  /// Call it before anything is written that could be one of the two tensors.
  void watch() {
    if (weight_.requires_grad()) x_unchanged_ = kernels::Unchanged(x_);
    if (x_.requires_grad()) weight_unchanged_ = kernels::Unchanged(weight_);
  }

  std::array<Tensor, 3> operator()(const Tensor& incoming, const uint8_t* wanted) const {
    const Tensor dy = contiguous(incoming);
    std::array<Tensor, 3> gradients;
    Products products;
    if (wanted[0]) {
      if (weight_unchanged_) weight_unchanged_->check(weight_, "the weight of a linear layer");
      gradients[0] = Tensor::empty(x_.shape(), x_.dtype());
      kernels::use_kept(products.add(as_matrix(dy), as_matrix(weight_), gradients[0]), kept_, true, threads_);
    }
    if (wanted[1]) {
      if (x_unchanged_) x_unchanged_->check(x_, "the input of a linear layer");
      gradients[1] = Tensor::empty(weight_.shape());
      const Matrix rows = as_matrix(dy);
      if (rows.data.is_bfloat16) {
        const kernels::MatrixCorrelation plain(rows, as_matrix(x_), gradients[1].data<float>());
        kernels::correlate(plain.correlation, rows.rows, rows.columns, threads_);
      } else {
        products.add(rows.transposed(), as_matrix(x_), gradients[1]);
      }
    }
    if (wanted[2]) gradients[2] = kernels::column_sums(dy, dy.size(-1), threads_);
    products.run(threads_);
    return gradients;
  }

 private:
  Tensor x_;
  Tensor weight_;
  kernels::KeptWeight* kept_;
  int threads_;
  std::optional<kernels::Unchanged> x_unchanged_;
  std::optional<kernels::Unchanged> weight_unchanged_;
};

/// This thread's calls since it last wrote to any tensor. Watching takes operator calls, which a small step would feel,
/// so it begins only once a write comes between a forward and its backward.
thread_local std::vector<std::weak_ptr<Gradients>> unwatched;

void watch_later(const std::shared_ptr<Gradients>& gradients) {
  if (!unwatched.empty() && unwatched.front().expired())
    std::erase_if(unwatched, [](const auto& earlier) { return earlier.expired(); });
  unwatched.emplace_back(gradients);
}

void watch_before_writing(const KernelCall& call) {
  if (call.op.written != 0 && !unwatched.empty()) {
    for (const auto& earlier : std::exchange(unwatched, {})) {
      if (const std::shared_ptr<Gradients> waiting = earlier.lock()) waiting->watch();
    }
  }
  call.fall_back();
}

class FastLinear : public Kernels {
 public:
  explicit FastLinear(const Context& context)
      : threads_(context.run().compute_threads),
        calls_(context),
        matrix_unit_(context),
        not_matrices_(Counter::of_passed_on(context, "input or weight with one dimension")) {
    if (kernels::needs_wide_vectors(context)) return;
    kept_.install(context);
    substitute(context, [this](std::string_view name) -> Kernel {
      if (name != "aten::linear") return watch_before_writing;
      return [this](const KernelCall& call) { linear(call); };
    });
  }

 private:
  kernels::Obstacle obstacle_to(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
    if (!x || !weight || x.rank() < 2 || weight.rank() != 2) return &not_matrices_;
    if (const kernels::Obstacle found = calls_.obstacle_in_activations(x)) return found;
    const bool is_all_bfloat16 = x.dtype() == SLUICE_BFLOAT16 && weight.dtype() == SLUICE_BFLOAT16 &&
                                 !weight.requires_grad() && !(bias && bias.requires_grad());
    if (const kernels::Obstacle found =
            is_all_bfloat16 ? calls_.obstacle_in_activations(weight, bias) : calls_.obstacle_in(weight, bias))
      return found;
    if (x.size(-1) != weight.size(1)) return &calls_.invalid;
    if (bias && (bias.rank() != 1 || bias.size(0) != weight.size(0))) return &calls_.invalid;
    return matrix_unit_.obstacle_in(x);
  }

  void linear(const KernelCall& call) {
    if (!calls_.takes(call, obstacle_to(call.tensor(0), call.tensor(1), call.tensor(2)))) return;
    const Tensor x = contiguous(call.tensor(0));
    const Tensor weight = contiguous(call.tensor(1));
    Tensor bias = call.tensor(2) ? contiguous(call.tensor(2)) : Tensor();
    if (bias && bias.dtype() != SLUICE_FLOAT32) bias = to(bias, SLUICE_FLOAT32);
    kernels::KeptWeight* kept = kept_.of(call.tensor(1));
    Shape shape = x.shape();
    shape.back() = weight.size(0);
    Tensor y = Tensor::empty(shape, x.dtype());
    Products forward;
    kernels::use_kept(forward.add(as_matrix(x), as_matrix(weight).transposed(), y, bias ? bias.data<float>() : nullptr),
                      kept, false, threads_);
    forward.run(threads_);
    auto gradients = std::make_shared<Gradients>(x, weight, kept, threads_);
    watch_later(gradients);
    attach_backward(std::array{x, weight, bias}, y,
                    [own = std::move(gradients)](const Tensor& incoming, const uint8_t* wanted) {
                      return (*own)(incoming, wanted);
                    });
    call.results[0] = result_of(std::move(y));
  }

  int threads_;
  kernels::Calls calls_;
  kernels::MatrixUnit matrix_unit_;
  Counter not_matrices_;
  kernels::KeptWeights kept_;
};

}  // namespace

SLUICE_PLUGIN(FastLinear, .name = "fast_linear",
              .help = "Linear layers on the CPU that repack only one factor and pass over zeros",
              .accuracy = SLUICE_WITHIN_ROUNDING)
