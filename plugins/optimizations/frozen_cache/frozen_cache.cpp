#include <sluice/autograd.hpp>
#include <sluice/listener.hpp>

#include "rows.hpp"

namespace {

using namespace sluice;
using namespace frozen;

class FrozenCache : public Optimization {
 public:
  explicit FrozenCache(const Context& context)
      : run_(context.run()),
        budget_(static_cast<size_t>(context.real("max_mb") * (1 << 20))),
        taken_(Counter::of_taken(context)),
        not_kept_(Counter::of_passed_on(context, "samples that were not kept yet")),
        full_(Counter::of_passed_on(context, "samples that do not fit into max_mb")),
        obstacles_{Counter::of_passed_on(context,
                                         "no frozen layers come before the first that trains or draws random numbers"),
                   Counter::of_passed_on(context, "the frozen layers do not end in a plain row for each sample"),
                   Counter::of_passed_on(context, reason_for(dataflow::Obstacle::other_samples)),
                   Counter::of_passed_on(context, reason_for(dataflow::Obstacle::padding)),
                   Counter::of_passed_on(context, reason_for(dataflow::Obstacle::unknown)),
                   Counter::of_passed_on(context, "the inputs differ from epoch to epoch")},
        pass_(context, [this](const GraphView& graph, uint32_t flags) { rewrite(graph, flags); }, SLUICE_ORDER_CACHE) {
    const bool has_frozen = std::ranges::count(parameters(run_), SLUICE_FROZEN, &sluice_parameter::role) > 0;
    if (inactive_if(context, !has_frozen, "no frozen weights") ||
        inactive_if(context, run_.predicting != 0, "each sample comes only once")) {
      return;
    }
    wrap(context, SLUICE_SEAM_WORKER, sized<sluice_stage_seam>(this, callback<&FrozenCache::attach>), next_stage_);
    wrap(context, SLUICE_SEAM_FORWARD, sized<sluice_forward_seam>(this, callback<&FrozenCache::forward>), next_,
         SLUICE_ORDER_CACHE);
  }

  /// A value's last bits depend on the batch that it was computed in, so an exact resume needs the very same values.
  std::string_view save() {
    return store_.log_with(to_bytes(ends_) + to_bytes(parts_) + to_bytes(std::vector{sized_state()}) +
                           to_bytes(std::vector{current_format}));
  }

  void load(std::string_view bytes) {
    const auto last = [&](size_t count) {
      if (count > bytes.size()) throw Error("the saved state has the wrong size");
      const std::string_view part = bytes.substr(bytes.size() - count);
      bytes.remove_suffix(count);
      return part;
    };
    const int64_t format = from_bytes<int64_t>(last(sizeof(int64_t)))[0];
    if (format > current_format) throw BadInput("its state is from a newer Sluice; use that, or disable frozen_cache");
    if (format < current_format) return;  // its values were not proved to be the same in every batch
    state_ = from_bytes<State>(last(sizeof(State)))[0];
    parts_ = from_bytes<Part>(last(state_.part_count * sizeof(Part)));
    ends_ = from_bytes<uint64_t>(last(state_.end_count * sizeof(uint64_t)));
    store_ = {};
    store_.load(bytes, budget_);
  }

 private:
  static constexpr int64_t current_format = 2;

  /// What a checkpoint keeps besides the values.
  struct State {
    Obstacle obstacle = Obstacle::none;
    int64_t precision = 0;  ///< the type in which the kept values' products were computed
    int64_t highest_index = 0;
    int64_t kept = 0;  ///< samples in training, as are the next two
    int64_t missed = 0;
    int64_t found = 0;
    int64_t end_count = 0;
    int64_t part_count = 0;
  };

  State sized_state() const {
    State state = state_;
    state.end_count = std::ssize(ends_);
    state.part_count = std::ssize(parts_);
    return state;
  }

