#include <sluice/batch.hpp>

#include "packed_graph.hpp"
#include "recomputing.hpp"

namespace {

using namespace sluice;
using packing::PackedGraph;

/// A graph's packed copy, and what it takes to run it.
struct Packed {
  std::shared_ptr<PackedGraph> graph;
  std::vector<Tensor> trained;
  uint32_t flags;
  int64_t most_tokens;  ///< at a time
};

class SequencePacking : public Optimization {
 public:
  explicit SequencePacking(const Context& context)
      : run_(context.run()),
        shares_prefixes_(context.flag("share_prefixes")),
        budget_((context.has("max_mb") ? context.real("max_mb")
                 : run_.device == cpu  ? 4096
                                       : 32768) *
                (1 << 20)),
        taken_(Counter::of_taken(context)),
        unproved_(Counter::of_passed_on(context, "a graph whose positions meet otherwise than in causal attention")),
        unaligned_(Counter::of_passed_on(context, "a sample that runs in windows, or whose inputs differ in length")) {
    constexpr uint32_t needed = SLUICE_MODEL_RUNS_GRAPHS | SLUICE_MODEL_VARYING_TARGETS;
    if (inactive_if(context, (run_.model->table->flags & needed) != needed,
                    "the model has no graph with an answer for each token")) {
      return;
    }
    pass_.emplace(context, [this](const GraphView& graph, uint32_t flags) { rewrite(graph, flags); }, order);
    wrap(context, SLUICE_SEAM_FORWARD, sized<sluice_forward_seam>(this, callback<&SequencePacking::forward>), next_);
  }

 private:
  /// After the passes that fuse layers, whose fusions then stay for the batches that this one declines.
  static constexpr int32_t order = SLUICE_ORDER_CACHE - 10;

  void forward(const sluice_pass* pass) {
    batch_ = pass->batch;
    const sluice_status status = next_->forward(next_->self, pass);
    batch_ = nullptr;
    check(status);
  }

  /// Empty unless the graph's inputs are the batch's own rows, with one length for each.
  std::vector<int64_t> lengths_in(const std::vector<Tensor>& inputs, int64_t least_length) const {
    const Tensor all = batch_ != nullptr ? slot(*batch_, SLUICE_INPUT_LENGTHS) : Tensor();
    std::vector<int64_t> lengths;
    for (int64_t row = 0; all && row < all.size(0); ++row) {
      const auto [least, most] = std::ranges::minmax(std::span(all.data<int64_t>() + (row * all.size(1)), all.size(1)));
      const int64_t length = std::max(most, least_length);
      const auto holds_it = [&](const Tensor& input) {
        return input.size(0) == all.size(0) && input.size(1) == inputs[0].size(1) && input.size(1) >= length;
      };
      if (least != most || !std::ranges::all_of(inputs, holds_it)) return {};
      lengths.push_back(length);
    }
    return lengths;
  }

  /// In parts of `most_tokens`. Only the last keeps its activations, which backward frees before it comes to the
  /// others.
  static std::vector<Tensor> run_in_parts(const Packed& packed, const std::vector<Tensor>& inputs,
                                          const std::vector<int64_t>& lengths) {
    std::vector<int64_t> ends{std::ssize(lengths)};
    for (int64_t sample = ends[0] - 1, tokens = 0; sample >= 0; tokens += lengths[sample--]) {
      if (tokens == 0 || tokens + lengths[sample] <= packed.most_tokens) continue;
      ends.insert(ends.begin(), sample + 1);
      tokens = 0;
    }
    std::vector<std::vector<Tensor>> pieces(packed.graph->results().size());
    for (int64_t first = 0; const int64_t end : ends) {
      std::vector<Tensor> rows = inputs;
      for (Tensor& input : rows) input = call<"aten::narrow">(input, 0, first, end - first);
      const auto compute = [graph = packed.graph, flags = packed.flags, rows,
                            own = std::vector(lengths.begin() + first, lengths.begin() + end)](
                               const std::vector<Tensor>& trained) { return graph->run(rows, own, trained, flags); };
      const std::vector<Tensor> outputs =
          end == ends.back() ? compute(packed.trained) : packing::Recomputed::run(compute, packed.trained);
      for (size_t i = 0; i < outputs.size(); ++i) pieces[i].push_back(outputs[i]);
      first = end;
    }
    std::vector<Tensor> outputs(pieces.size());
    std::ranges::transform(pieces, outputs.begin(),
                           [](const auto& all) { return all.size() == 1 ? all[0] : cat(all); });
    return outputs;
  }

