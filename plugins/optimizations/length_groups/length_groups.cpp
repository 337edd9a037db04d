#include <sluice/autograd.hpp>

#include "batches/parts.hpp"
#include "grouping.hpp"
#include "trial.hpp"

namespace {

using namespace sluice;
using batches::Outputs;

class LengthGroups : public Kernels {
 public:
  explicit LengthGroups(const Context& context)
      : run_(context.run()),
        group_cost_(context.has("group_cost") ? context.integer("group_cost")
                    : run_.device == cpu      ? 64
                                              : 4096),
        taken_(Counter::of_taken(context)),
        alike_(Counter::of_passed_on(context, "too little padding to pay for a second group")),
        watched_(Counter::of_passed_on(context, "a signal watches the layers")),
        obstacles_{Counter::of_passed_on(context, "samples interact in batch norm"),
                   Counter::of_passed_on(context, "the model changes its own state in each pass"),
                   Counter::of_passed_on(context, "the outputs depend on the padding, on other samples or on chance"),
                   Counter::of_passed_on(context, "an output is not one row of fixed shape for each sample"),
                   Counter::of_passed_on(context, "the model fails on a group that is as short as its samples")} {
    const std::span inputs(run_.data->inputs, run_.data->input_count);
    if (inactive_if(context, std::ranges::none_of(inputs, &sluice_input::varies), "no input varies in length")) return;
    substitute(context, [](std::string_view /*name*/) { return grouping::Trial::call; }, SLUICE_ORDER_RECORDER);
    wrap(context, SLUICE_SEAM_FORWARD, sized<sluice_forward_seam>(this, callback<&LengthGroups::forward>), next_,
         SLUICE_ORDER_SPLITTING);
  }

  std::string save() const { return format + to_bytes(modes_); }
  void load(std::string_view bytes) {
    if (!bytes.starts_with(format))
      throw BadInput("its state is from a newer Sluice; use that, or disable length_groups");
    modes_ = from_bytes<Mode>(bytes.substr(1));
    if (modes_.size() != 2) throw Error("the saved state has the wrong size");
  }

 private:
  static constexpr char format = 1;
  enum Obstacle : int64_t { no_obstacle = -1, batch_statistics, changing_state, other_outputs, odd_outputs, refusal };
  /// What is known of the model in evaluation, or in training.
  struct Mode {
    int64_t splits = 0;
    Obstacle obstacle = no_obstacle;
  };

  /// The outputs for `rows`, which are run in groups up to `ends`. Empty if the groups' outputs cannot be joined.
  std::optional<Outputs> run_groups(const sluice_batch& batch, std::span<const int64_t> rows,
                                    const std::vector<int64_t>& ends, uint32_t flags) {
    std::map<std::string, std::vector<Tensor>> pieces;
    int64_t first = 0;
    for (const int64_t end : ends) {
      const Batch part = batches::part_of(batch, rows.subspan(first, end - first), run_, uploads_);
      const Outputs outputs(*next_, part, flags, *run_.data, (flags & SLUICE_PASS_REHEARSAL) != 0);
      for (const auto& [name, piece] : outputs.tensors) {
        std::vector<Tensor>& so_far = pieces[name];
        Shape expected = (so_far.empty() ? piece : so_far[0]).shape();
        if (!expected.empty()) expected[0] = end - first;
        if (expected.empty() || piece.shape() != expected) return {};
        so_far.push_back(piece);
      }
      first = end;
    }
    Outputs joined;
    for (const auto& [name, all] : pieces) {
      if (all.size() != ends.size()) return {};
      joined.tensors[name] = cat(all);
    }
    return joined;
  }

