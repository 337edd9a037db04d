#include "conformance/probes.hpp"

#include <algorithm>
#include <sluice/layers.hpp>
#include <sluice/losses.hpp>

#include "tasks/task.hpp"

namespace sluice {
namespace {

struct ProbeDataset : Dataset {
  static constexpr int64_t side = 8;

  explicit ProbeDataset(const Context& context) {
    task = static_cast<int32_t>(context.integer("task"));
    count = 38;
    if (task != SLUICE_REGRESSION) classes = {"a", "b", "c"};
  }

  void read(sluice_sample& sample) const {
    Random random(sample.index);
    for (uint8_t& byte : std::span(allocate<uint8_t>(sample, sample.input, {3, side, side}), 3 * side * side))
      byte = static_cast<uint8_t>(random.next());
    auto* label = allocate<int64_t>(sample, 1);
    *label = random.below(3);
    if (task == SLUICE_CLASSIFICATION) sample.target = make_array(label, {});
    if (task == SLUICE_REGRESSION) *allocate<float>(sample, sample.target, {1}) = static_cast<float>(random.uniform());
    if (task == SLUICE_MULTI_LABEL) {
      for (float& applies : std::span(allocate<float>(sample, sample.target, {3}), 3))
        applies = static_cast<float>(random.below(2));
    }
    find_task(task)->make_up_part(sample, label, random);
  }
};

class ProbeModel : public Model {
 public:
  explicit ProbeModel(const Context& context) {
    const sluice_data_view& data = *context.run().data;
    Shape shape = input_shape(context.run());
    per_pixel_ = data.task != SLUICE_REGRESSION && data.task != SLUICE_MULTI_LABEL && data.target.rank > 0;
    takes_named_inputs = data.input_count > 0;
    varies_ = data.input_count > 0 && data.inputs[0].varies != 0;
    if (varies_) shape.at(0) = 1;
    task_ = find_task(data.task);
    if (shape.size() == 3 && shape[1] > 1 && shape[2] > 1) {
      conv_.emplace(context, "conv", shape[0], per_pixel_ ? data.class_count : 4, 3);
      if (!per_pixel_) norm_.emplace(context, "norm", 4);
      shape = {4, shape[1] / 2, shape[2] / 2};
    }
    takes_varying_targets = per_pixel_ && shape.size() == 1 && data.input.dtype == SLUICE_INT64;
    if (takes_varying_targets) per_token_.emplace(context, "per_token", 2, data.class_count);
    if (per_pixel_ && !conv_ && !per_token_)
      throw BadInput("this data needs a model of its own; give a run with --config");
    if (!per_pixel_) layers_.emplace(context, element_count(shape), Shape{8}, head_.emplace(context.run()).width());
    loss_name = head_ ? head_->loss_name() : "cross_entropy";
    is_static = true;
  }

  void forward(const Pass& pass) const {
    Tensor x = to(pass.inputs(), SLUICE_FLOAT32);
    if (per_token_) {
      const Tensor waves = call<"aten::stack">(std::vector{call<"aten::sin">(x), call<"aten::cos">(x)}, 2);
      task_->make_up_outputs(pass, call<"aten::transpose.int">((*per_token_)(pass, waves), 1, 2));
      return;
    }
    if (varies_) x = call<"aten::sin">(unsqueeze(mean(x, 1), 1));  // tokens' numbers are large
    if (conv_) x = (*conv_)(pass, x);
    if (norm_) x = max_pool2d(relu((*norm_)(pass, x)), 2);
    if (head_ && layers_) {
      (*head_)(pass, (*layers_)(pass, x));
      return;
    }
    task_->make_up_outputs(pass, x);
  }

 private:
  bool per_pixel_;
  bool varies_;
  const Task* task_;
  std::optional<Linear> per_token_;
  std::optional<Conv2d> conv_;
  std::optional<BatchNorm> norm_;
  std::optional<Head> head_;
  std::optional<Perceptron> layers_;
};

template <class Class>
Plugin built_in(const Description& about) {
  return {*detail::describe<Class>(host, about), {}, about.options};
}

}  // namespace

const Plugin& probe_dataset() {
  static const Plugin plugin =
      built_in<ProbeDataset>({.name = "probe_dataset", .options = {{"task", SLUICE_VALUE_INT}}});
  return plugin;
}

const Plugin& probe_model() {
  static const Plugin plugin = built_in<ProbeModel>({.name = "probe_model"});
  return plugin;
}

}  // namespace sluice
