#include "recording.hpp"

#include <numeric>
#include <sluice/autograd.hpp>
#include <sluice/batch.hpp>

#include "kernels/layout.hpp"

namespace fusion {

using namespace sluice;

namespace {

/// The slots that a static model may read. Their tensors take the first ids, in this order.
constexpr auto given_slots = [] {
  std::array<int, SLUICE_MAX_INPUTS + 1> slots{SLUICE_INPUTS, SLUICE_TARGETS};
  std::iota(slots.begin() + 2, slots.end(), int{SLUICE_MORE_INPUTS});
  return slots;
}();

std::span<sluice_tensor* const> tensors_of(const sluice_value& value) {
  if (value.type == SLUICE_VALUE_TENSOR) return {&value.as.tensor, 1};
  return value.type == SLUICE_VALUE_TENSORS ? std::span(value.as.tensors, value.count)
                                            : std::span<sluice_tensor* const>();
}

/// The one value of a list such as [2, 2]; `otherwise` for an empty list, and -1 if the values differ.
int64_t square(const sluice_value& list, int64_t otherwise = -1) {
  if (list.count == 0) return otherwise;
  return list.as.integers[0] == list.as.integers[list.count - 1] ? list.as.integers[0] : -1;
}

/// Whether the first value of `part` lies within the memory of `whole`.
bool starts_within(const Tensor& part, const Tensor& whole) {
  const sluice_tensor_info info = whole.info();
  int64_t reach = 1;
  for (int i = 0; i < info.rank; ++i) reach += (info.shape[i] - 1) * info.strides[i];
  const auto first = reinterpret_cast<uintptr_t>(info.data);
  const auto start = reinterpret_cast<uintptr_t>(part.info().data);
  return whole.numel() > 0 && start >= first && start < first + (reach * bytes_per_element(info.dtype));
}

bool absorb_pooling(const std::vector<sluice_value>& arguments, Tail& tail) {
  constexpr int64_t max_window = 15;  // a place in the window must fit a byte
  const int64_t window = square(arguments[1]);
  const int64_t stride = square(arguments[2], window);
  const int64_t padding = square(arguments[3]);
  if (window < 1 || window > max_window || stride < 1 || padding < 0 || square(arguments[4]) != 1 ||
      arguments[5].as.integer != 0)
    return false;
  std::tie(tail.window, tail.stride, tail.padding) = std::tuple(window, stride, padding);
  return true;
}

}  // namespace

Recording::Recording(const sluice_batch& batch, std::set<sluice_tensor*> declared, BatchNormKernel& kernel)
    : declared_(std::move(declared)), kernel_(&kernel) {
  for (const int slot : given_slots) define(batch.slots[slot]);
}

Recording::Id Recording::define(sluice_tensor* tensor) {
  tensors_.push_back(Tensor::borrow(tensor));
  return ids_[tensor] = tensors_.size() - 1;
}

Recording::Id Recording::id_of(sluice_tensor* tensor) {
  if (tensor == nullptr) return no_tensor;
  if (!ids_.contains(tensor)) from_outside_.insert(define(tensor));
  return ids_[tensor];
}

sluice_value Recording::own_copy(sluice_value argument) {
  const auto& as = argument.as;
  if (argument.type == SLUICE_VALUE_INTS)
    return to_value(integer_lists_.emplace_back(as.integers, as.integers + argument.count));
  if (argument.type == SLUICE_VALUE_FLOATS)
    return to_value(real_lists_.emplace_back(as.reals, as.reals + argument.count));
  return argument.type == SLUICE_VALUE_STRING ? to_value(strings_.emplace_back(as.string)) : argument;
}

void Recording::prepare_write(const Tensor& target) {
  for (const Id id : from_outside_) {
    if (values_before_writing_.contains(id) || !starts_within(target, tensors_[id])) continue;
    if (!declared_.contains(tensors_[id].get())) is_safe_ = false;
    const GradMode without_gradients(false);
    values_before_writing_[id] = clone(tensors_[id]);
  }
}

bool Recording::has_one_layout(const Step& step) const {
  bool row_major = true;
  bool channels_last = true;
  for (const std::vector<Id>& ids : {step.reads, step.results}) {
    for (const Id id : ids) {
      if (id == no_tensor || !tensors_[id] || tensors_[id].rank() != 4) continue;
      row_major = row_major && tensors_[id].is_contiguous();
      channels_last = channels_last && kernels::is_channels_last(tensors_[id]);
    }
  }
  return row_major || channels_last;
}

void Recording::add(const KernelCall& call) {
  Step step{&call.op, call.fallback, autograd().grad_enabled() != 0};
  for (int32_t i = 0; i < call.op.argument_count; ++i) {
    step.arguments.push_back(own_copy(call.arguments[i]));
    for (sluice_tensor* tensor : tensors_of(call.arguments[i])) {
      step.reads.push_back(id_of(tensor));
      const bool writes = ((call.op.written >> i) & 1U) != 0;
      if (writes && tensor != nullptr) prepare_write(Tensor::borrow(tensor));
    }
  }
  if (std::string_view(call.op.name) == "aten::batch_norm") {
    step.can_lead = kernel_->rehearse(call);
  } else {
    call.fall_back();
  }
  for (const sluice_value& result : std::span(call.results, call.op.result_count)) {
    for (sluice_tensor* tensor : tensors_of(result)) step.results.push_back(define(tensor));
    if (tensors_of(result).empty() && result.type != SLUICE_VALUE_TENSORS) step.results.push_back(define(nullptr));
  }
  step.has_one_layout = has_one_layout(step);
  steps_.push_back(std::move(step));
}

void Recording::add_output(const char* name, sluice_tensor* tensor) { outputs_.emplace_back(name, id_of(tensor)); }

bool Recording::can_pass(const Step& step, const Step& between) const {
  if (between.op->written != 0) {
    const Tensor& target = tensors_.at(between.reads.at(0));
    const bool counts_batches = target.rank() == 0 && declared_.contains(target.get());
    if (!counts_batches) return false;
  }
  const auto share_memory = [&](Id theirs, Id ours) {
    return theirs != no_tensor && ours != no_tensor && starts_within(tensors_[theirs], tensors_[ours]);
  };
  return std::ranges::find_first_of(between.reads, std::span(step.reads).subspan(1), share_memory) ==
         between.reads.end();
}

Recording::Step* Recording::only_reader(const Step& step) {
  const Id result = step.results[0];
  Step* reader = nullptr;
  int64_t reads = std::ranges::count(outputs_, result, &std::pair<std::string, Id>::second);
  for (Step& other : steps_) {
    const int64_t count = std::ranges::count(other.reads, result);
    if (count > 0) reader = &other;
    reads += count;
  }
  if (reads != 1 || reader == nullptr || reader->tail || reader->absorbed || reader->grad_mode != step.grad_mode)
    return nullptr;
  // The fused step runs in the reader's place.
  const bool is_clear = std::all_of(&step + 1, static_cast<const Step*>(reader),
                                    [&](const Step& between) { return between.absorbed || can_pass(step, between); });
  return is_clear ? reader : nullptr;
}

bool Recording::absorb_sum(const Step& last, const Step& next, Step& fused) const {
  const sluice_value& alpha = next.arguments[2];
  if (next.reads.size() != 2 || (alpha.type == SLUICE_VALUE_FLOAT ? alpha.as.real != 1 : alpha.as.integer != 1))
    return false;
  const bool comes_first = next.reads[0] == last.results[0];
  const Tensor& other = tensors_[next.reads[comes_first ? 1 : 0]];
  if ((next.op->written != 0 && !comes_first) || other.dtype() != SLUICE_FLOAT32 ||
      other.shape() != tensors_[last.results[0]].shape())
    return false;
  fused.reads.push_back(next.reads[comes_first ? 1 : 0]);
  return true;
}

void Recording::fuse(Step& lead) {
  // Each absorbed step is replaced by the fused one so far, which thus moves down to the end of the chain.
  Tail tail;
  bool has_residual = false;
  for (Step* last = &lead; Step* next = tail.window == 0 ? only_reader(*last) : nullptr; last = next) {
    // The fused result is laid out like the batch norm's input, so the unfused one must be too.
    if (!next->has_one_layout) return;
    const std::string_view name = next->op->name;
    Step fused = *last;
    if ((name == "aten::add.Tensor" || name == "aten::add_.Tensor") && !has_residual && !tail.relu) {
      has_residual = absorb_sum(*last, *next, fused);
      if (!has_residual) return;
    } else if ((name == "aten::relu" || name == "aten::relu_") && !tail.relu) {
      tail.relu = true;
    } else if (name != "aten::max_pool2d" || has_residual || !absorb_pooling(next->arguments, tail)) {
      return;
    }
    fused.tail = tail;
    fused.results = next->results;
    fused.can_lead = false;
    *next = std::move(fused);
    last->absorbed = true;
    last->reads.clear();
  }
}

bool Recording::finish() {
  const GradMode without_gradients(false);
  for (const auto& [id, values] : std::exchange(values_before_writing_, {})) copy(tensors_[id], values);
  for (Step& step : steps_) {
    if (step.can_lead) fuse(step);
  }
  std::erase_if(steps_, [](const Step& step) { return step.absorbed; });
  std::set<Id> needed_later{no_tensor};
  for (const auto& output : outputs_) needed_later.insert(output.second);
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    std::ranges::copy_if(step->reads, std::back_inserter(step->last_reads),
                         [&](Id id) { return needed_later.insert(id).second; });
  }
  for (Id id = 0; id < tensors_.size(); ++id) {
    if (!from_outside_.contains(id)) tensors_[id] = Tensor();
  }
  return is_safe_ && std::ranges::any_of(steps_, [](const Step& step) { return step.tail.has_value(); });
}

