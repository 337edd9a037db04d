#include <sluice/autograd.hpp>

#include "kernels/language/patterns.hpp"
#include "kernels/language/routines.hpp"
#include "kernels/product.hpp"
#include "kernels/saved.hpp"

namespace {

using namespace sluice;
using kernels::Patterns;

/// `x` is [samples, heads, positions, width], and the tables are [samples or 1, 1, positions, width], all with a last
/// stride of 1. The result has the heads of a position side by side.
Tensor rotated(const Tensor& x, const Tensor& cos, const Tensor& sin, bool is_transposed, int threads) {
  const Shape shape = x.shape();
  const Shape strides = x.strides();
  const int64_t length = shape[2];
  const int64_t pitch = shape[1] * shape[3];
  Tensor y = Tensor::empty_strided(shape, {length * pitch, shape[3], pitch, 1}, x.dtype());
  const auto rows_of = [length](const Tensor& table) {
    return
        [length, first = table.data<float>(), across = table.size(0) == 1 ? 0 : table.strides()[0],
         along = table.strides()[2]](int64_t row) { return first + (row / length * across) + (row % length * along); };
  };
  kernels::share(shape[0] * length, kernels::parts_for(x.numel(), threads),
                 [&, from = kernels::values_of(x), to = kernels::values_of(y), cosines = rows_of(cos),
                  sines = rows_of(sin)](int64_t first, int64_t end, int64_t /*part*/) {
                   const kernels::LanguageRoutines& run = kernels::language_routines();
                   for (int64_t row = first; row < end; ++row) {
                     run.rotate({.x = from + ((row / length * strides[0]) + (row % length * strides[2])),
                                 .x_pitch = strides[1],
                                 .y = to + (row * pitch),
                                 .y_pitch = shape[3],
                                 .heads = shape[1],
                                 .half = shape[3] / 2,
                                 .cos = cosines(row),
                                 .sin = sines(row),
                                 .is_transposed = is_transposed});
                   }
                 });
  return y;
}

class FusedRotary : public Optimization {
 public:
  explicit FusedRotary(const Context& context)
      : threads_(context.run().compute_threads),
        calls_(context),
        other_layout_(Counter::of_passed_on(context, "input that is not [samples, heads, positions, width]")),
        learnt_(Counter::of_passed_on(context, "angles that are trained")) {
    if (!kernels::needs_wide_vectors(context) && !kernels::needs_graph(context))
      pass_.emplace(context, [this](const GraphView& graph, uint32_t /*flags*/) { rewrite(Patterns(graph)); });
  }

 private:
  kernels::Obstacle obstacle_to(const Tensor& x, const Tensor& cos, const Tensor& sin, int64_t half) const {
    if (!x || !cos || !sin) return &calls_.invalid;
    if (const kernels::Obstacle found = calls_.obstacle_in_activations(x)) return found;
    if (const kernels::Obstacle found = calls_.obstacle_in(cos, sin)) return found;
    if (cos.requires_grad() || sin.requires_grad()) return &learnt_;
    if (x.rank() != 4 || x.size(3) != 2 * half || x.strides()[3] != 1) return &other_layout_;
    const auto fits = [&](const Tensor& table) {
      const auto is_for = [&](int64_t samples) { return table.shape() == Shape{samples, 1, x.size(2), x.size(3)}; };
      return (is_for(1) || is_for(x.size(0))) && table.strides()[3] == 1;
    };
    return fits(cos) && fits(sin) ? nullptr : &other_layout_;
  }

  std::vector<Tensor> rotate(const sluice_value* arguments, int64_t half) const {
    const Tensor x = tensor_in(arguments[0]);
    const Tensor cos = tensor_in(arguments[1]);
    const Tensor sin = tensor_in(arguments[2]);
    if (!kernels::counts_as_taken(calls_, obstacle_to(x, cos, sin, half))) return {};
    const Tensor y = rotated(x, cos, sin, false, threads_);
    attach_backward(std::array{x}, y,
                    [tables = std::array{kernels::Saved(cos), kernels::Saved(sin)}, threads = threads_](
                        const Tensor& incoming, const uint8_t* /*wanted*/) {
                      for (const kernels::Saved& table : tables) table.check("a table of a rotary embedding");
                      const Tensor dy = incoming.strides()[3] == 1 ? incoming : contiguous(incoming);
                      return std::array{rotated(dy, *tables[0], *tables[1], true, threads)};
                    });
    return {y};
  }

  /// x * cos + cat([-x[..., half:], x[..., :half]], -1) * sin
  void fuse_at(const Patterns& graph, int64_t joined) const {
    const auto is_last = [&](int64_t node) {
      const std::optional<double> dimension = kernels::number_in(graph.argument(node, 1));
      return dimension == -1 || dimension == 3;
    };
    const sluice_argument& parts = graph.argument(joined, 0);
    if (parts.item_count != 2 || !is_last(joined)) return;
    const int64_t negated = parts.items[0].source;
    const int64_t first = parts.items[1].source;
    const int64_t second = graph.source(negated);
    const int64_t x = graph.source(first);
    const auto is_slice = [&](int64_t node, double from, double to) {
      const auto number = [&](int place) { return kernels::number_in(graph.argument(node, place)); };
      return graph.is(node, "aten::slice.Tensor") && graph.source(node) == x && is_last(node) && number(2) == from &&
             number(3) == to && number(4) == 1;
    };
    const double half = kernels::number_in(graph.argument(first, 3)).value_or(0);
    if (!graph.is(negated, "aten::neg") || half <= 0 || half > INT32_MAX || !is_slice(first, 0, half) ||
        !is_slice(second, half, static_cast<double>(INT64_MAX))) {
      return;
    }
    const int64_t turned = graph.reader(joined);
    const int64_t sum = graph.reader(turned);
    const int64_t straight = graph.other_source(sum, turned);
    if (!graph.is(turned, "aten::mul.Tensor") || !graph.is_sum(sum) || !graph.is(straight, "aten::mul.Tensor")) return;
    const int64_t cos = graph.other_source(straight, x);
    const int64_t sin = graph.other_source(turned, joined);
    if (graph.other_source(straight, cos) != x || cos < 0 || sin < 0) return;
    graph.fuse({.name = "fused::rotary",
                .members = {first, second, negated, joined, turned, straight, sum},
                .arguments = {value_of(x), value_of(cos), value_of(sin)},
                .results = {sum},
                .call = [this, half](const sluice_value* given) { return rotate(given, static_cast<int64_t>(half)); }});
  }

  void rewrite(const Patterns& graph) const {
    for (int64_t node = 0; node < graph.size(); ++node) {
      if (graph.is(node, "aten::cat")) fuse_at(graph, node);
    }
  }

  int threads_;
  kernels::Calls calls_;
  Counter other_layout_;
  Counter learnt_;
  std::optional<GraphPass> pass_;
};

}  // namespace

SLUICE_PLUGIN(FusedRotary, .name = "fused_rotary", .help = "A rotary position embedding in one kernel",
              .accuracy = SLUICE_WITHIN_ROUNDING)
