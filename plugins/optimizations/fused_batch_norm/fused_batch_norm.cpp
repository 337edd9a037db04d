#include <sluice/autograd.hpp>
#include <sluice/functions.hpp>
#include <sluice/listener.hpp>

#include "kernel.hpp"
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

void record_or_pass_on(const KernelCall& call) {
  if (Recording* into = recording) {
    const RecordInto nothing(nullptr);
    into->add(call);
  } else {
    call.fall_back();
  }
}

class FusedBatchNorm : public Kernels {
 public:
  explicit FusedBatchNorm(const Context& context)
      : kernel_(context),
        not_static_(Counter::of_passed_on(context, "no fusing in a model that is not static")),
        watched_(Counter::of_passed_on(context, "no fusing while a signal watches the layers")),
        varying_(Counter::of_passed_on(context, "no fusing where the length of an input varies")),
        is_static_(
            (context.run().model->table->flags & (SLUICE_MODEL_STATIC | SLUICE_MODEL_STATIC_WITH_NAMED_INPUTS)) != 0) {
    bool has_batch_norm = false;
    bool has_filters = false;
    for (const sluice_parameter* parameter : parameters(context.run())) {
      declared_.insert(parameter->tensor);
      has_batch_norm |= std::string_view(parameter->name).ends_with("running_var");
      has_filters |= Tensor::borrow(parameter->tensor).rank() == 4;
    }
    if (needs_cpu(context) || inactive_if(context, !has_batch_norm, "no batch norm") ||
        inactive_if(context, !has_filters, "no convolutions")) {
      return;
    }
    substitute(context, [](std::string_view /*name*/) { return record_or_pass_on; }, SLUICE_ORDER_RECORDER);
    wrap(context, SLUICE_SEAM_FORWARD, sized<sluice_forward_seam>(this, callback<&FusedBatchNorm::forward>), next_);
  }

 private:
  /// It is a rehearsal, so that the first real step is replayed like any other and a resumed run keeps its bits.
  std::unique_ptr<Recording> record(const sluice_pass& pass) {
    // The model may write to its inputs.
    Batch batch;
    for (int i = 0; i < SLUICE_BATCH_SLOTS; ++i) {
      if (const Tensor given = slot(*pass.batch, i)) set_slot(batch, i, clone(given));
    }
    auto made = std::make_unique<Recording>(batch, declared_, kernel_);
    const auto rehearsal =
        sized<sluice_pass>(made.get(), pass.flags | SLUICE_PASS_REHEARSAL, &batch, callback<&Recording::add_output>);
    {
      const RecordInto scope(made.get());
      check(next_->forward(next_->self, &rehearsal));
    }
    return made->finish() ? std::move(made) : nullptr;
  }

  /// Null where the pass cannot be fused.
  const Recording* recording_of(const sluice_pass& pass) {
    if ((pass.flags & SLUICE_PASS_REHEARSAL) != 0) return nullptr;
    if (!is_static_) {
      not_static_.add();
      return nullptr;
    }
    // A signal that watches the layers needs the very activations that fusing leaves out.
    if (pass.layer != nullptr) {
      watched_.add();
      return nullptr;
    }
    // Most batches would have a new shape, and a rehearsal costs more than fusing saves in one step.
    if (pass.batch->slots[SLUICE_LENGTHS] != nullptr) {
      varying_.add();
      return nullptr;
    }
    const Key key{pass.flags, autograd().grad_enabled(), pass.batch->slots[SLUICE_TARGETS] != nullptr,
                  slot(*pass.batch, SLUICE_INPUTS).shape()};
    // One that was dropped is made again, so what a step computes never depends on the steps before it.
    const auto known = std::ranges::find(recordings_, key, &Entry::first);
    if (known != recordings_.end()) {
      recordings_.splice(recordings_.begin(), recordings_, known);
    } else {
      recordings_.emplace_front(key, record(pass));
      if (recordings_.size() > max_recordings) recordings_.pop_back();
    }
    return recordings_.front().second.get();
  }

  void forward(const sluice_pass* pass) {
    if (const Recording* recorded = recording_of(*pass)) {
      recorded->replay(*pass);
    } else {
      check(next_->forward(next_->self, pass));
    }
  }

  using Key = std::tuple<uint32_t, int32_t, bool, Shape>;
  using Entry = std::pair<Key, std::unique_ptr<Recording>>;
  static constexpr size_t max_recordings = 16;
  fusion::BatchNormKernel kernel_;
  Counter not_static_;
  Counter watched_;
  Counter varying_;
  bool is_static_;
  std::set<sluice_tensor*> declared_;
  std::list<Entry> recordings_;  ///< the most recently used first
  const sluice_forward_seam* next_ = nullptr;
};

}  // namespace

SLUICE_PLUGIN(FusedBatchNorm, .name = "fused_batch_norm",
              .help = "Batch norm with the sum, ReLU and max pooling after it in one kernel",
              .accuracy = SLUICE_WITHIN_ROUNDING)