void Recording::run(const Step& step, std::vector<Tensor>& values) const {
  std::vector<sluice_tensor*> handles(step.reads.size());
  std::ranges::transform(step.reads, handles.begin(),
                         [&](Id id) { return id == no_tensor ? nullptr : values[id].get(); });
  std::vector<sluice_value> arguments = step.arguments;
  size_t used = 0;
  for (sluice_value& argument : arguments) {
    if (argument.type == SLUICE_VALUE_TENSOR) argument.as.tensor = handles[used++];
    if (argument.type == SLUICE_VALUE_TENSORS)
      argument.as.tensors = handles.data() + std::exchange(used, used + argument.count);
  }
  const GradMode mode(step.grad_mode);
  std::vector<sluice_value> results(step.op->result_count);
  const KernelCall call{*step.op, arguments.data(), results.data(), step.kernel};
  within(step.op->name, [&] {
    if (!step.tail) {
      call.fall_back();
      return;
    }
    Tail tail = *step.tail;
    if (used < handles.size()) tail.residual = Tensor::borrow(handles.back());
    kernel_->call_with_tail(call, tail);
  });
  std::vector<Tensor> tensors = take_tensors(results);
  for (size_t i = 0; i < tensors.size(); ++i) values[step.results.at(i)] = std::move(tensors[i]);
}

void Recording::replay(const sluice_pass& pass) const {
  std::vector<Tensor> values = tensors_;
  for (Id id = 0; id < given_slots.size(); ++id) values[id] = slot(*pass.batch, given_slots.at(id));
  for (const Step& step : steps_) {
    run(step, values);
    for (const Id id : step.last_reads) values[id] = Tensor();
  }
  for (const auto& [name, id] : outputs_) check(pass.output(pass.self, name.c_str(), values[id].get()));
}

}  // namespace fusion
