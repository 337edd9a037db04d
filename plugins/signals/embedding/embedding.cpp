#include <sluice/embeddings.h>

#include <numeric>
#include <optional>
#include <sluice/functions.hpp>
#include <sluice/listener.hpp>

#include "batches/tokens.hpp"
#include "batches/words.hpp"

namespace {

using namespace sluice;

constexpr int64_t max_width = 768;

/// A count sketch: each value goes into one of max_width sums, with a random sign. It keeps distances as well as a
/// dense random projection does, in one pass and without a matrix. Its seed is fixed, so that runs agree.
class Sketch {
 public:
  Sketch(int64_t width, Device device) {
    const int64_t padded = (width + max_width - 1) / max_width * max_width;
    std::vector<int64_t> order(padded);
    std::vector<float> signs(padded);
    std::iota(order.begin(), order.begin() + width, 0);
    Random random(0);
    for (int64_t left = width; left > 0; --left) {
      std::swap(order[left - 1], order[random.below(left)]);
      signs[left - 1] = random.below(2) == 0 ? 1.0F : -1.0F;
    }
    order_ = to(Tensor::copy_of(order), device);
    signs_ = to(Tensor::copy_of(signs), device);
  }

  Tensor operator()(const Tensor& x) const {
    return sum(reshape(call<"aten::index_select">(x, 1, order_) * signs_, {x.size(0), -1, max_width}), 1);
  }

 private:
  Tensor order_;
  Tensor signs_;  ///< 0 in the padding
};

/// It records early epochs, since a model that has memorized the labels puts each sample among those with its label.
class Embedding : public Signal {
 public:
  explicit Embedding(const Context& context) : token_mean_(*context.run().data) {
    const sluice_data_view& data = *context.run().data;
    const std::span inputs(data.inputs, data.input_count);
    const bool varies = !inputs.empty() && inputs[0].varies != 0;
    is_sequence_ = varies || (data.input.dtype == SLUICE_INT64 && data.input.rank == 1);
    is_recorded_ = data.input.dtype == 0;
    is_of_chats_ = data.task == SLUICE_CHAT;
    if (data.task == SLUICE_TAGS) words_.emplace(context.run().device);
  }

  void on_start(const Event& event) { first_epoch_ = static_cast<int64_t>(event.value); }

  void on_batch(const Event& event) {
    if (is_of_chats_ && !event.find_output(SLUICE_EMBEDDING)) return;  // they are ranked and compared without any
    // A Recorder gives embeddings only where it wants them kept.
    const Tensor given = is_recorded_ ? event.find_output(SLUICE_EMBEDDING) : embedding_if_due(event);
    if (!given) return;
    const Tensor x = to(detach(given), SLUICE_FLOAT32);
    const bool has_words = words_ && x.rank() == 3;
    record(event, SLUICE_PER_EMBEDDING, has_words ? words_->means(*event.batch, x) : as_rows(event, x), SLUICE_INT16);
    if (has_words && event.slot(SLUICE_INSTANCE_IDS))
      record(event, SLUICE_PER_INSTANCE_EMBEDDING, words_->rows(*event.batch, x), SLUICE_INT8);
  }

 private:
  void record(const Event& event, int32_t per, Tensor rows, sluice_dtype dtype) {
    if (rows.size(1) > max_width) {
      if (!sketch_) sketch_.emplace(rows.size(1), rows.device());
      rows = (*sketch_)(rows);
    }
    const Tensor largest = call<"aten::clamp_min">(call<"aten::amax">(call<"aten::abs">(rows), 1), 1e-30);
    const Tensor scale = largest / (dtype == SLUICE_INT8 ? INT8_MAX : INT16_MAX);
    const Tensor steps = call<"aten::nan_to_num">(call<"aten::round">(rows / unsqueeze(scale, 1)));
    check(event.record(event.self, per, "embedding", to(steps, dtype).get()));
    check(event.record(event.self, per, "scale", scale.get()));
  }

  Tensor embedding_if_due(const Event& event) const {
    if (!first_epoch_ || event.epoch > *first_epoch_ + 1) return {};
    const Tensor given = embedding_of(event);
    // What does not learn would only be the same again.
    return event.epoch > *first_epoch_ && event.training != 0 && !given.requires_grad() ? Tensor() : given;
  }

  Tensor embedding_of(const Event& event) const {
    Tensor inputs = event.slot(SLUICE_INPUTS);
    if (Tensor own = event.find_output(SLUICE_EMBEDDING)) {
      if (own.rank() > 0 && own.size(0) == inputs.size(0)) return own;
      throw BadInput("the model's output \"embedding\" has the shape ", own.shape(), ", but needs a row for each of ",
                     inputs.size(0), " samples; change the model, or remove this signal");
    }
    if (is_sequence_)
      throw BadInput(
          "the model has no output named \"embedding\"; give it one of [samples, width], or remove this signal");
    return inputs;
  }

  Tensor as_rows(const Event& event, const Tensor& x) const {
    return is_sequence_ && x.rank() == 3 ? token_mean_(*event.batch, x) : reshape(x, {x.size(0), -1});
  }

  bool is_sequence_;
  bool is_recorded_;
  bool is_of_chats_;
  batches::TokenMean token_mean_;
  std::optional<batches::Words> words_;  ///< for tags
  std::optional<int64_t> first_epoch_;   ///< empty outside a training run
  std::optional<Sketch> sketch_;
};

}  // namespace

SLUICE_PLUGIN(Embedding, .name = "embedding",
              .help = "What the model makes of each sample in the first two epochs, to find those that are alike")
