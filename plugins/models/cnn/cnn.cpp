#include <sluice/layers.hpp>
#include <sluice/losses.hpp>

namespace {

using namespace sluice;

class Cnn : public Model {
 public:
  explicit Cnn(const Context& context)
      : head_(context.run()), layers_(context, add_blocks(context), context.integers("hidden"), head_.width()) {
    loss_name = head_.loss_name();
    is_static = true;
  }

  void forward(const Pass& pass) const {
    Tensor x = to(pass.inputs(), SLUICE_FLOAT32);
    if (x.rank() == 3) x = unsqueeze(x, 1);
    for (const auto& [conv, norm] : blocks_) x = max_pool2d(relu(norm(pass, conv(pass, x))), 2);
    pass.output("embedding", x);
    head_(pass, layers_(pass, x));
  }

 private:
  /// Returns how many features come out of the last block.
  int64_t add_blocks(const Context& context) {
    Shape shape = input_shape(context.run());
    if (shape.size() == 2) shape.insert(shape.begin(), 1);
    if (shape.size() != 3)
      throw BadInput("it needs images, but a sample has the shape ", shape, "; use mlp for tables");
    for (const int64_t channels : context.integers("channels")) {
      if (shape[1] < 2 || shape[2] < 2) {
        throw BadInput("each entry of \"channels\" halves the image, and nothing is left after ", blocks_.size(),
                       "; use fewer, or larger images");
      }
      blocks_.push_back({Conv2d(context, text("convs.", blocks_.size()), shape[0], channels, 3),
                         BatchNorm(context, text("norms.", blocks_.size()), channels)});
      shape = {channels, shape[1] / 2, shape[2] / 2};
    }
    return element_count(shape);
  }

  struct Block {
    Conv2d conv;
    BatchNorm norm;
  };
  Head head_;
  std::vector<Block> blocks_;
  Perceptron layers_;
};

}  // namespace

SLUICE_PLUGIN(Cnn, .name = "cnn",
              .help = "Blocks of 3x3 convolution, batch norm, ReLU and 2x2 max pool, then linear layers",
              .options = {{"channels", SLUICE_VALUE_INTS, "[16, 32]", "The channels of each block", 1, 1 << 16},
                          {"hidden", SLUICE_VALUE_INTS, "[128]", "The width of each hidden linear layer", 1, 1 << 20}})
