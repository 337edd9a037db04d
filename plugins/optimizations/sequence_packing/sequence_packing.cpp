#include <cmath>
#include <list>
#include <sluice/batch.hpp>

#include "attention.hpp"
#include "batches/uploads.hpp"
#include "kernels/product.hpp"
#include "proof.hpp"

namespace {

using namespace sluice;
using packing::Layout;

/// A copy of a model's graph that takes one row, and the numbers of the positions as further inputs.
struct PackedGraph {
  PackedGraph(const GraphView& original, const packing::Proof& proof)
      : may_share(!proof.draws_random_numbers), least_length(proof.least_length) {
    std::vector<int64_t> numbers(original.size());
    std::list<std::vector<sluice_argument>> lists;
    const std::function<std::span<sluice_argument>(std::span<const sluice_argument>)> renumbered = [&](auto given) {
      const std::span<sluice_argument> own = lists.emplace_back(given.begin(), given.end());
      for (sluice_argument& argument : own) {
        if (argument.source >= 0) argument.source = numbers[argument.source];
        if (argument.item_count > 0) argument.items = renumbered(std::span(argument.items, argument.item_count)).data();
      }
      return own;
    };
    for (int64_t number = 0; number < original.size(); ++number) {
      if (!proof.is_needed[number]) continue;
      const sluice_node& node = original[number];
      const std::string_view name = node.name;
      if (name == "input" || name == "targets" || proof.counters.contains(number)) {
        is_counter.push_back(proof.counters.contains(number));
        if (!is_counter.back()) inputs.push_back(number);
        numbers[number] = graph.add("input");
      } else if (name == "constant") {
        numbers[number] = graph.add_constant(Tensor::borrow(node.tensor));
      } else if (name == "output") {
        const int64_t source = node.arguments[0].source;
        if (std::ranges::count(results, source) > 0) continue;
        results.push_back(source);
        graph.add_output(node.label, numbers[source]);
      } else {
        const std::span<sluice_argument> arguments = renumbered(arguments_of(node));
        if (proof.attentions.contains(number)) {
          arguments[3] = literal(none);
          windows[graph.size()] = proof.attentions.at(number);
        }
        numbers[number] = graph.add(node.name, arguments, nullptr, node.flags & SLUICE_NODE_NO_GRADIENTS);
      }
    }
  }

