#include "tasks/tags/tags.hpp"

#include <sluice/embeddings.h>

#include <sluice/functions.hpp>
#include <sluice/model.hpp>

#include "tasks/class_counts.hpp"
#include "tasks/logged_bytes.hpp"
#include "tasks/tags/entity_meter.hpp"
#include "tasks/tags/word_ranking.hpp"

namespace sluice {
namespace {

class WordCollator : public Collator {
 public:
  using Collator::Collator;

  bool add(const sluice_sample& sample, int64_t row, const Curation& curation) override {
    const std::vector<int64_t> tags = edited_tags(sample, curation);
    if (!has_any_label(tags.data(), std::ssize(tags))) return false;
    targets_.add(make_array(tags.data(), {std::ssize(tags)}));
    for (int64_t word = 0; word < std::ssize(tags); ++word) {
      if (tags[word] != SLUICE_NO_LABEL) words_.add(sample, row, word, tags[word]);
    }
    return true;
  }

  void put_in(Batch& batch, int64_t rows) const override {
    Collator::put_in(batch, rows);
    words_.put_in(batch);
  }

  // Data without tags has its numbers of words too.
  void add_context(const sluice_sample& sample) override { lengths_.push_back(sample.target.shape[0]); }
  void put_context_in(Batch& batch) const override {
    if (!batch[SLUICE_TARGETS]) set_field(batch, SLUICE_TARGET_LENGTHS, Tensor::copy_of(lengths_), SLUICE_FIELD_ON_CPU);
  }

 private:
  InstanceList words_;
  std::vector<int64_t> lengths_;
};

class Tags : public Task {
 public:
  const char* name() const override { return "tags"; }

  sluice_dtype target_dtype() const override { return SLUICE_INT64; }

  bool admit(sluice_sample& sample, const LabelMap& labels) const override {
    if (sample.target.rank != 1) throw BadInput("its target has the shape ", shape_of(sample.target), ", not [words]");
    sample.target.data =
        labels.numbers_of_parts(sample, static_cast<const int64_t*>(sample.target.data), sample.target.shape[0]);
    return true;
  }

  ArrayType target_type(const sluice_sample& /*sample*/) const override { return {SLUICE_INT64, {SLUICE_VARIES}}; }

  std::unique_ptr<Collator> make_collator(const Labelling& labelling, int64_t capacity) const override {
    return std::make_unique<WordCollator>(labelling.target, capacity);
  }

  bool has_partial_labels(const Labelling& /*labelling*/) const override { return true; }
  bool counts_positions() const override { return true; }

  std::vector<double> sum_labels(const Tensor& targets, const Labelling& labelling) const override {
    return count_classes(targets, labelling);
  }

  Tensor answers_in(const Outputs& outputs) const override { return outputs["logits"]; }

  std::vector<FigureName> figure_names(const Labelling& labelling) const override { return entity_figures(labelling); }

  std::unique_ptr<Meter> make_meter(const Labelling& labelling, Device /*device*/) const override {
    return make_entity_meter(labelling);
  }

  std::pair<Tensor, Tensor> to_measure(const Batch& batch, const Outputs& outputs) const override {
    return {outputs["logits"] ? argmax(outputs["logits"], 1) : Tensor(), batch[SLUICE_TARGETS]};
  }

  std::vector<Answer> predict(const Outputs& outputs, const Labelling& labelling,
                              bool with_probabilities) const override {
    return predict_classes(outputs, labelling, with_probabilities);
  }

  bool has_instances() const override { return true; }
  const Parts& parts() const override {
    static const Parts words{.name = "word",
                             .plural = "words",
                             .wholes = "sentences",
                             .signal = "classification",
                             .are_judged = true,
                             .are_words = true};
    return words;
  }

  Ranking rank(const Evidence& evidence, const RankingRequest& request) const override {
    return request.of_instances ? rank_words(evidence) : rank_sentences(evidence);
  }

  Json preview(const sluice_sample& sample, std::optional<int64_t> /*instance*/, const Curation* edits) const override {
    return {{"tags", edited_tags(sample, edits != nullptr ? *edits : Curation())}};
  }

  /// Each sentence's number of words, and the width of a word's embedding or 0. Then come the tags, the logits and
  /// the embeddings, each padded to `answer_width` words.
  void unpack_logged(std::string_view& bytes, const Labelling& labelling, const char* output, int64_t answer_width,
                     Batch& batch, Outputs& outputs) const override {
    const int64_t rows = batch.size();
    const Tensor counts = take_tensor(bytes, {rows + 1}, SLUICE_INT64);
    const Tensor tags = take_tensor(bytes, {rows, answer_width}, SLUICE_INT64);
    WordCollator collator(labelling.target, rows);
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t words = std::clamp<int64_t>(counts.data<int64_t>()[row], 0, answer_width);
      const sluice_sample sample{.index = batch[SLUICE_INDICES].data<int64_t>()[row],
                                 .target = make_array(tags.data<int64_t>() + (row * answer_width), {words})};
      if (!collator.add(sample, row, Curation())) collator.add_placeholder(sample);
    }
    collator.put_in(batch, rows);
    const Tensor logits = take_tensor(bytes, {rows, answer_width, labelling.class_count()}, SLUICE_FLOAT32);
    outputs.set(output, call<"aten::transpose.int">(logits, 1, 2).get());
    if (const int64_t width = counts.data<int64_t>()[rows]; width > 0)
      outputs.set(SLUICE_EMBEDDING, take_tensor(bytes, {rows, answer_width, width}, SLUICE_FLOAT32).get());
  }
  /// The first tokens stand in for the words, which are never more.
  void make_up_outputs(const Pass& pass, const Tensor& logits) const override {
    Task::make_up_outputs(pass, call<"aten::narrow">(logits, 2, 0, pass.targets().size(1)));
  }
};

}  // namespace

std::vector<int64_t> edited_tags(const sluice_sample& sample, const Curation& curation) {
  if (sample.target.dtype != SLUICE_INT64) return {};
  const auto* given = static_cast<const int64_t*>(sample.target.data);
  std::vector<int64_t> tags(given, given + sample.target.shape[0]);
  if (curation.parts.empty() && curation.discarded_instances.empty()) return tags;
  for (int64_t word = 0; word < std::ssize(tags); ++word) {
    tags[word] = curation.edit_of_part(sample.index, word).label.value_or(tags[word]);
    if (curation.discarded_instances.contains({sample.index, word})) tags[word] = SLUICE_NO_LABEL;
  }
  return tags;
}

const Task& tags_task() {
  static const Tags task;
  return task;
}

}  // namespace sluice
