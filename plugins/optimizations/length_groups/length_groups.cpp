#include <sluice/autograd.hpp>

#include "batches/parts.hpp"
#include "dataflow/dataflow.hpp"
#include "grouping.hpp"
#include "lookahead.hpp"

namespace {

using namespace sluice;
using dataflow::Obstacle;

/// With zeros, to the largest extent in each dimension after the first.
void pad_alike(std::vector<Tensor>& pieces) {
  Shape largest = pieces[0].shape();
  for (const Tensor& piece : pieces) {
    for (int d = 1; d < piece.rank(); ++d) largest[d] = std::max(largest[d], piece.size(d));
  }
  for (Tensor& piece : pieces) {
    Shape margins;
    for (int d = piece.rank() - 1; d > 0; --d) margins.insert(margins.end(), {0, largest[d] - piece.size(d)});
    if (!margins.empty()) piece = call<"aten::constant_pad_nd">(piece, margins);
  }
}

class LengthGroups : public Optimization {
 public:
  explicit LengthGroups(const Context& context)
      : run_(context.run()),
        group_cost_(context.has("group_cost") ? context.integer("group_cost")
                    : run_.device == cpu      ? 64
                                              : 4096),
        taken_(Counter::of_taken(context)),
        alike_(Counter::of_passed_on(context, "too little padding to pay for a second group")),
        unaligned_(Counter::of_passed_on(context, "a sample that is empty, or whose inputs differ in length")),
        changing_state_(Counter::of_passed_on(context, "the model changes its own state in each pass")),
        odd_outputs_(Counter::of_passed_on(context, "an output is not one row of fixed shape for each sample")),
        pass_(context, [this](const GraphView& graph, uint32_t flags) { judge(graph, flags); }) {
    for (const Obstacle obstacle : {Obstacle::other_samples, Obstacle::padding, Obstacle::unknown})
      obstacles_.emplace(obstacle, Counter::of_passed_on(context, reason_for(obstacle)));
    const bool has_graph = (run_.model->table->flags & SLUICE_MODEL_RUNS_GRAPHS) != 0;
    if (inactive_if(context, varying_count() == 0, "no input varies in length") ||
        inactive_if(context, run_.data->task == SLUICE_CHAT, "chats have an output for each token") ||
        inactive_if(context, !has_graph, "the model has no graph that shows whether the padding matters")) {
      return;
    }
    wrap(context, SLUICE_SEAM_FORWARD, sized<sluice_forward_seam>(this, callback<&LengthGroups::forward>), next_,
         SLUICE_ORDER_SPLITTING);
    // A batch of under four could be cut into a group of one, and an accelerator's stages may reuse their memory.
    if (run_.device == cpu && run_.batch_size >= 4 && 2 * run_.batch_size <= samples_at_once) {
      wrap(context, SLUICE_SEAM_TRANSFER, sized<sluice_stage_seam>(this, callback<&LengthGroups::attach>), next_stage_,
           SLUICE_ORDER_SPLITTING);
    }
  }

 private:
  /// In evaluation. More would save little more padding.
  static constexpr int64_t samples_at_once = 256;

  /// What the graph for evaluation, or the one for training, allows.
  struct Verdict {
    const Counter* obstacle = nullptr;
    dataflow::Conditions conditions;
    bool embeds_tokens = false;
  };

  int64_t varying_count() const {
    return std::ranges::count_if(std::span(run_.data->inputs, run_.data->input_count), &sluice_input::varies);
  }

  /// Then the model turns what its graph gives for each token into values for each word.
  bool has_words() const { return run_.data->task == SLUICE_TAGS; }