  Graph graph;
  std::vector<bool> is_counter;        ///< for each of its inputs
  std::map<int64_t, int64_t> windows;  ///< of its attentions
  std::vector<int64_t> inputs;         ///< nodes of the original, as are the next
  std::vector<int64_t> results;
  bool may_share;
  int64_t least_length;
};

class SequencePacking : public Optimization {
 public:
  explicit SequencePacking(const Context& context)
      : run_(context.run()),
        shares_prefixes_(context.flag("share_prefixes")),
        taken_(Counter::of_taken(context)),
        unproved_(Counter::of_passed_on(context, "positions meet otherwise than in causal attention")),
        unaligned_(Counter::of_passed_on(context, "a sample whose inputs differ in length, or that runs in parts")) {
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

  /// The run of a packed graph that is under way.
  struct Running {
    PackedGraph* packed;
    std::shared_ptr<const Layout> layout;
    size_t attended = 0;
    std::vector<Tensor> outputs;
    void output(const char* /*name*/, sluice_tensor* tensor) { outputs.push_back(Tensor::borrow(tensor)); }
  };

  void forward(const sluice_pass* pass) {
    batch_ = pass->batch;
    const sluice_status status = next_->forward(next_->self, pass);
    batch_ = nullptr;
    running_.reset();
    check(status);
  }

  /// Empty unless the graph's inputs are the batch's own rows, with one length for each.
  std::vector<int64_t> lengths_in(const std::vector<Tensor>& inputs) const {
    const Tensor all = batch_ != nullptr ? slot(*batch_, SLUICE_INPUT_LENGTHS) : Tensor();
    std::vector<int64_t> lengths;
    for (int64_t row = 0; all && row < all.size(0); ++row) {
      const auto [least, most] = std::ranges::minmax(std::span(all.data<int64_t>() + (row * all.size(1)), all.size(1)));
      const auto holds_it = [&, length = most](const Tensor& input) {
        return input.size(0) == all.size(0) && input.size(1) == inputs[0].size(1) && input.size(1) >= length;
      };
      if (least != most || !std::ranges::all_of(inputs, holds_it)) return {};
      lengths.push_back(most);
    }
    return lengths;
  }

  Layout lay_out(const PackedGraph& packed, const std::vector<Tensor>& inputs,
                 const std::vector<int64_t>& lengths) const {
    const auto is_tokens = [](const Tensor& input) { return input.rank() == 2 && input.dtype() == SLUICE_INT64; };
    if (!shares_prefixes_ || !packed.may_share || !std::ranges::all_of(inputs, is_tokens)) return {lengths, {}};
    std::vector<std::vector<int64_t>> tokens(inputs.size());
    std::ranges::transform(inputs, tokens.begin(), to_vector<int64_t>);
    return {lengths, [&, width = inputs[0].size(1)](int64_t one, int64_t other, int64_t at) {
              return std::ranges::all_of(
                  tokens, [&](const auto& all) { return all[(one * width) + at] == all[(other * width) + at]; });
            }};
  }

  std::vector<Tensor> run_packed(PackedGraph& packed, const sluice_value* arguments, uint32_t flags) {
    std::vector<Tensor> given(packed.inputs.size());
    std::transform(arguments, arguments + given.size(), given.begin(), tensor_in);
    const auto layout = std::make_shared<const Layout>(lay_out(packed, given, lengths_in(given)));
    (layout->size() < packed.least_length ? unaligned_ : taken_).add();
    if (layout->size() < packed.least_length) return {};

    const int64_t samples = given[0].size(0);
    const int64_t width = given[0].size(1);
    std::vector<int64_t> sources(layout->size());
    for (int64_t place = 0; place < layout->size(); ++place)
      sources[place] = (layout->samples[place] * width) + layout->positions[place];
    const Tensor from = uploads_.send(Tensor::copy_of(sources));
    std::vector<Tensor> inputs;
    for (auto next = given.begin(); const bool is_counter : packed.is_counter) {
      inputs.push_back(is_counter ? uploads_.send(Tensor::copy_of(layout->positions))
                                  : unsqueeze(call<"aten::index_select">(rows_of(*next++), 0, from), 0));
    }
    Running& running = running_.emplace(&packed, layout);
    packed.graph.run(inputs,
                     sized<sluice_pass>(&running, flags & SLUICE_PASS_TRAINING, batch_, callback<&Running::output>));
    if (running.attended != packed.windows.size())
      throw Error("another optimization has taken over the attention of packed samples; disable one of the two");

    std::vector<int64_t> places(samples * width, layout->size());  // the padding gets a last row of zeros
    for (int64_t sample = 0; sample < samples; ++sample)
      std::ranges::copy(layout->sequences[sample].places, places.begin() + (sample * width));
    const Tensor back = uploads_.send(Tensor::copy_of(places));
    std::vector<Tensor> outputs = std::move(running.outputs);
    running_.reset();
    for (Tensor& output : outputs) {
      Shape shape = output.shape();
      shape[1] = 1;
      const Tensor rows = rows_of(cat({output, zeros(shape, output.dtype(), run_.device)}, 1));
      output = call<"aten::unflatten.int">(call<"aten::index_select">(rows, 0, back), 0, Shape{samples, width});
    }
    return outputs;
  }

  static Tensor rows_of(const Tensor& x) { return call<"aten::flatten.using_ints">(x, 0, 1); }

  Tensor attend(const sluice_value* arguments, int64_t window) {
    enum Argument : uint8_t { dropout_chance = 4, scale = 6 };
    if (!running_) throw Error("a packed graph runs outside of its pass");
    ++running_->attended;
    std::array operands{tensor_in(arguments[0]), tensor_in(arguments[1]), tensor_in(arguments[2])};
    const bool is_narrow = std::ranges::count(operands, SLUICE_BFLOAT16, &Tensor::dtype) > 0;
    for (Tensor& operand : operands) operand = is_narrow ? to(operand, SLUICE_BFLOAT16) : operand;
    const auto& [query, key, value] = operands;
    const double factor =
        arguments[scale].type == SLUICE_VALUE_FLOAT ? arguments[scale].as.real : 1 / std::sqrt(query.size(3));
    const packing::Attention work{query,  key,    value,           arguments[dropout_chance].as.real,
                                  factor, window, running_->layout};
    const auto suits = [&](const Tensor& x) {
      return x.on_cpu() && (is_narrow ? !kernels::has_matrix_unit() : x.dtype() == SLUICE_FLOAT32) &&
             x.strides()[3] == 1 && x.size(3) == work.query.size(3);
    };
    const bool takes_kernels = std::ranges::all_of(operands, suits) && key.size(1) == value.size(1) &&
                               query.size(1) % key.size(1) == 0 && work.dropout_chance < 1 &&
                               &kernels::routines() != &kernels::baseline_routines;
    return takes_kernels ? packing::attend_with_kernels(work, run_.compute_threads) : packing::attend_with_aten(work);
  }

  /// The packed graph comes through the seam too, as it first runs.
  void fuse_attentions(const GraphView& graph, const PackedGraph& packed) {
    for (const auto& [node, window] : packed.windows) {
      const std::span arguments = arguments_of(graph[node]);
      graph.fuse(
          {.name = "fused::packed_attention",
           .members = {node},
           .arguments = {arguments.begin(), arguments.end()},
           .results = {node},
           .call = [this, most = window](const sluice_value* given) { return std::vector{attend(given, most)}; }});
    }
  }

  void rewrite(const GraphView& graph, uint32_t flags) {
    if (running_) {
      fuse_attentions(graph, *running_->packed);
      return;
    }
    const std::optional<packing::Proof> proof = packing::prove(graph);
    if (!proof || !fuse_whole(graph, std::make_shared<PackedGraph>(graph, *proof), flags)) unproved_.add();
  }

  bool fuse_whole(const GraphView& graph, const std::shared_ptr<PackedGraph>& packed, uint32_t flags) {
    Fusion fusion{.name = "fused::packed_sequences", .results = packed->results};
    std::ranges::transform(packed->inputs, std::back_inserter(fusion.arguments), value_of);
    std::optional<int64_t> trained;
    for (int64_t node = 0; node < graph.size(); ++node) {
      const std::string_view name = graph.name(node);
      if (name == "constant") {
        const Tensor tensor = Tensor::borrow(graph[node].tensor);
        if (tensor.requires_grad() && tensor.rank() > 1 && graph[node].reader_count > 0) trained = node;
      } else if (name != "input" && name != "targets" && name != "output") {
        fusion.members.push_back(node);
      }
    }
    // By a trained matrix the host knows that this call would hide layers from a signal that follows them.
    if (trained) fusion.arguments.push_back(value_of(*trained));
    fusion.call = [this, packed, flags](const sluice_value* arguments) {
      return run_packed(*packed, arguments, flags);
    };
    const auto is_computed = [&](int64_t node) { return std::ranges::binary_search(fusion.members, node); };
    return !packed->inputs.empty() && std::ranges::all_of(fusion.results, is_computed) && graph.fuse(std::move(fusion));
  }

  const sluice_run& run_;
  batches::Uploads uploads_{run_.device};
  bool shares_prefixes_;
  Counter taken_;
  Counter unproved_;
  Counter unaligned_;
  std::optional<GraphPass> pass_;
  const sluice_forward_seam* next_ = nullptr;
  const sluice_batch* batch_ = nullptr;
  std::optional<Running> running_;
};

}  // namespace

SLUICE_PLUGIN(SequencePacking, .name = "sequence_packing",
              .help = "Runs a batch's tokens as one row without padding, in which each sample attends only to itself",
              .accuracy = SLUICE_WITHIN_ROUNDING,
              .options = {{"share_prefixes", SLUICE_VALUE_BOOL, "true",
                           "Compute a beginning that samples have in common, such as a system prompt, only once"}})
