#include <sluice/autograd.hpp>
#include <sluice/listener.hpp>

#include "recording.hpp"

namespace {

using namespace sluice;
using fusion::Recording;

/// Set while this thread's model is being recorded, but not inside the calls that a kernel makes.
thread_local Recording* recording = nullptr;

class RecordInto {
 public:
  explicit RecordInto(Recording* target) : before_(std::exchange(recording, target)) {}
  RecordInto(const RecordInto&) = delete;
  RecordInto& operator=(const RecordInto&) = delete;
  ~RecordInto() { recording = before_; }

 private:
  Recording* before_;
};

class FusedBatchNorm : public Kernels {
 public:
  explicit FusedBatchNorm(const Context& context)
      : threads_(context.run().compute_threads),
        is_static_((context.run().model->table->flags & SLUICE_MODEL_STATIC) != 0) {
    bool has_batch_norm = false;
    for (const sluice_parameter* parameter : parameters(context.run())) {
      declared_.insert(parameter->tensor);
      has_batch_norm |= std::string_view(parameter->name).ends_with("running_var");
    }
    if (needs_cpu(context) || inactive_if(context, !has_batch_norm, "no batch norm")) return;
    constexpr int32_t outermost = 1000;
    substitute(context, [this](std::string_view name) { return kernel_for(name); }, outermost);
    wrap(context, SLUICE_SEAM_FORWARD, sized<sluice_forward_seam>(this, callback<&FusedBatchNorm::forward>), next_);
  }

 private:
  /// Every operator can be recorded. Batch norm also gets the fast kernel when nothing is fused with it.
  Kernel kernel_for(std::string_view name) const {
    return [this, is_batch_norm = name == "aten::batch_norm"](const KernelCall& call) {
      if (Recording* into = recording) {
        const RecordInto nothing(nullptr);
        into->add(call);
      } else if (is_batch_norm && fusion::applies_to(call.arguments)) {
        call.results[0] = result_of(fusion::batch_norm(call.arguments, {}, threads_));
      } else {
        call.fall_back();
      }
    };
  }

  /// It is a rehearsal, so that the first real step is replayed like any other and a resumed run keeps its bits.
  std::unique_ptr<Recording> record(const sluice_pass& pass) const {
    auto made = std::make_unique<Recording>(pass, declared_);
    const auto rehearsal = sized<sluice_pass>(made.get(), pass.flags | SLUICE_PASS_REHEARSAL, pass.batch,
                                              callback<&Recording::add_output>);
    const RecordInto scope(made.get());
    check(next_->forward(next_->self, &rehearsal));
    return made->finish() ? std::move(made) : nullptr;
  }

  void forward(const sluice_pass* pass) {
    const Recording* replayable = nullptr;
    // A signal that watches the layers needs the very activations that fusing leaves out.
    if (is_static_ && pass->layer == nullptr && (pass->flags & SLUICE_PASS_REHEARSAL) == 0) {
      const Key key{pass->flags, autograd().grad_enabled(), pass->batch->slots[SLUICE_TARGETS] != nullptr,
                    slot(*pass->batch, SLUICE_INPUTS).shape()};
      if (!recordings_.contains(key)) recordings_.emplace(key, record(*pass));
      replayable = recordings_[key].get();
    }
    replayable != nullptr ? replayable->replay(*pass, threads_) : check(next_->forward(next_->self, pass));
  }

  using Key = std::tuple<uint32_t, int32_t, bool, Shape>;
  int threads_;
  bool is_static_;
  std::set<sluice_tensor*> declared_;
  std::map<Key, std::unique_ptr<Recording>> recordings_;
  const sluice_forward_seam* next_ = nullptr;
};

}  // namespace

SLUICE_PLUGIN(FusedBatchNorm, .name = "fused_batch_norm",
              .help = "Batch norm with the sum, ReLU and max pooling after it in one kernel; needs channels_last",
              .accuracy = SLUICE_WITHIN_ROUNDING)
