#include <cmath>
#include <sluice/device.hpp>
#include <sluice/listener.hpp>

#include "kernels/product.hpp"

namespace {

using namespace sluice;

class OnePassAdam : public Optimization {
 public:
  explicit OnePassAdam(const Context& context)
      : threads_(context.run().compute_threads),
        decouples_(std::string_view(context.run().optimizer) == "adamw"),
        taken_(Counter::of_taken(context)) {
    const bool all_float = std::ranges::all_of(parameters(context.run()), [](const sluice_parameter* p) {
      return p->role != SLUICE_TRAINABLE || Tensor::borrow(p->tensor).dtype() == SLUICE_FLOAT32;
    });
    if (needs_cpu(context) ||
        inactive_if(context, std::string_view(context.run().optimizer) == "sgd", "only for adam and adamw") ||
        inactive_if(context, !all_float, "only for float32 weights")) {
      return;
    }
    replace(context, SLUICE_SEAM_OPTIMIZER, sized<sluice_optimizer_seam>(this, callback<&OnePassAdam::step>));
  }

 private:
  /// Autograd lays a gradient out like its parameter, as the host does the state, so all four are walked as flat
  /// arrays.
  struct Work {
    kernels::AdamStep step;
    float* parameter;
    const float* gradient;
    float* average;
    float* square;
    int64_t count;
  };

  kernels::AdamStep settings(const sluice_update& update, int64_t step) const {
    const auto narrow = [](double value) { return static_cast<float>(value); };
    return {narrow(decouples_ ? 1 - (update.lr * update.weight_decay) : 1),
            narrow(decouples_ ? 0 : update.weight_decay),
            narrow(1 - update.beta1),
            narrow(update.beta2),
            narrow(1 - update.beta2),
            narrow(update.lr / (1 - std::pow(update.beta1, step))),
            narrow(1 / std::sqrt(1 - std::pow(update.beta2, step))),
            narrow(update.eps)};
  }

  void step(const sluice_update* update) {
    constexpr int64_t least_shared_values = 16384;
    taken_.add();
    work_.clear();
    int64_t total = 0;
    for (int64_t i = 0; i < update->count; ++i) {
      const auto state = [&](const char* name) {
        sluice_tensor* tensor = nullptr;
        check(update->state(update->self, i, name, &tensor));
        return Tensor::borrow(tensor).data<float>();
      };
      const Tensor parameter = Tensor::borrow(update->parameters[i]);
      const Tensor gradient = Tensor::borrow(update->gradients[i]);
      if (gradient.info().data == nullptr && gradient.numel() > 0)
        throw Error("a gradient is sparse; use dense embeddings");
      work_.push_back({settings(*update, update->steps[i]), parameter.data<float>(), gradient.data<float>(),
                       state("exp_avg"), state("exp_avg_sq"), parameter.numel()});
      total += parameter.numel();
    }
    // One parallel region for all parameters, where ATen starts one for each.
    const int64_t parts = std::clamp<int64_t>(total / least_shared_values, 1, threads_);
    parallel(parts, [&](int64_t part) {
      int64_t start = 0;
      for (const Work& w : work_) {
        const auto cut = [&](int64_t index) {  // on a whole cache line
          const int64_t place = kernels::boundary(total, index, parts) - start;
          return place >= w.count ? w.count : std::max<int64_t>(place, 0) / 16 * 16;
        };
        const int64_t at = cut(part);
        kernels::routines().adam(w.step, w.parameter + at, w.gradient + at, w.average + at, w.square + at,
                                 cut(part + 1) - at);
        start += w.count;
      }
    });
  }

  int threads_;
  bool decouples_;
  Counter taken_;
  std::vector<Work> work_;
};

}  // namespace

SLUICE_PLUGIN(OnePassAdam, .name = "one_pass_adam",
              .help = "Adam and AdamW over all parameters in one parallel pass on the CPU",
              .accuracy = SLUICE_WITHIN_ROUNDING)