  void judge(const GraphView& graph, uint32_t flags) {
    const dataflow::Dataflow flow(graph);
    if (flow.is_for_one_sample()) return;  // no group is so small
    std::optional<Verdict>& verdict = verdicts_.at(flags & SLUICE_PASS_TRAINING);
    if (verdict) {  // so the model does more than run one graph
      verdict->obstacle = &obstacles_.at(Obstacle::unknown);
      return;
    }
    verdict = {.conditions = flow.conditions()};
    for (int64_t node = 0; node < graph.size() && verdict->obstacle == nullptr; ++node) {
      if (graph.name(node) == "constant" && graph.has(node, SLUICE_NODE_WRITTEN)) verdict->obstacle = &changing_state_;
      if (graph.name(node) != "output" || flow.is_rows(node)) continue;
      if (flow[node].obstacle != Obstacle::none) {
        verdict->obstacle = &obstacles_.at(flow[node].obstacle);
        if (run_.rank == 0 && (flags & SLUICE_PASS_TRAINING) != 0)
          info("length_groups stands aside at ", graph.name(flow.origin_of(node)), ": ",
               reason_for(flow[node].obstacle));
      } else if (std::string_view(graph[node].label) == SLUICE_EMBEDDING && flow.is_embedding_of_tokens(node)) {
        verdict->embeds_tokens = true;
      } else if (!has_words() || !flow.is_embedding_of_tokens(node)) {
        verdict->obstacle = &odd_outputs_;
      }
    }
  }

  /// A graph is first shown when it first runs, which a rehearsal of two samples brings about.
  const Verdict& verdict_for(const sluice_pass& pass, std::span<const int64_t> sorted) {
    std::optional<Verdict>& verdict = verdicts_.at(pass.flags & SLUICE_PASS_TRAINING);
    if (!verdict) {
      const GradMode without_gradients(false);
      const Batch part = batches::part_of(*pass.batch, sorted.last(2), run_, uploads_);
      // The model may need more samples. Any other failure shows again on the whole batch.
      guard([&] { batches::outputs_of(*next_, part, pass.flags | SLUICE_PASS_REHEARSAL); });
    }
    if (!verdict) verdict = {.obstacle = &obstacles_.at(Obstacle::unknown)};
    return *verdict;
  }

  std::vector<int64_t> ends_for(std::vector<int64_t> lengths) const {
    std::ranges::sort(lengths);
    return grouping::cheapest_ends(lengths, group_cost_ * varying_count());
  }

  /// Runs `rows` in groups up to `ends`, and returns the outputs in the batch's order.
  grouping::Outputs run_groups(const sluice_batch& batch, uint32_t flags, std::span<const int64_t> rows,
                               const std::vector<int64_t>& ends, bool embeds_tokens) {
    std::map<std::string, std::vector<Tensor>> pieces;
    int64_t first = 0;
    for (const int64_t end : ends) {
      const Batch part = batches::part_of(batch, rows.subspan(first, end - first), run_, uploads_);
      for (const auto& [name, piece] : batches::outputs_of(*next_, part, flags)) {
        const bool has_tokens = embeds_tokens && !has_words() && name == SLUICE_EMBEDDING &&
                                piece.rank() == 3;  // frozen_cache may have averaged it
        pieces[name].push_back(has_tokens ? batches::TokenMean(*run_.data)(part, piece) : piece);
      }
      first = end;
    }
    std::vector<int64_t> places(rows.size());
    for (int64_t place = 0; place < std::ssize(rows); ++place) places[rows[place]] = place;
    const Tensor index = uploads_.send(Tensor::copy_of(places));
    grouping::Outputs outputs;
    for (auto& [name, all] : pieces) {
      if (has_words()) pad_alike(all);
      outputs[name] = call<"aten::index_select">(cat(all), 0, to(index, all[0].device()));
    }
    return outputs;
  }

  static void hand_over(const sluice_pass& pass, const grouping::Outputs& outputs) {
    for (const auto& [name, values] : outputs) check(pass.output(pass.self, name.c_str(), values.get()));
  }

