#include "tasks/chat/chat.hpp"

#include <sluice/next_token.hpp>

#include "ranks/ranks.hpp"
#include "tasks/chat/chat_ranking.hpp"
#include "tasks/chat/token_text.hpp"
#include "tasks/logged_bytes.hpp"

namespace sluice {
namespace chats {
namespace {

class TokenCollator : public Collator {
 public:
  using Collator::Collator;

  bool add(const sluice_sample& sample, int64_t row, const Curation& /*curation*/) override {
    const std::span targets = tokens_in(sample.target);
    for (int64_t place = 0; place < std::ssize(targets); ++place) {
      if (targets[place] != SLUICE_NO_LABEL) tokens_.add(sample, row, place, targets[place]);
    }
    targets_.add(sample.target);
    return true;
  }

  void put_in(Batch& batch, int64_t rows) const override {
    Collator::put_in(batch, rows);
    tokens_.put_in(batch);
  }

 private:
  InstanceList tokens_;
};

class PerplexityMeter : public Meter {
 public:
  explicit PerplexityMeter(Device device) : sums_(zeros({2}, SLUICE_FLOAT64, device)) {}

  void add(const Tensor& losses, const Tensor& targets) override {
    const Tensor counts = to(sum(call<"aten::ne.Scalar">(targets, int64_t{SLUICE_NO_LABEL}), 1), SLUICE_FLOAT64);
    sums_ = sums_ + call<"aten::stack">(std::vector{sum(losses * counts), sum(counts)});
  }

  Measured finish(Ranks& ranks) override {
    std::vector<double> sums = to_vector<double>(sums_);
    ranks.sum(sums);
    return sums[1] > 0 ? Measured{.figures = {{"perplexity", std::exp(sums[0] / sums[1])}}} : Measured();
  }

 private:
  Tensor sums_;  ///< of the tokens' losses, and their number
};

class Chat : public Task {
 public:
  const char* name() const override { return "chat"; }

  sluice_dtype target_dtype() const override { return SLUICE_INT64; }

  bool admit(sluice_sample& sample, const LabelMap& labels) const override {
    const std::span targets = tokens_in(sample.target);
    if (targets.empty() || targets.size() != tokens_in(sample.input).size() || targets[0] != SLUICE_NO_LABEL)
      throw BadInput("its tokens and its target must be int64 and equally long, with no label at the first place");
    for (const int64_t token : targets) {
      if (token != SLUICE_NO_LABEL && labels.number_of(token) != token)
        throw BadInput("its token ", token, " is not the training set's; use one tokenizer, and no ignore_label");
    }
    return has_any_label(targets.data(), std::ssize(targets));
  }

  std::unique_ptr<Collator> make_collator(const Labelling& labelling, int64_t capacity) const override {
    return std::make_unique<TokenCollator>(labelling.target, capacity);
  }

  bool has_vocabulary() const override { return true; }

  std::string describe(const sluice_sample& sample, const Labelling& labelling) const override {
    return with_answers_marked(sample, labelling);
  }

  bool counts_positions() const override { return true; }

  std::vector<double> sum_labels(const Tensor& /*targets*/, const Labelling& /*labelling*/) const override {
    throw BadInput("it needs classes to balance, and chats have none; remove it, and weight chats by edits instead");
  }

  Tensor answers_in(const Outputs& outputs) const override { return outputs["loss"]; }

  std::vector<FigureName> figure_names(const Labelling& /*labelling*/) const override {
    return {{"perplexity", false}};
  }

  std::unique_ptr<Meter> make_meter(const Labelling& /*labelling*/, Device device) const override {
    return std::make_unique<PerplexityMeter>(device);
  }

  std::vector<Answer> predict(const Outputs& outputs, const Labelling& /*labelling*/,
                              bool with_probabilities) const override {
    if (with_probabilities) throw BadInput("--probabilities needs one answer for each sample; use --table instances");
    // A chat without an answer has a loss of 0.
    const auto spell = [](const Column& losses, int64_t row) {
      return losses.number(row) > 0 ? text(static_cast<float>(std::exp(losses.number(row)))) : "";
    };
    return {{"perplexity", require_answers(outputs, "loss", "loss"), spell}};
  }

  bool has_instances() const override { return true; }
  const Parts& parts() const override {
    static const Parts tokens{
        .name = "token", .plural = "tokens", .wholes = "chats", .signal = "tokens", .have_cards = false};
    return tokens;
  }

  Ranking rank(const Evidence& evidence, const RankingRequest& request) const override {
    return request.of_instances ? rank_tokens(evidence) : rank_chats(evidence);
  }

  /// The tokens, the targets and the four outputs of model.h follow each other, each [rows, length].
  void unpack_logged(std::string_view& bytes, const Labelling& labelling, const char* /*output*/, int64_t length,
                     Batch& batch, Outputs& outputs) const override {
    const Shape shape{batch.size(), length};
    set_slot(batch, SLUICE_INPUTS, take_tensor(bytes, shape, SLUICE_INT64));
    const Tensor targets = take_tensor(bytes, shape, SLUICE_INT64);
    TokenCollator collator(labelling.target, batch.size());
    for (int64_t row = 0; row < batch.size(); ++row) {
      const sluice_sample sample{.index = batch[SLUICE_INDICES].data<int64_t>()[row],
                                 .target = make_array(targets.data<int64_t>() + (row * length), {length})};
      collator.add(sample, row, Curation());
    }
    collator.put_in(batch, batch.size());
    outputs.set(SLUICE_EXPECTED_TOKEN, take_tensor(bytes, shape, SLUICE_INT64).get());
    for (const char* name : {SLUICE_TOKEN_LOSS, SLUICE_EXPECTED_PROBABILITY, SLUICE_TOKEN_ENTROPY})
      outputs.set(name, take_tensor(bytes, shape, SLUICE_FLOAT32).get());
  }

  /// A few tokens take the picture's place, and the second half of them is the answer.
  void make_up_part(sluice_sample& sample, const int64_t* /*label*/, Random& random) const override {
    constexpr int64_t length = 6;
    auto* tokens = allocate<int64_t>(sample, sample.input, {length});
    auto* targets = allocate<int64_t>(sample, sample.target, {length});
    for (int64_t place = 0; place < length; ++place) {
      tokens[place] = random.below(3);
      targets[place] = 2 * place < length ? int64_t{SLUICE_NO_LABEL} : tokens[place];
    }
  }

  void make_up_outputs(const Pass& pass, const Tensor& logits) const override {
    output_next_tokens(pass, call<"aten::transpose.int">(logits, 1, 2));
  }
};

}  // namespace
}  // namespace chats

const Task& chat_task() {
  static const chats::Chat task;
  return task;
}

}  // namespace sluice
