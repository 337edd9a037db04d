#include "training/step_metrics.hpp"

#include <sluice/functions.hpp>

#include "terminal/messages.hpp"

namespace sluice {

StepMetrics::StepMetrics(const sluice_readback_seam& seam, Device device, const SplitCatalog& training)
    : seam_(seam), device_(device), training_(training) {}

void StepMetrics::add_losses(const Tensor& losses, const Tensor& indices, const Tensor& positions) {
  if (positions) std::ranges::copy(to_vector<double>(positions), std::back_inserter(positions_));
  losses_.push_back(to(detach(losses), SLUICE_FLOAT32));
  indices_.push_back(indices);
}

void StepMetrics::add(const std::string& name, const Tensor& number) {
  if (name == "loss" || name == "lr") throw Error('"', name, "\" is one of the host's own metrics; use another name");
  std::erase_if(numbers_, [&](const auto& earlier) { return earlier.first == name; });
  numbers_.emplace_back(name, to(reshape(detach(number), {1}), SLUICE_FLOAT32));
}

void StepMetrics::end_step(int64_t epoch, int64_t step, double lr) {
  Pending& pending = pending_.emplace_back(Step{epoch, step, 0, 0, {{"lr", lr}}}, std::exchange(indices_, {}),
                                           std::exchange(positions_, {}));
  std::vector<Tensor> parts = std::exchange(losses_, {});
  for (auto& [name, number] : std::exchange(numbers_, {})) {
    // To send a number from the CPU to the device would wait for the device.
    if (!number.on_cpu()) pending.on_device.push_back(pending.step.others.size());
    pending.step.others.emplace_back(std::move(name), number.on_cpu() ? *number.data<float>() : 0);
    if (!number.on_cpu()) parts.push_back(std::move(number));
  }
  if (parts.empty()) parts.push_back(Tensor::empty({0}, SLUICE_FLOAT32, device_));
  const Tensor values = parts.size() == 1 ? parts[0] : cat(parts);
  check(seam_.submit(seam_.self, values.get(), &sink_));
  if (!non_finite_.empty()) throw NonFiniteLoss(non_finite_);
}

void StepMetrics::drain() {
  check(seam_.drain(seam_.self, &sink_));
  if (!non_finite_.empty()) throw NonFiniteLoss(non_finite_);
  if (!pending_.empty())
    throw Error("the holder of the readback seam did not deliver step ", pending_.front().step.step);
}

void StepMetrics::deliver(const float* values, int64_t count) {
  if (pending_.empty()) throw Error("the holder of the readback seam delivered a step too many");
  Pending pending = std::move(pending_.front());
  pending_.pop_front();
  Step& step = pending.step;
  int64_t samples = 0;
  for (const Tensor& indices : pending.indices) samples += indices.numel();
  if (count != samples + std::ssize(pending.on_device))
    throw Error("the holder of the readback seam delivered ", count, " numbers out of turn");
  for (int64_t i = 0; i < samples; ++i) {
    const double weight = pending.positions.empty() ? 1 : pending.positions[i];
    step.samples += weight;
    step.loss_sum += weight * values[i];
  }
  for (size_t i = 0; i < pending.on_device.size(); ++i) step.others[pending.on_device[i]].second = values[samples + i];
  if (!std::isfinite(step.loss_sum) && non_finite_.empty()) non_finite_ = describe_non_finite(pending, values);
  arrived_.push_back(std::move(step));
}

std::string StepMetrics::describe_non_finite(const Pending& pending, const float* losses) const {
  constexpr size_t most_listed = 256;
  std::vector<std::string> culprits;
  std::vector<std::string> others;
  for (const Tensor& indices : pending.indices) {
    for (const int64_t index : to_vector<int64_t>(indices)) {
      std::vector<std::string>& kind = std::isfinite(*losses++) ? others : culprits;
      kind.push_back(training_.id(index));
    }
  }
  return text("the loss is not finite (", std::isnan(pending.step.loss_sum) ? "NaN" : "infinite", ") at step ",
              pending.step.step, ", in epoch ", pending.step.epoch, ", for the samples ", listed(culprits, most_listed),
              others.empty() ? " (the whole batch)" : text("; the rest of the batch was ", listed(others, most_listed)),
              ". Check those samples, lower optimizer.lr, or set clip_norm");
}

}  // namespace sluice
