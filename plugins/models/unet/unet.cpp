#include <sluice/layers.hpp>
#include <sluice/losses.hpp>

namespace {

using namespace sluice;

/// Twice a 3x3 convolution, batch norm and ReLU.
struct Stage {
  Stage(const Context& context, const std::string& name, int64_t inputs, int64_t outputs)
      : conv1(context, name + ".conv1", inputs, outputs, 3),
        norm1(context, name + ".norm1", outputs),
        conv2(context, name + ".conv2", outputs, outputs, 3),
        norm2(context, name + ".norm2", outputs) {}

  Tensor operator()(const Pass& pass, const Tensor& x) const {
    return relu(norm2(pass, conv2(pass, relu(norm1(pass, conv1(pass, x))))));
  }

  Conv2d conv1;
  BatchNorm norm1;
  Conv2d conv2;
  BatchNorm norm2;
};

class Unet : public Model {
 public:
  explicit Unet(const Context& context)
      : head_(context, "head", add_stages(context), context.run().data->class_count, 1) {
    loss_name = "cross_entropy";
    is_static = true;
  }

  void forward(const Pass& pass) const {
    Tensor x = to(pass.inputs(), SLUICE_FLOAT32);
    if (x.rank() == 3) x = unsqueeze(x, 1);
    std::vector<Tensor> skips;
    for (const Stage& stage : down_) {
      x = stage(pass, skips.empty() ? x : max_pool2d(x, 2));
      skips.push_back(x);
    }
    pass.output("embedding", x);
    for (const Stage& stage : up_) {
      skips.pop_back();
      const Tensor& skip = skips.back();
      x = stage(pass, cat({skip, call<"aten::upsample_nearest2d">(x, Shape{skip.size(2), skip.size(3)})}, 1));
    }
    const Tensor logits = head_(pass, x);
    pass.output("logits", logits);
    if (const Tensor targets = pass.targets()) pass.output("loss", cross_entropy(logits, targets));
  }

 private:
  /// Returns the channels that come out of the last stage.
  int64_t add_stages(const Context& context) {
    const sluice_data_view& data = *context.run().data;
    Shape shape = input_shape(context.run());
    if (shape.size() == 2) shape.insert(shape.begin(), 1);
    if (shape.size() != 3 || data.target.rank != 2 || data.task == SLUICE_DETECTION || data.class_count == 0) {
      throw BadInput("it needs images with a class for each pixel; use a dataset such as coco, or another model");
    }
    const std::vector<int64_t> channels = context.integers("channels");
    if (channels.empty() || channels.size() > 30 || (std::min(shape[1], shape[2]) >> (channels.size() - 1)) == 0) {
      throw BadInput("\"channels\" needs an entry, and each further one halves the image; use fewer, or larger images");
    }
    int64_t width = shape[0];
    for (const int64_t next : channels)
      down_.emplace_back(context, text("down.", down_.size()), std::exchange(width, next), next);
    for (size_t level = channels.size() - 1; level-- > 0; width = channels[level]) {
      up_.emplace_back(context, text("up.", up_.size()), width + channels[level], channels[level]);
    }
    return width;
  }

  std::vector<Stage> down_;
  std::vector<Stage> up_;
  Conv2d head_;
};

}  // namespace

SLUICE_PLUGIN(Unet, .name = "unet", .help = "A U-Net that gives each pixel a class",
              .options = {{"channels", SLUICE_VALUE_INTS, "[16, 32, 64]", "The channels at each level, from the finest",
                           1, 1 << 16}})
