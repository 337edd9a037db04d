// In evaluation no batch changes the weights for the next, so several can be sorted by length together.
#pragma once

#include <deque>
#include <map>
#include <sluice/batch.hpp>
#include <sluice/functions.hpp>

namespace grouping {

using Outputs = std::map<std::string, sluice::Tensor>;

/// A stage that still delivers each batch as it came, but can show the next ones early, and keeps their outputs.
class Lookahead {
 public:
  /// `latest` points to it from each of its batches on, until it ends.
  Lookahead(sluice::Stream inner, Lookahead*& latest) : inner_(std::move(inner)), latest_(latest) {}
  Lookahead(const Lookahead&) = delete;
  Lookahead& operator=(const Lookahead&) = delete;
  ~Lookahead() {
    if (latest_ == this) latest_ = nullptr;
  }

  /// A failure comes just where it would have come without looking ahead.
  bool next(sluice::Batch& batch) {
    latest_ = this;
    if (waiting_.empty() && !pull()) {
      if (failure_) std::rethrow_exception(failure_);
      return false;
    }
    current_ = std::move(waiting_.front());
    waiting_.pop_front();
    batch = std::move(current_.batch);
    return true;
  }

  /// Its batches change the weights, so nothing can be computed ahead.
  void note_training() {
    is_training_ = true;
    current_ = {};
    for (Entry& entry : waiting_) entry = {.batch = std::move(entry.batch)};
  }

  /// Whether the model is given the batch that was delivered last, and nothing on the way has changed it.
  bool is_current(const sluice_batch& batch) const {
    if (current_.copy.size() == 0 || !has_same_slots(batch)) return false;
    for (int i = 0; i < SLUICE_BATCH_SLOTS; ++i) {
      if (!current_.copy[i]) continue;
      const sluice::Tensor given = sluice::slot(batch, i);
      const sluice::Tensor kept = current_.copy[i];
      if (!given.is_contiguous() || given.dtype() != kept.dtype() || given.shape() != kept.shape() ||
          std::memcmp(given.data(), kept.data(), kept.bytes()) != 0)
        return false;
    }
    return true;
  }
  /// The current batch's; empty unless `keep` has been given them.
  const Outputs& outputs() const { return current_.outputs; }

  /// The current batch and up to `most` in all, as one. It has no samples if there is no second.
  sluice::Batch joined(size_t most, const sluice_data_view& data) {
    std::vector<const sluice::Batch*> all{&current_.copy};
    while (all.size() < most && (all.size() <= waiting_.size() || pull()) &&
           has_same_slots(waiting_[all.size() - 1].copy))
      all.push_back(&waiting_[all.size() - 1].copy);
    sluice::Batch whole;
    for (int i = 0; i < SLUICE_BATCH_SLOTS && all.size() > 1; ++i) {
      if (!current_.copy[i]) continue;
      std::vector<sluice::Tensor> pieces(all.size());
      std::ranges::transform(all, pieces.begin(), [&](const sluice::Batch* batch) { return (*batch)[i]; });
      for (int64_t input = 0; input < data.input_count; ++input) {
        if (sluice::input_slot(input) == i && data.inputs[input].varies != 0) pad(pieces, data.inputs[input].padding);
      }
      sluice::set_slot(whole, i, sluice::cat(pieces));
    }
    return whole;
  }

  /// Hands each batch that was joined its rows of the outputs for all their `samples`.
  void keep(const Outputs& outputs, int64_t samples) {
    for (int64_t first = 0, number = 0; first < samples; ++number) {
      Entry& entry = number == 0 ? current_ : waiting_[number - 1];
      for (const auto& [name, all] : outputs)
        entry.outputs[name] = sluice::call<"aten::narrow">(all, 0, first, entry.copy.size());
      first += entry.copy.size();
    }
  }

 private:
  struct Entry {
    sluice::Batch batch;
    sluice::Batch copy;  ///< empty if the batch has more than a row for each sample
    Outputs outputs;
  };

  bool pull() {
    if (has_ended_) return false;
    Entry entry;
    try {
      has_ended_ = !inner_.next(entry.batch);
    } catch (...) {
      failure_ = std::current_exception();
      has_ended_ = true;
    }
    if (has_ended_) return false;
    const bool is_plain = !entry.batch[SLUICE_FIELDS] && !entry.batch[SLUICE_INSTANCE_SAMPLES];
    for (int i = 0; i < SLUICE_BATCH_SLOTS && is_plain && !is_training_; ++i) {
      if (entry.batch[i]) sluice::set_slot(entry.copy, i, sluice::contiguous(sluice::clone(entry.batch[i])));
    }
    waiting_.push_back(std::move(entry));
    return true;
  }

  bool has_same_slots(const sluice_batch& batch) const {
    const auto is_there = [](const sluice_tensor* tensor) { return tensor != nullptr; };
    return std::ranges::equal(batch.slots, current_.copy.slots, {}, is_there, is_there);
  }

  static void pad(std::vector<sluice::Tensor>& pieces, double value) {
    int64_t longest = 0;
    for (const sluice::Tensor& piece : pieces) longest = std::max(longest, piece.size(1));
    for (sluice::Tensor& piece : pieces) {
      sluice::Shape margins(2 * (piece.rank() - 1));  // from the last dimension backwards
      margins.back() = longest - piece.size(1);
      piece = sluice::call<"aten::constant_pad_nd">(piece, margins, value);
    }
  }

  sluice::Stream inner_;
  Lookahead*& latest_;
  Entry current_;
  std::deque<Entry> waiting_;
  std::exception_ptr failure_;
  bool has_ended_ = false;
  bool is_training_ = false;
};

}  // namespace grouping