  /// Runs the shortest and the longest samples together, and then apart.
  Obstacle find_obstacle(const sluice_pass& pass, const std::vector<int64_t>& sorted, bool is_first) {
    const int64_t half = std::min<int64_t>(2, std::ssize(sorted) / 2);
    std::vector rows(sorted.begin(), sorted.begin() + half);
    rows.insert(rows.end(), sorted.end() - half, sorted.end());
    const uint32_t flags = pass.flags | SLUICE_PASS_REHEARSAL;
    const GradMode without_gradients(false);
    grouping::Trial trial(run_, is_first);
    const std::optional<Outputs> together = run_groups(*pass.batch, rows, {2 * half}, flags);
    if (trial.has_batch_statistics) return batch_statistics;
    if (trial.changes_state) return changing_state;
    const std::optional<Outputs> apart = run_groups(*pass.batch, rows, {half, 2 * half}, flags);
    if (!together || !apart) return odd_outputs;
    return together->agree_with(*apart) ? no_obstacle : other_outputs;
  }

  /// Null if it has run the pass.
  const Counter* run_in_groups(const sluice_pass& pass) {
    Mode& mode = modes_[pass.flags & SLUICE_PASS_TRAINING];
    if (mode.obstacle != no_obstacle) return &obstacles_.at(mode.obstacle);
    if (pass.layer != nullptr) return &watched_;
    std::vector<int64_t> lengths = batches::lengths_of(*pass.batch);
    const std::vector<int64_t> rows = batches::rows_by_length(lengths);
    std::ranges::sort(lengths);
    const auto varying =
        std::ranges::count_if(std::span(run_.data->inputs, run_.data->input_count), &sluice_input::varies);
    const std::vector<int64_t> ends = grouping::cheapest_ends(lengths, group_cost_ * varying);
    if (ends.size() == 1) return &alike_;
    std::optional<Outputs> outputs;
    try {
      if (batches::is_check_due(++mode.splits)) mode.obstacle = find_obstacle(pass, rows, mode.splits == 1);
      if (mode.obstacle == no_obstacle) outputs = run_groups(*pass.batch, rows, ends, pass.flags);
      if (mode.obstacle == no_obstacle && !outputs) mode.obstacle = odd_outputs;
    } catch (const Error& error) {
      mode.obstacle = refusal;  // if being short was not the cause, it shows again on the whole batch
      info("length_groups stands aside, since a group failed: ", error.what());
    }
    if (mode.obstacle == other_outputs && mode.splits > 1) batches::warn_of_late_check("length_groups", mode.splits);
    if (!outputs) return &obstacles_.at(mode.obstacle);

    std::vector<int64_t> places(rows.size());
    for (int64_t place = 0; place < std::ssize(rows); ++place) places[rows[place]] = place;
    const Tensor index = uploads_.send(Tensor::copy_of(places));
    for (const auto& [name, sorted] : outputs->tensors) {
      const Tensor in_order = call<"aten::index_select">(sorted, 0, to(index, sorted.device()));
      check(pass.output(pass.self, name.c_str(), in_order.get()));
    }
    return nullptr;
  }

  void forward(const sluice_pass* pass) {
    const bool is_ordinary = (pass->flags & SLUICE_PASS_REHEARSAL) == 0 && pass->batch->slots[SLUICE_MASKS] == nullptr;
    const Counter* reason = is_ordinary ? run_in_groups(*pass) : nullptr;
    if (is_ordinary) (reason != nullptr ? *reason : taken_).add();
    if (!is_ordinary || reason != nullptr) check(next_->forward(next_->self, pass));
  }

  const sluice_run& run_;
  batches::Uploads uploads_{run_.device};
  int64_t group_cost_;
  Counter taken_;
  Counter alike_;
  Counter watched_;
  std::array<Counter, 5> obstacles_;
  std::vector<Mode> modes_{2};
  const sluice_forward_seam* next_ = nullptr;
};

}  // namespace

SLUICE_PLUGIN(LengthGroups, .name = "length_groups",
              .help = "Runs a batch as a few groups of like length, which leaves most of the padding out",
              .accuracy = SLUICE_WITHIN_ROUNDING,
              .options = {{"group_cost", SLUICE_VALUE_INT, "null",
                           "The padded positions that one more group must save; 64 on a CPU, else 4096", 0, 1e9}})