  void attach(sluice_stream* stream) {
    check(next_stage_->attach(next_stage_->self, stream));
    *stream = make_stream<grouping::Lookahead>(Stream(*stream), lookahead_);
  }

  /// Runs the batch together with those after it, unless an earlier one has. False if it cannot.
  bool run_ahead(const sluice_pass& pass) {
    if (lookahead_ == nullptr || autograd().grad_enabled() != 0 || !lookahead_->is_current(*pass.batch)) return false;
    const auto run_window = [&] {
      const std::vector<int64_t> own = batches::rows_by_length(batches::lengths_of(*pass.batch));
      if (own.size() < 2) return;
      const Verdict& verdict = verdict_for(pass, own);
      if (verdict.obstacle != nullptr) return;
      const Batch all = lookahead_->joined(samples_at_once / run_.batch_size, *run_.data);
      if (all.size() == 0 || !verdict.conditions.hold_for(all)) return;
      const std::vector<int64_t> lengths = batches::lengths_of(all);
      const std::vector<int64_t> ends = ends_for(lengths);
      if (ends.size() == 1) return;
      lookahead_->keep(run_groups(all, pass.flags, batches::rows_by_length(lengths),
                                  grouping::limited(ends, run_.batch_size), verdict.embeds_tokens),
                       all.size());
    };
    if (lookahead_->outputs().empty()) guard(run_window);  // a failure shows again on the batch that causes it
    hand_over(pass, lookahead_->outputs());
    return !lookahead_->outputs().empty();
  }

  /// Null if it has run the pass.
  const Counter* run_in_groups(const sluice_pass& pass) {
    if (run_ahead(pass)) return nullptr;
    const std::vector<int64_t> lengths = batches::lengths_of(*pass.batch);
    const std::vector<int64_t> rows = batches::rows_by_length(lengths);
    const std::vector<int64_t> ends = ends_for(lengths);
    if (ends.size() == 1) return &alike_;
    const Verdict& verdict = verdict_for(pass, rows);
    if (verdict.obstacle != nullptr) return verdict.obstacle;
    if (!verdict.conditions.hold_for(*pass.batch)) return &unaligned_;
    hand_over(pass, run_groups(*pass.batch, pass.flags, rows, ends, verdict.embeds_tokens));
    return nullptr;
  }

  void forward(const sluice_pass* pass) {
    if (lookahead_ != nullptr && (pass->flags & SLUICE_PASS_TRAINING) != 0) lookahead_->note_training();
    const bool is_ordinary = (pass->flags & SLUICE_PASS_REHEARSAL) == 0 && pass->layer == nullptr &&
                             pass->batch->slots[SLUICE_MASKS] == nullptr;
    const Counter* reason = is_ordinary ? run_in_groups(*pass) : nullptr;
    if (is_ordinary) (reason != nullptr ? *reason : taken_).add();
    if (!is_ordinary || reason != nullptr) check(next_->forward(next_->self, pass));
  }

  const sluice_run& run_;
  batches::Uploads uploads_{run_.device};
  int64_t group_cost_;
  Counter taken_;
  Counter alike_;
  Counter unaligned_;
  Counter changing_state_;
  Counter odd_outputs_;
  std::map<Obstacle, Counter> obstacles_;
  GraphPass pass_;
  std::array<std::optional<Verdict>, 2> verdicts_;
  const sluice_forward_seam* next_ = nullptr;
  const sluice_stage_seam* next_stage_ = nullptr;
  grouping::Lookahead* lookahead_ = nullptr;  ///< of the pass over the data that is under way
};

}  // namespace

SLUICE_PLUGIN(LengthGroups, .name = "length_groups",
              .help = "Runs a batch as a few groups of like length, which leaves most of the padding out",
              .accuracy = SLUICE_WITHIN_ROUNDING,
              .options = {{"group_cost", SLUICE_VALUE_INT, "null",
                           "The padded positions that one more group must save; 64 on a CPU, else 4096", 0, 1e9}})
