#include <sluice/autograd.hpp>
#include <sluice/listener.hpp>

#include "check.hpp"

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
                   Counter::of_passed_on(context, "the outputs depend on the padding or on other samples"),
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
    return store_.log_with(to_bytes(ends_) + to_bytes(parts_) + to_bytes(std::vector{sized_state()}));
  }

  void load(std::string_view bytes) {
    const auto last = [&](size_t count) {
      if (count > bytes.size()) throw Error("the saved state has the wrong size");
      const std::string_view part = bytes.substr(bytes.size() - count);
      bytes.remove_suffix(count);
      return part;
    };
    state_ = from_bytes<State>(last(sizeof(State)))[0];
    if (state_.format != State().format)
      throw BadInput("its state is from a newer Sluice; use that, or disable frozen_cache");
    parts_ = from_bytes<Part>(last(state_.part_count * sizeof(Part)));
    ends_ = from_bytes<uint64_t>(last(state_.end_count * sizeof(uint64_t)));
    store_ = {};
    store_.load(bytes, budget_);
    is_just_loaded_ = true;
  }

 private:
  enum Obstacle : int64_t { no_obstacle = -1, no_front, odd_results, other_outputs, changing_inputs };
  static constexpr int64_t any_width = -1;

  /// The end of what a checkpoint keeps.
  struct State {
    Obstacle obstacle = no_obstacle;
    int64_t uses = 0;                 ///< batches that it has served in training
    std::array<int64_t, 2> checks{};  ///< of batches without padding, and with
    /// The results' shapes hold only for this padded length, until a second one has given the same.
    int64_t width = 0;
    int64_t highest_index = 0;
    int64_t kept = 0;  ///< samples in training, as are the next two
    int64_t missed = 0;
    int64_t found = 0;
    int64_t end_count = 0;
    int64_t part_count = 0;
    int64_t format = 1;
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
    const bool decides = ends_.empty() && state_.obstacle == no_obstacle && (flags & SLUICE_PASS_TRAINING) != 0;
    if (decides) ends_ = finder.ends();
    const std::optional<Front> front = finder.front_up_to(ends_);
    const bool is_fused =
        front &&
        graph.fuse({.name = "fused::frozen_front",
                    .members = front->members,
                    .results = front->results,
                    .call = [this, own = *front](const sluice_value* /*arguments*/) { return recall(own); },
                    .observe = [this, own = *front](const std::vector<Tensor>& results) { keep(own, results); }});
    if (decides && !is_fused) give_up(no_front);
  }

  const char* find(const Digest& digest) const {
    const char* kept = store_.find(digest);
    return kept != nullptr ? kept : overflow_.find(digest);
  }

  bool knows_shapes_for(const sluice_batch& batch) const {
    return !parts_.empty() && (state_.width == any_width || state_.width == width_of(batch));
  }

  std::vector<Tensor> recall(const Front& front) {
    if (batch_ == nullptr || !knows_shapes_for(*batch_)) return {};
    const std::span digests = digests_of(*batch_);
    if (!std::ranges::all_of(digests, [&](const Digest& digest) { return find(digest) != nullptr; })) return {};
    for (size_t i = 0; i < parts_.size(); ++i) {
      if (parts_[i].form == Part::token_mean && !front.is_only_embedding[i]) return {};
    }
    Results results = blank_results(parts_, *batch_);
    for (int64_t row = 0; row < std::ssize(digests); ++row) {
      const char* kept = find(digests[row]);
      results.each_part(*batch_, row, [&](char* values, size_t bytes) {
        std::memcpy(values, std::exchange(kept, kept + bytes), bytes);
      });
    }
    for (Tensor& tensor : results.tensors) tensor = uploads_.send(tensor);
    has_recalled_ = true;
    return results.tensors;
  }

  void keep(const Front& front, const std::vector<Tensor>& given) {
    if (batch_ == nullptr || state_.obstacle != no_obstacle) return;
    const GradMode without_gradients(false);
    const std::optional<Results> results = take_results(given, front, *batch_, *run_.data);
    if (results && parts_.empty()) std::tie(parts_, state_.width) = std::pair(results->parts, width_of(*batch_));
    if (!results || results->parts != parts_) {
      if (is_training_) give_up(odd_results);
      return;
    }
    if (state_.width != width_of(*batch_)) state_.width = any_width;
    const std::span digests = digests_of(*batch_);
    for (int64_t row = 0; row < std::ssize(digests); ++row) {
      if (find(digests[row]) != nullptr) continue;
      std::string values;
      results->each_part(*batch_, row, [&](const char* part, size_t bytes) { values.append(part, bytes); });
      if (store_.add(digests[row], values, budget_)) {
        state_.kept += is_training_ ? 1 : 0;
      } else {
        overflow_.add(digests[row], values);
      }
    }
  }

  /// A pass over some rows whose effects are undone, with or without the cache.
  batches::Outputs rehearse(const sluice_pass& pass, const std::vector<int64_t>& rows, bool with_cache) {
    const GradMode without_gradients(false);
    const Batch part = batches::part_of(*pass.batch, rows, run_, uploads_);
    batch_ = with_cache ? &part : nullptr;
    return {*next_, part, pass.flags | SLUICE_PASS_REHEARSAL, *run_.data};
  }

  bool agrees_on(const sluice_pass& pass, const std::vector<int64_t>& rows) {
    const batches::Outputs computed = rehearse(pass, rows, false);
    if (state_.width > 0) rehearse(pass, rows, true);  // which may be the second length
    return computed.agree_with(rehearse(pass, rows, true));
  }

  void check_if_due(const sluice_pass& pass, const std::vector<int64_t>& sorted, bool has_padding) {
    const Agrees agrees = [&](const std::vector<int64_t>& rows) { return agrees_on(pass, rows); };
    bool is_stale = is_just_loaded_;
    if (is_stale) guard([&] { is_stale = !passes_quick_check(sorted, agrees); });  // another type raises an error
    if (is_stale) {
      warn("frozen_cache: the kept values differ from what the model gives now, so they are computed again");
      std::exchange(store_, {});
      parts_.clear();
      state_ = {};
    }
    is_just_loaded_ = false;
    if (parts_.empty()) return;
    int64_t& checks = state_.checks.at(has_padding ? 1 : 0);
    const bool is_due = is_training_ && batches::is_check_due(++state_.uses);
    if (!is_due && checks > 0) return;
    has_recalled_ = false;
    if (!passes_check(*pass.batch, sorted, agrees)) {
      if (checks > 0 && state_.uses > 1) batches::warn_of_late_check("frozen_cache", state_.uses);
      give_up(other_outputs);
    }
    checks += has_recalled_ ? 1 : 0;
  }

  /// Computes the front for the few samples that lack it, and checks the cache before it serves the batch.
  void complete_cache(const sluice_pass& pass) {
    const std::span digests = digests_of(*pass.batch);
    const std::vector<int64_t> lengths = batches::lengths_of(*pass.batch);
    const std::vector<int64_t> sorted = batches::rows_by_length(lengths);
    std::vector<int64_t> missing = sorted;
    const auto found =
        static_cast<int64_t>(std::erase_if(missing, [&](int64_t row) { return find(digests[row]) != nullptr; }));
    if (is_training_) notice_augmentation(*pass.batch, found);
    if (state_.obstacle != no_obstacle || std::ssize(missing) > found || !knows_shapes_for(*pass.batch)) return;
    if (!missing.empty()) {
      // A batch norm in the head needs two samples, and a model may need a least length.
      missing.push_back(sorted[sorted.size() - (missing.back() == sorted.back() ? 2 : 1)]);
      rehearse(pass, missing, true);
    }
    if (state_.obstacle == no_obstacle) check_if_due(pass, sorted, lengths[sorted.front()] != lengths[sorted.back()]);
  }

  /// Twice as many as there are samples leaves room for flipped images. Past the budget, it goes by how few came again.
  void notice_augmentation(const sluice_batch& batch, int64_t found) {
    const Tensor indices = slot(batch, SLUICE_INDICES);
    state_.highest_index =
        std::max(state_.highest_index, std::ranges::max(std::span(indices.data<int64_t>(), indices.numel())));
    const int64_t most = 2 * (state_.highest_index + 1);
    if (state_.kept > most || (state_.missed > most && state_.found < state_.kept / 4)) give_up(changing_inputs);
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
    if (state_.obstacle == no_obstacle) complete_cache(*pass);
    has_recalled_ = false;
    batch_ = state_.obstacle == no_obstacle ? &batch : nullptr;
    check(next_->forward(next_->self, pass));
    batch_ = nullptr;
    const Counter& missed = overflow_.count() > 0 ? full_ : not_kept_;
    (has_recalled_ ? taken_ : state_.obstacle != no_obstacle ? obstacles_.at(state_.obstacle) : missed).add();
  }

  const sluice_run& run_;
  batches::Uploads uploads_{run_.device};
  size_t budget_;
  Counter taken_;
  Counter not_kept_;
  Counter full_;
  std::array<Counter, 4> obstacles_;
  GraphPass pass_;
  const sluice_stage_seam* next_stage_ = nullptr;
  const sluice_forward_seam* next_ = nullptr;

  // What a checkpoint keeps.
  State state_;
  std::vector<uint64_t> ends_;
  std::vector<Part> parts_;
  Store store_;
  bool is_just_loaded_ = false;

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
