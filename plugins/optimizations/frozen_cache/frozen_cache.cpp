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
  std::string save() const {
    const std::vector<int64_t> head{
        format, obstacle_, uses_, highest_index_, kept_in_training_, std::ssize(ends_), std::ssize(parts_)};
    return to_bytes(head) + to_bytes(ends_) + to_bytes(parts_) + store_.log();
  }

  void load(std::string_view bytes) {
    const auto next = [&](size_t count) {
      if (count > bytes.size()) throw Error("the saved state has the wrong size");
      return std::exchange(bytes, bytes.substr(count)).substr(0, count);
    };
    const std::vector<int64_t> head = from_bytes<int64_t>(next(7 * sizeof(int64_t)));
    if (head[0] != format) throw BadInput("its state is from a newer Sluice; use that, or disable frozen_cache");
    std::tie(obstacle_, uses_, highest_index_, kept_in_training_) =
        std::tuple(Obstacle{head[1]}, head[2], head[3], head[4]);
    ends_ = from_bytes<uint64_t>(next(head[5] * sizeof(uint64_t)));
    parts_ = from_bytes<Part>(next(head[6] * sizeof(Part)));
    store_ = {};
    store_.load(bytes, budget_);
  }

 private:
  static constexpr int64_t format = 1;
  enum Obstacle : int64_t { no_obstacle = -1, no_front, odd_results, other_outputs, changing_inputs };

  void attach(sluice_stream* stream) const {
    check(next_stage_->attach(next_stage_->self, stream));
    *stream = make_stream<Digesting>(Stream(*stream), run_.data);
  }

  void give_up(Obstacle obstacle) {
    obstacle_ = obstacle;
    std::exchange(store_, {});  // which frees its memory, unlike an assignment
  }

  /// Only training shows what stays the same: a batch norm that learns its statistics there looks frozen in evaluation.
  void rewrite(const GraphView& graph, uint32_t flags) {
    const FrontFinder finder(graph, run_);
    const bool decides = ends_.empty() && obstacle_ == no_obstacle && (flags & SLUICE_PASS_TRAINING) != 0;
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

  std::vector<Tensor> recall(const Front& front) {
    if (batch_ == nullptr || uses_ == 0) return {};  // nothing is used before the first check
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
    if (batch_ == nullptr || obstacle_ != no_obstacle) return;
    const GradMode without_gradients(false);
    const std::optional<Results> results = take_results(given, front, *batch_, *run_.data);
    if (results && parts_.empty()) parts_ = results->parts;
    if (!results || results->parts != parts_) {
      if (is_training_) give_up(odd_results);
      return;
    }
    const std::span digests = digests_of(*batch_);
    for (int64_t row = 0; row < std::ssize(digests); ++row) {
      if (find(digests[row]) != nullptr) continue;
      std::string values;
      results->each_part(*batch_, row, [&](const char* part, size_t bytes) { values.append(part, bytes); });
      if (store_.add(digests[row], values, budget_)) {
        kept_in_training_ += is_training_ ? 1 : 0;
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

  /// Computes the front for the few samples that lack it, and now and then checks some others.
  void complete_cache(const sluice_pass& pass) {
    const std::span digests = digests_of(*pass.batch);
    std::vector<int64_t> kept;
    std::vector<int64_t> missing;
    for (const int64_t row : batches::rows_by_length(batches::lengths_of(*pass.batch)))
      (find(digests[row]) != nullptr ? kept : missing).push_back(row);
    if (missing.size() > kept.size() || (uses_ == 0 && !is_training_)) return;
    if (missing.size() == 1) missing.push_back(kept[0]);  // a batch norm in the head needs two
    if (!missing.empty()) rehearse(pass, missing, true);
    if (obstacle_ != no_obstacle || !is_training_ || !batches::is_check_due(++uses_)) return;
    std::vector<int64_t> rows{kept[0]};
    if (kept.size() > 1) rows.push_back(kept[kept.size() / 2]);  // so one has padding, and the other less than it had
    if (kept.size() > 4) rows.push_back(kept[1]);
    if (!rehearse(pass, rows, false).agree_with(rehearse(pass, rows, true))) give_up(other_outputs);
  }

  /// Twice as many as there are samples leaves room for flipped images.
  void notice_augmentation(const sluice_batch& batch) {
    const Tensor indices = slot(batch, SLUICE_INDICES);
    highest_index_ = std::max(highest_index_, std::ranges::max(std::span(indices.data<int64_t>(), indices.numel())));
    if (obstacle_ == no_obstacle && kept_in_training_ > 2 * (highest_index_ + 1)) give_up(changing_inputs);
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
    if (is_training_) notice_augmentation(batch);
    if (obstacle_ == no_obstacle) complete_cache(*pass);
    has_recalled_ = false;
    batch_ = obstacle_ == no_obstacle ? &batch : nullptr;
    check(next_->forward(next_->self, pass));
    batch_ = nullptr;
    const Counter& missed = overflow_.count() > 0 ? full_ : not_kept_;
    (has_recalled_ ? taken_ : obstacle_ != no_obstacle ? obstacles_.at(obstacle_) : missed).add();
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
  Obstacle obstacle_ = no_obstacle;
  int64_t uses_ = 0;
  int64_t highest_index_ = 0;
  int64_t kept_in_training_ = 0;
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
