// The smallest language model: each token's logits come from the token before it.
#include <sluice/sluice.hpp>

using namespace sluice;

struct Bigram : Model {
  explicit Bigram(const Context& context) {
    if (context.run().data->task != SLUICE_CHAT) throw BadInput("it needs chats");
    const int64_t tokens = context.run().data->class_count;
    vectors = declare(context, "vectors", uniform({tokens, 32}, -1, 1));
    head = declare(context, "head", uniform({tokens, 32}, -0.1, 0.1));
    takes_named_inputs = takes_varying_targets = true;
    loss_name = "cross_entropy";
  }

  void forward(const Pass& pass) const {
    output_next_tokens(pass, call<"aten::linear">(call<"aten::embedding">(vectors, pass.inputs()), head));
  }

  Tensor vectors;
  Tensor head;
};

SLUICE_PLUGIN(Bigram, .name = "bigram", .help = "Predicts each token from the one before it")
