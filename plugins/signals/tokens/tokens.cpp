#include <sluice/functions.hpp>
#include <sluice/listener.hpp>

namespace {

using namespace sluice;

constexpr int64_t no_token = -1;

/// Of each chat, the last `most` tokens that come before an answer and belong to none, and then `no_token`.
Tensor prompts_in(const Tensor& tokens, const Tensor& is_trained, int64_t most) {
  const auto count_up = [](const Tensor& flags) { return call<"aten::cumsum">(flags, 1); };
  const auto total = [](const Tensor& counts) { return call<"aten::narrow">(counts, 1, -1, 1); };
  const Tensor trained = count_up(is_trained);
  const Tensor is_prompt = call<"aten::logical_not">(is_trained) * call<"aten::lt.Tensor">(trained, total(trained));
  const Tensor counts = count_up(is_prompt);
  // From 1. Whatever is not wanted goes to 0.
  const Tensor places =
      call<"aten::clamp_min">(counts - call<"aten::clamp_min">(total(counts) - most, 0), 0) * is_prompt;
  const Tensor prompts = zeros({tokens.size(0), most + 1}, SLUICE_INT32, tokens.device()) + no_token;
  return call<"aten::narrow">(call<"aten::scatter_.src">(prompts, 1, places, to(tokens, SLUICE_INT32)), 1, 1, most);
}

class Tokens : public Signal {
 public:
  explicit Tokens(const Context& context) : prompt_length_(context.integer("prompt_length")) {
    if (context.run().data->task != SLUICE_CHAT) throw BadInput("it needs chats; remove it from this run");
    if (context.run().predicting != 0) prompt_length_ = 0;
  }

  void on_batch(const Event& event) const {
    const Tensor targets = event.slot(SLUICE_TARGETS);
    const Tensor places = event.slot(SLUICE_INSTANCE_IDS);
    if (!targets) return;
    const Tensor is_trained = call<"aten::ne.Scalar">(targets, int64_t{SLUICE_NO_LABEL});
    event.per_sample("tokens", to(sum(is_trained, 1), SLUICE_INT32));
    if (prompt_length_ > 0)
      event.per_sample("prompt", prompts_in(event.slot(SLUICE_INPUTS), is_trained, prompt_length_));
    if (!places) return;

    const Tensor entries = (event.slot(SLUICE_INSTANCE_SAMPLES) * targets.size(1)) +
                           call<"aten::to.device">(places, targets.device(), Dtype{SLUICE_INT64}, true);
    const auto record = [&](const char* column, const char* name, sluice_dtype dtype) {
      const Tensor all = event.find_output(name);
      if (all && all.shape() != targets.shape())
        throw Error("the model's output \"", name, "\" has the shape ", all.shape(), ", not ", targets.shape());
      if (all) event.per_instance(column, to(call<"aten::index_select">(flatten(all), 0, entries), dtype));
    };
    event.per_instance("label", to(event.slot(SLUICE_INSTANCE_CLASSES), SLUICE_INT32));
    record("loss", SLUICE_TOKEN_LOSS, SLUICE_FLOAT32);
    record("prediction", SLUICE_EXPECTED_TOKEN, SLUICE_INT32);
    record("prediction_confidence", SLUICE_EXPECTED_PROBABILITY, SLUICE_FLOAT32);
    record("entropy", SLUICE_TOKEN_ENTROPY, SLUICE_FLOAT32);
  }

 private:
  int64_t prompt_length_;
};

}  // namespace

SLUICE_PLUGIN(Tokens, .name = "tokens", .help = "Each trained token's loss, and what the model expected in its place",
              .options = {{"prompt_length", SLUICE_VALUE_INT, "256",
                           "How many of each prompt's last tokens to store, to find answers that leave something out",
                           0, 1 << 16}})
