// A model with two named inputs: it averages the embeddings of a sample's tokens, leaving out the padding.
#include <sluice/sluice.hpp>

using namespace sluice;

struct BagOfTokens : Model {
  explicit BagOfTokens(const Context& context)
      : tokens_input(find_input(context.run(), "tokens")),
        mask_input(find_input(context.run(), "mask")),
        head(context.run()),
        embedding(declare(context, "embedding.weight",
                          uniform({context.integer("vocabulary"), context.integer("width")}, -1, 1))),
        out(context, "out", context.integer("width"), head.width()) {
    loss_name = head.loss_name();
    takes_named_inputs = true;
    is_static = true;
  }

  void forward(const Pass& pass) const {
    const Tensor vectors = call<"aten::embedding">(embedding, pass.input(tokens_input));  // [samples, length, width]
    const Tensor mask = unsqueeze(pass.input(mask_input), 2);
    const Tensor lengths = call<"aten::clamp_min">(sum(mask, 1), 1);  // a sample may have no tokens
    head(pass, out(pass, sum(vectors * mask, 1) / lengths));
  }

  int64_t tokens_input;
  int64_t mask_input;
  Head head;
  Tensor embedding;
  Linear out;
};

SLUICE_PLUGIN(BagOfTokens, .name = "bag_of_tokens", .help = "A linear layer on the mean of the tokens' embeddings",
              .options = {
                  {"vocabulary", SLUICE_VALUE_INT, "257", "How many tokens there are, with the padding", 1, 1e7},
                  {"width", SLUICE_VALUE_INT, "16", "Numbers in an embedding", 1, 65536}})
