#include "graph/graph.hpp"

#include <set>

#include "abi/sizes.hpp"

namespace sluice {
namespace {

const sluice_graph_seam* graph_seam = nullptr;

sluice_status rewrite_nothing(void* /*self*/, sluice_graph* /*graph*/, uint32_t /*flags*/) { return SLUICE_OK; }

}  // namespace

sluice_graph_seam default_graph_seam() {
  return sized<sluice_graph_seam>(
      nullptr, rewrite_nothing, +[](void* /*self*/, int32_t /*why*/) -> sluice_status { return SLUICE_OK; });
}

void bind_graphs(const sluice_graph_seam* seam) { graph_seam = seam; }

bool graphs_are_rewritten() { return graph_seam != nullptr && graph_seam->rewrite != rewrite_nothing; }

void note_unfused(const sluice_pass& pass, int32_t why) {
  if (graph_seam != nullptr && (pass.flags & SLUICE_PASS_REHEARSAL) == 0)
    check(graph_seam->unfused(graph_seam->self, why));
}

const sluice_graphs& graph_table() {
  static const sluice_graphs table{
      .size = sizeof table,
      .create = [](sluice_graph** graph) { return guard([&] { *graph = new sluice_graph; }); },
      .release = [](sluice_graph* graph) { delete graph; },
      .add =
          [](sluice_graph* graph, const sluice_node* node) {
            return guard([&] { graph->add(read_sized<sluice_node>(node, "sluice_node")); });
          },
      .count = [](const sluice_graph* graph) -> int64_t { return std::ssize(graph->nodes()); },
      .node =
          [](const sluice_graph* graph, int64_t number) {
            return number >= 0 && number < std::ssize(graph->nodes()) ? &graph->nodes()[number].shown : nullptr;
          },
      .run =
          [](sluice_graph* graph, sluice_tensor* const* inputs, int64_t count, const sluice_pass* pass) {
            return guard([&] { graph->run({inputs, static_cast<size_t>(count)}, *pass); });
          },
      .fuse =
          [](sluice_graph* graph, const sluice_fusion* fusion, int32_t* done) {
            return guard([&] { *done = graph->fuse(read_sized<sluice_fusion>(fusion, "sluice_fusion")) ? 1 : 0; });
          }};
  return table;
}

}  // namespace sluice

using namespace sluice;

void sluice_graph::add(const sluice_node& given) {
  if (schedule_ || !steps_.empty()) throw Error("a graph cannot grow once it has run");
  const int64_t number = std::ssize(nodes_);
  const std::vector<int64_t> sources = nodes_.emplace_back(given).sources;
  if (std::ranges::any_of(sources, [&](int64_t source) { return source >= number; })) {
    nodes_.pop_back();
    throw BadInput("a node uses a value that comes after it");
  }
  for (const int64_t source : sources) {
    Node& read = nodes_[source];
    read.readers.push_back(number);
    read.shown.readers = read.readers.data();
    read.shown.reader_count = std::ssize(read.readers);
  }
}

void sluice_graph::check_fusion(const Fused& fused) const {
  const auto is_member = [&](int64_t number) { return std::ranges::binary_search(fused.members, number); };
  const auto computes = [&](int64_t number) {
    if (number < 0 || number >= std::ssize(nodes_)) return false;
    const Node::Kind kind = nodes_[number].kind;
    return kind == Node::Kind::call || kind == Node::Kind::item || kind == Node::Kind::arithmetic;
  };
  const auto is_read_from_outside = [&](int64_t number) {
    return number < std::ssize(nodes_) && !is_member(number) && std::ranges::any_of(nodes_[number].readers, is_member);
  };
  if (!std::ranges::all_of(fused.members, computes) || std::ranges::adjacent_find(fused.members) != fused.members.end())
    throw Error("its members must be different nodes that compute something");
  if (fused.results.empty() || !std::ranges::all_of(fused.results, is_member))
    throw Error("its results must be one or more of its members");
  if (!std::ranges::all_of(sources_of(fused.arguments.all()), is_read_from_outside))
    throw Error("its arguments must be what its members read from other nodes");
}

void sluice_graph::undo_fusions_cut_by(const std::vector<int64_t>& members) {
  std::set<int64_t> freed;
  // A fusion comes before those that it holds, which go with it.
  fusions_.remove_if([&](const Fused& earlier) {
    const auto shared = std::ranges::count_if(
        earlier.members, [&](int64_t number) { return std::ranges::binary_search(members, number); });
    const bool goes = (shared > 0 && shared < std::ssize(earlier.members)) || freed.contains(earlier.members[0]);
    if (goes) freed.insert(earlier.members.begin(), earlier.members.end());
    return goes;
  });
  for (const int64_t number : freed) nodes_[number].shown.flags &= ~uint32_t{SLUICE_NODE_FUSED};
}

bool sluice_graph::fuse(const sluice_fusion& given) {
  if (given.name == nullptr || given.call == nullptr || given.release == nullptr)
    throw Error("a fusion needs a name, `call` and `release`");
  std::list<Fused> made(1);
  Fused& fused = made.front();
  fused.table = given;
  fused.owner.reset(given.self, given.release);
  within(given.name, [&] {
    if (!schedule_) throw Error("nodes can be fused only inside the seam's `rewrite`");
    if (!std::string_view(given.name).starts_with("fused::")) throw Error("its name must start with \"fused::\"");
    fused.members.assign(given.members, given.members + given.member_count);
    std::ranges::sort(fused.members);
    fused.results.assign(given.results, given.results + given.result_count);
    for (const sluice_argument& argument : std::span(given.arguments, given.argument_count))
      fused.arguments.add(argument);
    check_fusion(fused);
  });
  if (!schedule_->gather(fused.members, fused.results)) return false;
  undo_fusions_cut_by(fused.members);
  fused.op = backend::describe_own_operator(given.name, given.argument_count, given.result_count);
  for (const int64_t member : fused.members) {
    uint32_t& flags = nodes_[member].shown.flags;
    flags |= SLUICE_NODE_FUSED;
    fused.has_gradients = fused.has_gradients || (flags & SLUICE_NODE_NO_GRADIENTS) == 0;
  }
  fusions_.splice(fusions_.begin(), made);
  return true;
}

void sluice_graph::rewrite(uint32_t pass_flags) {
  if (is_rewritten_ || !graphs_are_rewritten()) return;
  is_rewritten_ = true;
  schedule_.emplace(nodes_);
  const sluice_status status = graph_seam->rewrite(graph_seam->self, this, pass_flags);
  plan_steps();
  schedule_.reset();
  check(status);
}

void sluice_graph::plan_steps() {
  steps_.assign(nodes_.size(), {});
  std::vector<size_t> places(nodes_.size());
  for (size_t place = 0; place < steps_.size(); ++place) {
    steps_[place].node = schedule_ ? schedule_->order()[place] : static_cast<int64_t>(place);
    places[steps_[place].node] = place;
  }
  for (int64_t number = 0; number < std::ssize(nodes_); ++number) {
    size_t last = places[number];
    for (const int64_t reader : nodes_[number].readers) last = std::max(last, places[reader]);
    steps_[last].last_uses.push_back(number);
  }
  // A later fusion holds the earlier ones that it overlaps, and the list has it first.
  for (const Fused& fused : fusions_) {
    const auto place_of = [&](int64_t member) { return places[member]; };
    steps_[place_of(std::ranges::min(fused.members, {}, place_of))].fusions.push_back(&fused);
  }
}
