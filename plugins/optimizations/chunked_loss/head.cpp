#include "head.hpp"

#include "kernels/language/products.hpp"
#include "kernels/saved.hpp"

namespace head {

using namespace sluice;
using kernels::Matrix;

namespace {

/// Some rows, and where their results go. Whatever is empty is not wanted.
struct Chunk {
  Tensor x;
  Tensor labels;
  std::array<Tensor, result_count> results;
  Tensor factors;  ///< the gradient of each loss, if there is to be one of x
  Tensor dx;
  Tensor dweight;  ///< added to, as is the next
  Tensor dbias;

  Chunk rows(int64_t first, int64_t count) const {
    Chunk part = *this;
    const auto cut = [&](Tensor& whole) { whole = whole ? call<"aten::narrow">(whole, 0, first, count) : whole; };
    for (Tensor* whole : {&part.x, &part.labels, &part.factors, &part.dx}) cut(*whole);
    std::ranges::for_each(part.results, cut);
    return part;
  }
};

void run_with_aten(const Head& head, const Chunk& chunk) {
  const kernels::LogitScale& scale = head.scale;
  const Tensor products =
      call<"aten::linear">(chunk.x, head.weight, head.bias ? to(head.bias, chunk.x.dtype()) : Tensor());
  Tensor logits = to(products, SLUICE_FLOAT32);
  if (scale.inner != 1) logits = logits * scale.inner;
  if (scale.is_capped) logits = call<"aten::tanh">(logits);
  const Tensor logs = call<"aten::log_softmax.int">(scale.outer != 1 ? logits * scale.outer : logits, 1);
  const Tensor chances = call<"aten::exp">(logs);
  const Tensor labels = unsqueeze(chunk.labels, 1);
  if (chunk.results[loss]) {
    const std::vector<Tensor> highest = call_all<"aten::max.dim">(chances, 1);
    copy(chunk.results[loss], flatten(call<"aten::gather">(logs, 1, labels)) * -1);
    copy(chunk.results[likeliest], highest[1]);
    copy(chunk.results[probability], highest[0]);
    copy(chunk.results[entropy], sum(call<"aten::special_entr">(chances), 1));
  }
  if (!chunk.factors) return;
  Tensor slopes = call<"aten::scatter_.src">(chances, 1, labels, call<"aten::gather">(chances, 1, labels) - 1);
  slopes = call<"aten::mul_.Tensor">(slopes, unsqueeze(chunk.factors * (scale.inner * scale.outer), 1));
  if (scale.is_capped) slopes = call<"aten::tanh_backward">(slopes, logits);
  if (chunk.dbias) call<"aten::add_.Tensor">(chunk.dbias, sum(slopes, 0));
  slopes = to(slopes, chunk.x.dtype());
  copy(chunk.dx, call<"aten::mm">(slopes, head.weight));
  if (chunk.dweight) call<"aten::add_.Tensor">(chunk.dweight, call<"aten::mm">(call<"aten::t">(slopes), chunk.x));
}

/// The slopes take the place of the logits in `room`.
void run_with_kernels(const Head& head, const Chunk& chunk, const Tensor& room) {
  const Matrix x = kernels::rows_of(chunk.x, chunk.x.size(1));
  const Matrix weight = kernels::rows_of(head.weight, x.columns);
  const int64_t pitch = room.size(1);
  auto* const logits = room.data<float>();
  kernels::multiply_sums({{{{x, weight.transposed()}}, logits, pitch, head.bias ? head.bias.data<float>() : nullptr}},
                         head.threads);

  const Matrix slopes{{logits, x.data.is_bfloat16}, x.rows, weight.rows, pitch * (x.data.is_bfloat16 ? 2 : 1)};
  const auto* labels = chunk.labels.data<int64_t>();
  const float* factors = chunk.factors ? chunk.factors.data<float>() : nullptr;
  std::vector<kernels::Prediction> found(x.rows);
  kernels::share(x.rows, kernels::parts_for(x.rows * pitch, head.threads), [&](int64_t first, int64_t end, int64_t) {
    for (int64_t row = first; row < end; ++row) {
      found[row] = kernels::language_routines().predict(
          logits + (row * pitch), weight.rows, head.scale, labels[row], factors != nullptr ? factors[row] : 0,
          factors != nullptr ? slopes.data + (row * slopes.row_stride) : kernels::Values());
    }
  });
  if (chunk.results[loss]) {
    std::ranges::transform(found, chunk.results[loss].data<float>(), &kernels::Prediction::loss);
    std::ranges::transform(found, chunk.results[likeliest].data<int64_t>(), &kernels::Prediction::likeliest);
    std::ranges::transform(found, chunk.results[probability].data<float>(), &kernels::Prediction::probability);
    std::ranges::transform(found, chunk.results[entropy].data<float>(), &kernels::Prediction::entropy);
  }
  if (factors == nullptr) return;
  kernels::multiply_sums({{{{slopes, weight}}, chunk.dx.data<float>(), x.columns}}, head.threads);
  if (chunk.dweight) kernels::add_correlation(slopes, x, chunk.dweight.data<float>(), head.threads);
  for (int64_t row = 0; chunk.dbias && row < x.rows; ++row)
    kernels::routines().sum_columns(slopes.data + (row * slopes.row_stride), 1, weight.rows, chunk.dbias.data<float>());
}

void run_in_chunks(Head head, const Chunk& all) {
  const int64_t rows = all.x.size(0);
  const int64_t classes = head.weight.size(0);
  const int64_t most_rows = std::max<int64_t>(head.most_logits / classes, 1);
  const int64_t chunks = (rows + most_rows - 1) / most_rows;
  if (chunks == 0) return;
  if (head.threads == 0 || head.weight.dtype() == SLUICE_FLOAT16) head.weight = to(head.weight, all.x.dtype());
  // An odd number of cache lines keeps the rows out of each other's sets.
  const Tensor room =
      head.threads > 0 ? Tensor::empty({(rows + chunks - 1) / chunks, ((classes + 15) / 16 | 1) * 16}) : Tensor();
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    const int64_t first = kernels::boundary(rows, chunk, chunks);
    const Chunk part = all.rows(first, kernels::boundary(rows, chunk + 1, chunks) - first);
    room ? run_with_kernels(head, part, room) : run_with_aten(head, part);
  }
}

/// `count` rows, which are zeros except at `places`.
Tensor spread(const Tensor& values, const Tensor& places, int64_t count) {
  Shape shape = values.shape();
  shape[0] = count;
  return call<"aten::index_copy_">(zeros(shape, values.dtype(), values.device()), 0, places, values);
}

}  // namespace