  void attach(sluice_stream* stream) const {
    check(next_stage_->attach(next_stage_->self, stream));
    *stream = make_stream<Digesting>(Stream(*stream), run_.data);
  }

  void give_up(Obstacle obstacle) {
    state_.obstacle = obstacle;
    std::exchange(store_, {});  // which frees its memory, unlike an assignment
  }

  /// Only training shows what stays the same: a batch norm that learns its statistics there looks frozen in evaluation.
  void rewrite(const GraphView& graph, uint32_t flags) {
    const FrontFinder finder(graph, run_);
    // One that learns from several samples looks frozen for a lone one, too.
    const bool decides = ends_.empty() && state_.obstacle == Obstacle::none && (flags & SLUICE_PASS_TRAINING) != 0 &&
                         (!finder.is_for_one_sample() || run_.batch_size == 1);
    if (decides) ends_ = finder.ends();
    const std::variant<Front, Obstacle> found = finder.front_up_to(ends_);
    const Front* front = std::get_if<Front>(&found);
    const bool is_fused =
        front != nullptr &&
        graph.fuse({.name = "fused::frozen_front",
                    .members = front->members,
                    .results = front->results,
                    .call = [this, own = *front](const sluice_value* /*arguments*/) { return recall(own); },
                    .observe = [this, own = *front](const std::vector<Tensor>& results) { keep(own, results); }});
    if (decides && !is_fused) give_up(front != nullptr ? Obstacle::no_front : std::get<Obstacle>(found));
  }

  const char* find(const Digest& digest) const {
    const char* kept = store_.find(digest);
    return kept != nullptr ? kept : overflow_.find(digest);
  }

  std::vector<Tensor> recall(const Front& front) {
    if (batch_ == nullptr || !front.holds_for(*batch_)) return {};
    if (!std::ranges::equal(parts_, front.ends, {}, &Part::form, &End::form)) return {};
    const std::span digests = digests_of(*batch_);
    if (!std::ranges::all_of(digests, [&](const Digest& digest) { return find(digest) != nullptr; })) return {};
    Results results = blank_results(parts_, front, *batch_);
    for (int64_t row = 0; row < std::ssize(digests); ++row) results.fill(front, *batch_, row, find(digests[row]));
    for (Tensor& tensor : results.tensors) tensor = uploads_.send(tensor);
    has_recalled_ = true;
    return results.tensors;
  }

  void keep(const Front& front, const std::vector<Tensor>& given) {
    if (batch_ == nullptr || state_.obstacle != Obstacle::none || !front.holds_for(*batch_)) return;
    const GradMode without_gradients(false);
    const std::optional<Results> results = take_results(given, front, *batch_, *run_.data);
    if (results && parts_.empty()) parts_ = results->parts;
    if (!results || results->parts != parts_) {
      if (is_training_) give_up(Obstacle::odd_results);
      return;
    }
    const std::span digests = digests_of(*batch_);
    for (int64_t row = 0; row < std::ssize(digests); ++row) {
      if (find(digests[row]) != nullptr) continue;
      const std::string values = results->bytes_of(front, *batch_, row);
      if (store_.add(digests[row], values, budget_)) {
        state_.kept += is_training_ ? 1 : 0;
      } else {
        overflow_.add(digests[row], values);
      }
    }
  }

  /// A resumed run may have switched mixed_precision on or off. It shows by computing most operators in float32.
  void forget_other_precision() {
    const bool is_mixed = call<"aten::exp">(zeros({1}, SLUICE_BFLOAT16, run_.device)).dtype() == SLUICE_FLOAT32;
    const int64_t precision = is_mixed ? SLUICE_BFLOAT16 : SLUICE_FLOAT32;
    if (precision != state_.precision) {
      std::exchange(store_, {});
      parts_.clear();
      state_ = {.obstacle = state_.obstacle, .precision = precision};
    }
  }

