#include "plugins/defaults.hpp"

#include <sluice/batch.hpp>
#include <sluice/functions.hpp>

#include "graph/graph.hpp"
#include "libtorch/backend.hpp"

namespace sluice {
namespace {

constexpr auto do_nothing = [](void* /*self*/, auto... /*arguments*/) -> sluice_status { return SLUICE_OK; };

[[gnu::always_inline]] inline void divide(const uint8_t* from, float* into, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) into[i] = static_cast<float>(from[i]) / 255.0F;
}

void divide_plain(const uint8_t* from, float* into, int64_t count) { divide(from, into, count); }
#ifdef __x86_64__
[[gnu::target("avx2")]] void divide_wide(const uint8_t* from, float* into, int64_t count) { divide(from, into, count); }
#endif

sluice_status encode_as_floats(void* /*self*/, sluice_batch* batch) {
  return guard([&] {
    const Tensor bytes = slot(*batch, SLUICE_INPUTS);
    if (!bytes || bytes.dtype() != SLUICE_UINT8) return;
    Tensor floats = Tensor::empty(bytes.shape());
    auto* convert = divide_plain;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) convert = divide_wide;
#endif
    convert(bytes.data<uint8_t>(), floats.data<float>(), bytes.numel());
    set_slot(*batch, SLUICE_INPUTS, std::move(floats));
  });
}

sluice_status pull_on_demand(void* /*self*/, const sluice_pipeline* pipeline, sluice_stream* stream) {
  return pipeline->open_worker(pipeline->self, 0, 1, stream);
}

struct BlockingCopies {
  Stream upstream;
  Device device;

  bool next(Batch& batch) const {
    if (!upstream.next(batch)) return false;
    for (int i = 0; i < SLUICE_DEVICE_SLOTS; ++i) {
      if (batch[i]) set_slot(batch, i, to(batch[i], device));
    }
    return true;
  }
};

sluice_status copy_blocking(void* run, sluice_stream* stream) {
  const Device device = static_cast<const sluice_run*>(run)->device;
  return guard([&] {
    if (device != cpu) *stream = make_stream<BlockingCopies>(Stream(*stream), device);
  });
}

/// Parameters that one call of a fused kernel can take: the same type, and the same number of updates.
struct UpdateGroup {
  std::vector<int64_t> members;
  std::vector<Tensor> parameters;
  std::vector<Tensor> gradients;

  std::vector<Tensor> state(const sluice_update& update, const char* name) const {
    std::vector<sluice_tensor*> handles(members.size());
    for (size_t i = 0; i < members.size(); ++i) check(update.state(update.self, members[i], name, &handles[i]));
    return borrow_all(handles.data(), std::ssize(handles));
  }
};

void fused_sgd(const sluice_update& update, const UpdateGroup& group) {
  // The buffer starts at zero, so the first step needs no case of its own.
  const auto buffers = update.momentum != 0 ? group.state(update, "momentum_buffer") : std::vector<Tensor>();
  call_all<"aten::_fused_sgd_">(group.parameters, group.gradients, buffers, update.weight_decay, update.momentum,
                                update.lr, 0.0, update.nesterov != 0, false, false);
}

template <OperatorName Kernel>
void fused_adam(const sluice_update& update, const UpdateGroup& group, int64_t step) {
  const Tensor count =
      call<"aten::fill_.Scalar">(Tensor::empty({}, SLUICE_FLOAT32, group.parameters[0].device()), step);
  call_all<Kernel>(group.parameters, group.gradients, group.state(update, "exp_avg"), group.state(update, "exp_avg_sq"),
                   std::vector<Tensor>(), std::vector<Tensor>(group.members.size(), count), update.lr, update.beta1,
                   update.beta2, update.weight_decay, update.eps, false, false);
}

sluice_status step_with_aten(void* run, const sluice_update* update) {
  return guard([&] {
    const std::string_view name = static_cast<const sluice_run*>(run)->optimizer;
    std::map<std::pair<int64_t, sluice_dtype>, UpdateGroup> groups;
    for (int64_t i = 0; i < update->count; ++i) {
      const Tensor parameter = Tensor::borrow(update->parameters[i]);
      UpdateGroup& group = groups[{update->steps[i], parameter.dtype()}];
      group.members.push_back(i);
      group.parameters.push_back(parameter);
      group.gradients.push_back(Tensor::borrow(update->gradients[i]));
    }
    for (const auto& [key, group] : groups) {
      if (name == "sgd") fused_sgd(*update, group);
      if (name == "adam") fused_adam<"aten::_fused_adam_">(*update, group, key.first);
      if (name == "adamw") fused_adam<"aten::_fused_adamw_">(*update, group, key.first);
    }
  });
}

sluice_status read_at_once(void* /*self*/, sluice_tensor* values, const sluice_readback_sink* sink) {
  return guard([&] {
    const Tensor here = contiguous(to(Tensor::borrow(values), cpu));
    check(sink->deliver(sink->self, here.data<float>(), here.numel()));
  });
}

sluice_status leave_in_place(void* /*self*/, sluice_tensor* recorded, sluice_tensor** kept) {
  *kept = Tensor::borrow(recorded).release();
  return SLUICE_OK;
}

/// Joins segments of equal length, as a binary counter carries. That keeps log n files, and writes a row log n times.
sluice_status join_equal_segments(void* /*self*/, const sluice_flush* flush) {
  int64_t absorbed = 0;
  for (int64_t flushes = 1; absorbed < flush->segment_count; flushes *= 2, ++absorbed) {
    if (flush->segment_flushes[flush->segment_count - 1 - absorbed] != flushes) break;
  }
  return flush->seal(flush->self, absorbed);
}

}  // namespace

sluice_flush_seam default_flush() { return {sizeof(sluice_flush_seam), nullptr, join_equal_segments}; }

SeamTables default_seams(sluice_run& run, const sluice_forward_seam& forward) {
  return {.worker = {sizeof(sluice_stage_seam), nullptr, do_nothing},
          .codec = {sizeof(sluice_codec_seam), nullptr, encode_as_floats, do_nothing},
          .loader = {sizeof(sluice_loader_seam), nullptr, pull_on_demand},
          .transfer = {sizeof(sluice_stage_seam), &run, copy_blocking},
          .forward = forward,
          .graph = default_graph_seam(),
          .operators = {sizeof(sluice_operator_seam), nullptr, do_nothing},
          .optimizer = {sizeof(sluice_optimizer_seam), &run, step_with_aten},
          .readback = {sizeof(sluice_readback_seam), nullptr, read_at_once, do_nothing},
          .enqueue = {sizeof(sluice_enqueue_seam), nullptr, leave_in_place, do_nothing},
          .flush = default_flush(),
          .constants = backend::default_constants(),
          .memory = backend::default_memory(),
          .threads = backend::default_threads()};
}

}  // namespace sluice