std::array<Tensor, result_count> predict(const Head& head, const Tensor& x, const std::vector<int64_t>& rows,
                                         const std::vector<int64_t>& labels) {
  const Device device = x.device();
  const int64_t count = x.size(0);
  const bool head_trains = head.weight.requires_grad() || (head.bias && head.bias.requires_grad());
  // A frozen head needs only the gradient of x, which backward can scale row by row. That saves it the logits.
  const bool works_ahead = autograd().grad_enabled() != 0 && x.requires_grad() && !head_trains;
  const Tensor places = to(Tensor::copy_of(rows), device);
  Chunk all{.labels = to(Tensor::copy_of(labels), device)};
  std::array<Tensor, result_count> results;
  {
    const GradMode without_gradients(false);
    all.x = to(call<"aten::index_select">(x, 0, places), x.dtype());
    for (int i = 0; i < result_count; ++i)
      all.results.at(i) = Tensor::empty(places.shape(), i == likeliest ? SLUICE_INT64 : SLUICE_FLOAT32, device);
    if (works_ahead) {
      all.factors = call<"aten::ones_like">(all.results[loss]);
      all.dx = Tensor::empty(all.x.shape(), SLUICE_FLOAT32, device);
    }
    run_in_chunks(head, all);
    for (int i = 0; i < result_count; ++i) results.at(i) = spread(std::exchange(all.results.at(i), {}), places, count);
  }
  attach_backward(
      std::array{x, head.weight, head.bias}, results[loss],
      [head, all, places, count, weight = kernels::Saved(head.weight)](const Tensor& incoming, const uint8_t* wanted) {
        const Tensor factors = call<"aten::index_select">(incoming, 0, places);
        if (all.dx) return std::array{spread(all.dx * unsqueeze(factors, 1), places, count), Tensor(), Tensor()};
        weight.check("the weight of a linear layer");
        Chunk again = all;
        again.factors = factors;
        again.dx = Tensor::empty(all.x.shape(), SLUICE_FLOAT32, places.device());
        if (wanted[1]) again.dweight = zeros(head.weight.shape(), SLUICE_FLOAT32, places.device());
        if (wanted[2]) again.dbias = zeros(head.bias.shape(), SLUICE_FLOAT32, places.device());
        run_in_chunks(head, again);
        return std::array{spread(again.dx, places, count), std::move(again.dweight), again.dbias};
      });
  return results;
}

}  // namespace head
