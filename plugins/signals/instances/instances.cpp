#include <sluice/functions.hpp>
#include <sluice/listener.hpp>

namespace {

using namespace sluice;

class Instances : public Signal {
 public:
  explicit Instances(const Context& context) : with_targets_(context.flag("target")) {
    if (context.run().data->task != SLUICE_SEGMENTATION)
      throw BadInput("it needs a dataset with instances, such as coco; remove it from this run");
  }

  void on_batch(const Event& event) const {
    const Tensor masks = event.slot(SLUICE_MASKS);
    if (!masks) return;
    const Tensor samples = event.slot(SLUICE_INSTANCE_SAMPLES);
    const Tensor classes = event.slot(SLUICE_INSTANCE_CLASSES);
    const Tensor logits = to(event.model_output("logits"), SLUICE_FLOAT32);
    const auto rows = [](const Tensor& x, const Tensor& which) { return call<"aten::index_select">(x, 0, which); };
    const auto count = [](const Tensor& pixels) {
      return call<"aten::sum.dim_IntList">(pixels, 1, false, Dtype{SLUICE_FLOAT32});
    };

    // Everything below is [instances, pixels].
    const Tensor inside = to(flatten(masks, 1), SLUICE_BOOL);
    const Tensor planes = reshape(call<"aten::log_softmax.int">(logits, 1), {-1, inside.size(1)});
    const Tensor log_probability = rows(planes, (samples * logits.size(1)) + classes);
    const Tensor predicted = equal_to(rows(flatten(argmax(logits, 1), 1), samples), unsqueeze(classes, 1));
    // Pixels of another instance of the same class are right too, and those without a label may be.
    const Tensor targets = rows(flatten(event.slot(SLUICE_TARGETS), 1), samples);
    const Tensor labelled = call<"aten::ne.Scalar">(targets, int64_t{SLUICE_NO_LABEL});
    const Tensor stray = predicted * labelled * call<"aten::ne.Tensor">(targets, unsqueeze(classes, 1));

    const Tensor area = count(inside);
    event.per_instance("label", to(classes, SLUICE_INT32));
    event.per_instance("area", to(area, SLUICE_INT32));
    event.per_instance("loss", call<"aten::neg">(count(log_probability * inside)) / area);
    event.per_instance("iou", count(predicted * inside) / count(call<"aten::logical_or">(stray, inside)));
    if (with_targets_) event.per_instance("target", masks);
  }

 private:
  bool with_targets_;
};

}  // namespace

SLUICE_PLUGIN(Instances, .name = "instances", .help = "Each instance's class, area, loss, IoU and target mask",
              .options = {{"target", SLUICE_VALUE_BOOL, "true", "Whether to store the masks"}})
