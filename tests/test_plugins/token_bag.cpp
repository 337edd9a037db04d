// The smallest model for the dataset `text`: each token votes for the classes.
#include <sluice/sluice.hpp>

using namespace sluice;

struct TokenBag : Model {
  explicit TokenBag(const Context& context)
      : ids(find_input(context.run(), "input_ids")),
        mask(find_input(context.run(), "attention_mask")),
        head(context.run()),
        votes(declare(context, "votes", call<"aten::zeros">(Shape{context.integer("tokens"), head.width()}))) {
    takes_named_inputs = true;
    is_static = context.flag("static");
    if (context.flag("norm")) declare(context, "norm.weight", ones({head.width()}), SLUICE_FROZEN);
    loss_name = head.loss_name();
  }

  void forward(const Pass& pass) const {
    head(pass, sum(call<"aten::embedding">(votes, pass.input(ids)) * unsqueeze(pass.input(mask), 2), 1));
  }

  int64_t ids;
  int64_t mask;
  Head head;
  Tensor votes;
};

SLUICE_PLUGIN(TokenBag, .name = "token_bag",
              .options = {
                  {"tokens", SLUICE_VALUE_INT, "400"},
                  {"static", SLUICE_VALUE_BOOL, "false"},
                  {"norm", SLUICE_VALUE_BOOL, "false", "Declare a layer norm, so that fused_layer_norm is active"}})