  void rewrite(const GraphView& graph, uint32_t flags) {
    if (PackedGraph* copy = PackedGraph::running()) {
      copy->fuse_attentions();
      return;
    }
    const std::optional<packing::Proof> proof = packing::prove(graph);
    if (!proof || !fuse_whole(graph, *proof, flags)) unproved_.add();
  }

  bool fuse_whole(const GraphView& graph, const packing::Proof& proof, uint32_t flags) {
    Packed packed{.graph = std::make_shared<PackedGraph>(graph, proof, run_, shares_prefixes_),
                  .flags = flags & SLUICE_PASS_TRAINING,
                  .most_tokens = static_cast<int64_t>(budget_ / proof.bytes_per_token)};
    const size_t input_count = packed.graph->inputs().size();
    Fusion fusion{.name = "fused::packed_sequences", .results = packed.graph->results()};
    std::ranges::transform(packed.graph->inputs(), std::back_inserter(fusion.arguments), value_of);
    for (const int64_t node : packed.graph->trained()) {
      // By a trained matrix the host knows that this call would hide layers from a signal that follows them.
      if (packed.trained.emplace_back(Tensor::borrow(graph[node].tensor)).rank() > 1 &&
          fusion.arguments.size() == input_count)
        fusion.arguments.push_back(value_of(node));
    }
    for (int64_t node = 0; node < graph.size(); ++node) {
      const std::string_view name = graph.name(node);
      if (name != "constant" && name != "input" && name != "targets" && name != "output")
        fusion.members.push_back(node);
    }
    fusion.call = [this, packed, input_count, least = proof.least_length](const sluice_value* arguments) {
      std::vector<Tensor> inputs(input_count);
      std::transform(arguments, arguments + input_count, inputs.begin(), tensor_in);
      const std::vector<int64_t> lengths = lengths_in(inputs, least);
      (lengths.empty() ? unaligned_ : taken_).add();
      return lengths.empty() ? std::vector<Tensor>() : run_in_parts(packed, inputs, lengths);
    };
    const auto is_computed = [&](int64_t node) { return std::ranges::binary_search(fusion.members, node); };
    return input_count > 0 && std::ranges::all_of(fusion.results, is_computed) && graph.fuse(std::move(fusion));
  }

  const sluice_run& run_;
  bool shares_prefixes_;
  double budget_;  ///< in bytes
  Counter taken_;
  Counter unproved_;
  Counter unaligned_;
  std::optional<GraphPass> pass_;
  const sluice_forward_seam* next_ = nullptr;
  const sluice_batch* batch_ = nullptr;
};

}  // namespace

SLUICE_PLUGIN(SequencePacking, .name = "sequence_packing",
              .help = "Runs a batch's tokens as one row without padding, in which each sample attends only to itself",
              .accuracy = SLUICE_WITHIN_ROUNDING,
              .options = {{"share_prefixes", SLUICE_VALUE_BOOL, "true",
                           "Compute a beginning that samples have in common, such as a system prompt, only once"},
                          {"max_mb", SLUICE_VALUE_FLOAT, "null",
                           "Beyond so many activations, a batch runs in parts that backward computes again; 4,096 on "
                           "a CPU, else 32,768",
                           0, 1e9}})
