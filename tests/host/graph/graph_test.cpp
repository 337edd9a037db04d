#include "graph/graph.hpp"

#include "support.hpp"

namespace sluice {
namespace {

/// A graph of one input, [1, 2], with one fusion to try. The fused call gives 7s, so that a test can tell that it ran.
class Fusing {
 public:
  int64_t add(const char* name, const std::vector<sluice_argument>& arguments) { return graph_.add(name, arguments); }
  int64_t add(const char* name, int64_t source) { return add(name, std::vector{value_of(source)}); }
  int64_t add(const char* name, int64_t first, int64_t second) {
    return add(name, std::vector{value_of(first), value_of(second)});
  }
  /// Doubles its values through a view.
  void write_to(int64_t node) { add("aten::mul_.Scalar", {value_of(add("aten::alias", node)), literal(2)}); }

  std::vector<float> run(int64_t output, const std::vector<int64_t>& members, const std::vector<int64_t>& results) {
    fusion_ = {.name = "fused::test", .members = members, .results = results};
    fusion_.call = [this](const sluice_value* /*arguments*/) {
      return std::vector(declines ? 0 : fusion_.results.size(), ones({2}) * 7);
    };
    fusion_.observe = [this](const std::vector<Tensor>& given) { observed = to_vector<float>(given[0]); };
    graph_.add_output("y", output);
    const auto seam = sized<sluice_graph_seam>(this, callback<&Fusing::rewrite>, default_graph_seam().unfused);
    bind_graphs(&seam);
    const sluice_status status = guard([&] {
      graph_.run({Tensor::copy_of(std::vector<float>{1, 2})},
                 sized<sluice_pass>(this, 0U, nullptr, callback<&Fusing::keep>));
    });
    bind_graphs(nullptr);
    check(status);
    return output_;
  }

  bool declines = false;
  bool is_fused = false;
  std::vector<float> observed;

 private:
  void rewrite(sluice_graph* /*graph*/, uint32_t /*flags*/) { is_fused = graph_.fuse(fusion_); }
  void keep(const char* /*name*/, sluice_tensor* tensor) { output_ = to_vector<float>(Tensor::borrow(tensor)); }

  Graph graph_;
  Fusion fusion_{};
  std::vector<float> output_;

 public:
  const int64_t x = graph_.add("input");
};

using Values = std::vector<float>;

TEST(graph, a_fusion_runs_in_place_of_its_members_unless_it_declines) {
  for (const bool declines : {false, true}) {
    Fusing g;
    g.declines = declines;
    const int64_t first = g.add("aten::neg", g.x);
    const int64_t between = g.add("aten::square", g.x);
    const int64_t last = g.add("aten::mul.Tensor", first, between);
    EXPECT_EQ(g.run(g.add("aten::add.Tensor", last, g.x), {first, last}, {last}),
              (declines ? Values{0, -6} : Values{8, 9}));
    EXPECT_EQ(g.observed, (declines ? Values{-1, -8} : Values{}));
  }
}

TEST(graph, a_value_that_another_node_needs_must_be_a_result) {
  for (const bool is_result : {false, true}) {
    Fusing g;
    const int64_t first = g.add("aten::neg", g.x);
    const int64_t last = g.add("aten::square", first);
    const std::vector<int64_t> members{first, last};
    EXPECT_EQ(g.run(g.add("aten::add.Tensor", first, last), members, is_result ? members : std::vector{last}),
              (is_result ? Values{14, 14} : Values{0, 2}));
  }
}

TEST(graph, members_on_both_sides_of_a_write_to_what_they_read_stay_apart) {
  Fusing g;
  const int64_t first = g.add("aten::neg", g.x);
  g.write_to(g.x);
  const int64_t last = g.add("aten::add.Tensor", first, g.x);
  EXPECT_EQ(g.run(last, {first, last}, {last}), (Values{1, 2}));
  EXPECT_FALSE(g.is_fused);
}

TEST(graph, a_write_that_only_the_first_member_could_notice_moves_behind_them) {
  Fusing g;
  g.declines = true;
  const int64_t first = g.add("aten::neg", g.x);
  g.write_to(g.x);
  const int64_t last = g.add("aten::square", first);
  EXPECT_EQ(g.run(g.add("aten::add.Tensor", last, g.x), {first, last}, {last}), (Values{3, 8}));
  EXPECT_TRUE(g.is_fused);
}

TEST(graph, a_member_may_not_write_to_memory_from_outside) {
  Fusing g;
  const int64_t first = g.add("aten::neg_", g.x);
  const int64_t last = g.add("aten::square", first);
  EXPECT_EQ(g.run(g.add("aten::add.Tensor", last, g.x), {first, last}, {last}), (Values{0, 2}));
}

TEST(graph, a_result_may_not_be_a_view_of_memory_that_is_written_later) {
  Fusing g;
  const int64_t view = g.add("aten::alias", g.x);
  g.write_to(g.x);
  EXPECT_EQ(g.run(view, {view}, {view}), (Values{2, 4}));
}

TEST(graph, random_draws_keep_their_order) {
  for (const char* between : {"aten::rand_like", "aten::ones_like"}) {
    Fusing g;
    const int64_t first = g.add("aten::rand_like", g.x);
    g.add(between, g.x);
    const int64_t last = g.add("aten::rand_like", first);
    g.run(last, {first, last}, {last});
    EXPECT_EQ(g.is_fused, std::string_view(between) == "aten::ones_like");
  }
}

TEST(graph, a_wrong_node_or_fusion_is_an_error) {
  EXPECT_SAYS(Fusing().add("aten::neg", 5), "comes after it");
  EXPECT_SAYS(Fusing().run(0, {0}, {0}), "nodes that compute something");
  Fusing g;
  const int64_t node = g.add("aten::neg", g.x);
  EXPECT_SAYS(g.run(node, {node}, {g.x}), "one or more of its members");
  EXPECT_SAYS(g.add("aten::neg", node), "cannot grow");
}

}  // namespace
}  // namespace sluice