  /// Computes the front for the few samples that lack it.
  void complete_cache(const sluice_pass& pass) {
    const std::span digests = digests_of(*pass.batch);
    const std::vector<int64_t> sorted = batches::rows_by_length(batches::lengths_of(*pass.batch));
    std::vector<int64_t> missing = sorted;
    const auto found =
        static_cast<int64_t>(std::erase_if(missing, [&](int64_t row) { return find(digests[row]) != nullptr; }));
    if (is_training_) notice_augmentation(*pass.batch, found);
    if (state_.obstacle != Obstacle::none || missing.empty() || std::ssize(missing) > found) return;
    // A batch norm in the head needs two samples, and a model may need a least length.
    missing.push_back(sorted[sorted.size() - (missing.back() == sorted.back() ? 2 : 1)]);
    const GradMode without_gradients(false);
    const Batch part = batches::part_of(*pass.batch, missing, run_, uploads_);
    batch_ = &part;
    // The layers after the front may need more samples still. Any other failure shows again on the whole batch.
    guard([&] { batches::outputs_of(*next_, part, pass.flags | SLUICE_PASS_REHEARSAL); });
  }

  /// Twice as many as there are samples leaves room for flipped images. Past the budget, it goes by how few came again.
  void notice_augmentation(const sluice_batch& batch, int64_t found) {
    const Tensor indices = slot(batch, SLUICE_INDICES);
    state_.highest_index =
        std::max(state_.highest_index, std::ranges::max(std::span(indices.data<int64_t>(), indices.numel())));
    const int64_t most = 2 * (state_.highest_index + 1);
    if (state_.kept > most || (state_.missed > most && state_.found < state_.kept / 4))
      give_up(Obstacle::changing_inputs);
    state_.found += found;
    state_.missed += indices.numel() - found;
  }

  void forward(const sluice_pass* pass) {
    batch_ = nullptr;
    const sluice_batch& batch = *pass->batch;
    if ((pass->flags & SLUICE_PASS_REHEARSAL) != 0 || pass->layer != nullptr ||
        batch.slots[SLUICE_DIGESTS] == nullptr) {
      check(next_->forward(next_->self, pass));
      return;
    }
    is_training_ = (pass->flags & SLUICE_PASS_TRAINING) != 0;
    overflow_ = {};
    if (!std::exchange(has_begun_, true)) forget_other_precision();
    if (state_.obstacle == Obstacle::none) complete_cache(*pass);
    has_recalled_ = false;
    batch_ = state_.obstacle == Obstacle::none ? &batch : nullptr;
    check(next_->forward(next_->self, pass));
    batch_ = nullptr;
    const Counter& missed = overflow_.count() > 0 ? full_ : not_kept_;
    if (state_.obstacle != Obstacle::none) {
      obstacles_.at(static_cast<size_t>(state_.obstacle)).add();
    } else {
      (has_recalled_ ? taken_ : missed).add();
    }
  }

  const sluice_run& run_;
  batches::Uploads uploads_{run_.device};
  size_t budget_;
  Counter taken_;
  Counter not_kept_;
  Counter full_;
  std::array<Counter, 6> obstacles_;
  GraphPass pass_;
  const sluice_stage_seam* next_stage_ = nullptr;
  const sluice_forward_seam* next_ = nullptr;
  bool has_begun_ = false;

  // What a checkpoint keeps.
  State state_;
  std::vector<uint64_t> ends_;
  std::vector<Part> parts_;
  Store store_;

  // Of the pass under way.
  const sluice_batch* batch_ = nullptr;  ///< null where the cache is to be left alone
  bool is_training_ = false;
  bool has_recalled_ = false;
  Store overflow_;  ///< what did not fit
};

}  // namespace

SLUICE_PLUGIN(FrozenCache, .name = "frozen_cache",
              .help = "Computes a model's frozen first layers only once for each sample",
              .accuracy = SLUICE_WITHIN_ROUNDING,
              .options = {{"max_mb", SLUICE_VALUE_FLOAT, "256",
                           "The most that it keeps, in memory and in each checkpoint", 0, 1e6}})
