#include "packed_graph.hpp"

#include <cmath>
#include <list>

#include "attention.hpp"
#include "kernels/product.hpp"

namespace packing {

using namespace sluice;

namespace {

Tensor all_positions(const Tensor& x) { return call<"aten::flatten.using_ints">(x, 0, 1); }

/// The copies are kept in `lists`.
std::span<sluice_argument> renumbered(std::span<const sluice_argument> given, const std::vector<int64_t>& numbers,
                                      std::list<std::vector<sluice_argument>>& lists) {
  const std::span<sluice_argument> own = lists.emplace_back(given.begin(), given.end());
  for (sluice_argument& argument : own) {
    if (argument.source >= 0) argument.source = numbers[argument.source];
    if (argument.item_count > 0)
      argument.items = renumbered(std::span(argument.items, argument.item_count), numbers, lists).data();
  }
  return own;
}

}  // namespace

PackedGraph::PackedGraph(const GraphView& original, const Proof& proof, const sluice_run& run, bool shares_prefixes)
    : run_(run), shares_prefixes_(shares_prefixes && !proof.draws_random_numbers) {
  copy_nodes(original, proof);
}

void PackedGraph::copy_nodes(const GraphView& original, const Proof& proof) {
  std::vector<int64_t> numbers(original.size());
  const auto add_input = [&](Input kind) {
    kinds_.push_back(kind);
    return graph_.add("input");
  };
  for (int64_t number = 0; number < original.size(); ++number) {
    if (!proof.is_needed[number]) continue;
    const sluice_node& node = original[number];
    const std::string_view name = node.name;
    if (name == "input" || name == "targets") {
      inputs_.push_back(number);
      numbers[number] = add_input(Input::given);
    } else if (proof.counters.contains(number)) {
      numbers[number] = add_input(Input::counter);
    } else if (name == "constant") {
      const Tensor tensor = Tensor::borrow(node.tensor);
      if (tensor.requires_grad()) trained_.push_back(number);
      numbers[number] = tensor.requires_grad() ? add_input(Input::trained) : graph_.add_constant(tensor);
    } else if (name == "output") {
      const int64_t source = node.arguments[0].source;
      if (std::ranges::count(results_, source) > 0) continue;
      results_.push_back(source);
      graph_.add_output(node.label, numbers[source]);
    } else {
      std::list<std::vector<sluice_argument>> lists;
      const std::span<sluice_argument> arguments = renumbered(arguments_of(node), numbers, lists);
      if (proof.attentions.contains(number)) {
        arguments[3] = literal(none);
        windows_[graph_.size()] = proof.attentions.at(number);
      }
      numbers[number] = graph_.add(node.name, arguments, nullptr, node.flags & SLUICE_NODE_NO_GRADIENTS);
    }
  }
}

Layout PackedGraph::lay_out(const std::vector<Tensor>& inputs, const std::vector<int64_t>& lengths) const {
  const auto is_tokens = [](const Tensor& input) { return input.rank() == 2 && input.dtype() == SLUICE_INT64; };
  if (!shares_prefixes_ || !std::ranges::all_of(inputs, is_tokens)) return {lengths, {}};
  std::vector<std::vector<int64_t>> tokens(inputs.size());
  std::ranges::transform(inputs, tokens.begin(), to_vector<int64_t>);
  return {lengths, [&, width = inputs[0].size(1)](int64_t one, int64_t other, int64_t at) {
            return std::ranges::all_of(
                tokens, [&](const auto& all) { return all[(one * width) + at] == all[(other * width) + at]; });
          }};
}

std::vector<Tensor> PackedGraph::run(const std::vector<Tensor>& inputs, const std::vector<int64_t>& lengths,
                                     const std::vector<Tensor>& trained, uint32_t flags) {
  layout_ = std::make_shared<const Layout>(lay_out(inputs, lengths));
  const int64_t samples = std::ssize(lengths);
  const int64_t width = inputs[0].size(1);
  std::vector<int64_t> sources(layout_->size());
  for (int64_t place = 0; place < layout_->size(); ++place)
    sources[place] = (layout_->samples[place] * width) + layout_->positions[place];
  const Tensor from = uploads_.send(Tensor::copy_of(sources));
  std::vector<Tensor> packed;
  auto next_input = inputs.begin();
  auto next_trained = trained.begin();
  for (const Input kind : kinds_) {
    if (kind == Input::trained) packed.push_back(*next_trained++);
    if (kind == Input::counter) packed.push_back(uploads_.send(Tensor::copy_of(layout_->positions)));
    if (kind == Input::given)
      packed.push_back(unsqueeze(call<"aten::index_select">(all_positions(*next_input++), 0, from), 0));
  }

  attended_ = 0;
  running_ = this;
  const sluice_pass pass{.size = sizeof pass, .self = this, .flags = flags, .output = callback<&PackedGraph::collect>};
  const sluice_status status = guard([&] { graph_.run(packed, pass); });
  running_ = nullptr;
  std::vector<Tensor> outputs = std::exchange(outputs_, {});
  check(status);
  if (attended_ != windows_.size())
    throw Error("another optimization has taken over the attention of packed samples; disable one of the two");

  std::vector<int64_t> places(samples * width, layout_->size());  // the padding gets a last row of zeros
  for (int64_t sample = 0; sample < samples; ++sample)
    std::ranges::copy(layout_->sequences[sample].places, places.begin() + (sample * width));
  const Tensor back = uploads_.send(Tensor::copy_of(places));
  for (Tensor& output : outputs) {
    Shape shape = output.shape();
    shape[1] = 1;
    const Tensor rows = all_positions(cat({output, zeros(shape, output.dtype(), run_.device)}, 1));
    output = call<"aten::unflatten.int">(call<"aten::index_select">(rows, 0, back), 0, Shape{samples, width});
  }
  return outputs;
}

Tensor PackedGraph::attend(const sluice_value* arguments, int64_t window) {
  enum Argument : uint8_t { dropout_chance = 4, scale = 6 };
  ++attended_;
  std::array operands{tensor_in(arguments[0]), tensor_in(arguments[1]), tensor_in(arguments[2])};
  const bool is_narrow = std::ranges::count(operands, SLUICE_BFLOAT16, &Tensor::dtype) > 0;
  for (Tensor& operand : operands) operand = is_narrow ? to(operand, SLUICE_BFLOAT16) : operand;
  const int64_t width = operands[0].size(3);
  const Attention work{
      .query = operands[0],
      .key = operands[1],
      .value = operands[2],
      .dropout_chance = arguments[dropout_chance].as.real,
      .scale = arguments[scale].type == SLUICE_VALUE_FLOAT ? arguments[scale].as.real : 1 / std::sqrt(width),
      .window = window,
      .layout = layout_};
  const auto suits = [&](const Tensor& x) {
    return x.on_cpu() && (is_narrow ? !kernels::has_matrix_unit() : x.dtype() == SLUICE_FLOAT32) &&
           x.strides()[3] == 1 && x.size(3) == width;
  };
  const bool takes_kernels = std::ranges::all_of(operands, suits) && work.key.size(1) == work.value.size(1) &&
                             work.query.size(1) % work.key.size(1) == 0 && work.dropout_chance < 1 &&
                             &kernels::routines() != &kernels::baseline_routines;
  return takes_kernels ? attend_with_kernels(work, run_.compute_threads) : attend_with_aten(work);
}

void PackedGraph::fuse_attentions() {
  for (const auto& [node, window] : windows_) {
    const std::span arguments = arguments_of(graph_[node]);
    graph_.fuse(
        {.name = "fused::packed_attention",
         .members = {node},
         .arguments = {arguments.begin(), arguments.end()},
         .results = {node},
         .call = [this, most = window](const sluice_value* given) { return std::vector{attend(given, most)}; }});
  }
}

}  // namespace packing
