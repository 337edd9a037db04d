#include <map>
#include <sluice/autograd.hpp>
#include <sluice/listener.hpp>

#include "kernels/calls.hpp"
#include "kernels/product.hpp"
#include "kernels/saved.hpp"

namespace {

using namespace sluice;

/// The gradient of one lookup's rows.
struct Rows {
  Tensor ids;
  Tensor gradients;
  int64_t padding_id;
};

/// Gathers the gradients of all of a pass's lookups in one table, and then makes one dense gradient of them.
struct Collected {
  std::vector<Rows> lookups;
  bool is_spent = false;

  Tensor dense(const Shape& shape, int threads) {
    const Tensor gradient = Tensor::empty(shape);
    const int64_t width = shape[1];
    auto* table = gradient.data<float>();
    // Each thread has rows of its own, so the order of the sums is fixed.
    kernels::share(shape[0], {threads, threads}, [&](int64_t first, int64_t end, int64_t /*part*/) {
      std::fill(table + (first * width), table + (end * width), 0.0F);
      for (const Rows& rows : lookups) {
        const auto* from = rows.gradients.data<float>();
        for (const int64_t id : std::span(rows.ids.data<int64_t>(), rows.ids.numel())) {
          if (id >= first && id < end && id != rows.padding_id) kernels::add_values(from, table + (id * width), width);
          from += width;
        }
      }
    });
    lookups.clear();
    is_spent = true;
    return gradient;
  }
};

/// To autograd, each lookup is a function of `token`, and that of the table. So the token's backward comes last.
struct Collector {
  Tensor token;
  std::shared_ptr<Collected> collected;
};

class SparseEmbedding : public Kernels {
 public:
  explicit SparseEmbedding(const Context& context)
      : threads_(context.run().compute_threads),
        calls_(context),
        unusual_(Counter::of_passed_on(context, "a sparse or scaled gradient, or ids that are not int64")),
        computed_(Counter::of_passed_on(context, "a table that is not itself a parameter")) {
    if (needs_cpu(context)) return;
    for (const sluice_parameter* parameter : parameters(context.run())) collectors_[parameter->tensor];
    substitute(context, "aten::embedding", [this](const KernelCall& call) { look_up(call); });
  }

 private:
  enum Argument : uint8_t { weight, ids, padding_id, scales_by_frequency, is_sparse };

  kernels::Obstacle obstacle_to(const KernelCall& call) const {
    if (const kernels::Obstacle found = calls_.obstacle_in(call.tensor(weight))) return found;
    if (!collectors_.contains(call.tensor(weight).get())) return &computed_;
    const bool is_plain = call.tensor(ids) && call.tensor(ids).dtype() == SLUICE_INT64 &&
                          call.arguments[scales_by_frequency].as.integer == 0 &&
                          call.arguments[is_sparse].as.integer == 0;
    return is_plain ? nullptr : &unusual_;
  }

  const Collector& collector_of(const Tensor& values) {
    Collector& collector = collectors_[values.get()];
    if (collector.collected && !collector.collected->is_spent) return collector;
    collector = {Tensor::empty({}), std::make_shared<Collected>()};
    attach_backward(std::array{values}, collector.token,
                    [collected = collector.collected, shape = values.shape(), threads = threads_](
                        const Tensor& /*incoming*/, const uint8_t* /*wanted*/) {
                      return std::array{collected->dense(shape, threads)};
                    });
    return collector;
  }

  void look_up(const KernelCall& call) {
    const Tensor values = call.tensor(weight);
    if (!values || !values.requires_grad() || autograd().grad_enabled() == 0) {
      call.fall_back();
      return;
    }
    if (!calls_.takes(call, obstacle_to(call))) return;
    {
      const GradMode without_gradients(false);
      call.fall_back();
    }
    const Collector& collector = collector_of(values);
    attach_backward(
        std::array{collector.token}, tensor_in(call.results[0]),
        [collected = collector.collected, chosen = kernels::Saved(call.tensor(ids)),
         padding = call.arguments[padding_id].as.integer](const Tensor& incoming, const uint8_t* /*wanted*/) {
          chosen.check("the ids of an embedding");
          collected->lookups.push_back({contiguous(*chosen), contiguous(incoming), padding});
          return std::array{zeros({})};
        });
  }

  int threads_;
  kernels::Calls calls_;
  Counter unusual_;
  Counter computed_;
  std::map<sluice_tensor*, Collector> collectors_;
};

}  // namespace

SLUICE_PLUGIN(SparseEmbedding, .name = "sparse_embedding",
              .help = "One dense gradient for an embedding table on the CPU, however often a step looks rows up in it",
              .accuracy = SLUICE_WITHIN_ROUNDING)
