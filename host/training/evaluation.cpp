#include "training/evaluation.hpp"

#include <csignal>
#include <sluice/functions.hpp>

#include "data/block_order.hpp"
#include "ranks/interrupt.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// The mean loss, in which samples count by the weights that edits have given them. It stays on the device until the
/// end.
class LossMeter {
 public:
  explicit LossMeter(Device device) : sums_(zeros({2}, SLUICE_FLOAT64, device)) {}

  void add(const Tensor& losses, const Tensor& weights, const Tensor& indices) {
    add_up(0, weights ? losses * weights : losses);
    if (weights) {
      add_up(1, weights);
    } else {
      unweighted_ += static_cast<double>(losses.size(0));
    }
    losses_.push_back(losses);
    indices_.push_back(indices);
  }

  /// Empty if nothing was added on any rank.
  std::optional<double> mean(Ranks& ranks) const {
    std::vector<double> sums = to_vector<double>(sums_);
    sums[1] += unweighted_;
    ranks.sum(sums);
    return sums[1] > 0 ? std::optional(sums[0] / sums[1]) : std::nullopt;
  }

  std::vector<std::string> not_finite(Ranks& ranks, const SplitCatalog& split) const {
    std::vector<int64_t> own;
    for (size_t batch = 0; batch < losses_.size(); ++batch) {
      const std::vector<double> losses = to_vector<double>(losses_[batch]);
      for (size_t i = 0; i < losses.size(); ++i) {
        if (!std::isfinite(losses[i])) own.push_back(indices_[batch].data<int64_t>()[i]);
      }
    }
    std::vector<std::string> ids;
    for (const int64_t index : from_bytes<int64_t>(joined(ranks.gather(to_bytes(own)), "")))
      ids.push_back(split.id(index));
    return ids;
  }

 private:
  void add_up(int place, const Tensor& values) const {
    call<"aten::add_.Tensor">(call<"aten::select.int">(sums_, 0, place),
                              call<"aten::sum">(values, Dtype{SLUICE_FLOAT64}));
  }

  Tensor sums_;
  double unweighted_ = 0;
  std::vector<Tensor> losses_;
  std::vector<Tensor> indices_;
};

/// What signals record for each batch, as its mean over the pass's samples. It takes their metrics while it lives.
class SignalMeter {
 public:
  explicit SignalMeter(Listeners& listeners) : listeners_(listeners) {
    earlier_sink_ = listeners.send_metrics_to([this](const char* name, const Tensor& number) { add(name, number); });
  }
  SignalMeter(const SignalMeter&) = delete;
  SignalMeter& operator=(const SignalMeter&) = delete;
  ~SignalMeter() { listeners_.send_metrics_to(std::move(earlier_sink_)); }

  void begin_batch(int64_t samples) { samples_ = static_cast<double>(samples); }

  void add_means_to(Figures& figures, Ranks& ranks) const {
    using Sums = std::map<std::string, std::array<double, 2>>;
    Sums own;
    for (const auto& [name, total] : totals_) own[name] = {to_vector<double>(total.sum)[0], total.samples};
    std::string bytes;
    Json::to_cbor(own, bytes);  // unlike JSON text, it can hold a NaN
    Sums sums;
    for (const std::string& part : ranks.gather(bytes)) {
      for (const auto& [name, pair] : Json::from_cbor(part).get<Sums>()) {
        sums[name][0] += pair[0];
        sums[name][1] += pair[1];
      }
    }
    for (const auto& [name, pair] : sums)
      figures.emplace_back(find_figure(figures, name) ? "signal." + name : name, pair[0] / pair[1]);
  }

 private:
  struct Total {
    Tensor sum;
    double samples = 0;
  };

  void add(const char* name, const Tensor& number) {
    const Tensor part = to(reshape(number, {1}), SLUICE_FLOAT64) * samples_;
    Total& total = totals_[name];
    total.sum = total.sum ? total.sum + to(part, total.sum.device()) : part;
    total.samples += samples_;
  }

  Listeners& listeners_;
  Listeners::MetricSink earlier_sink_;
  double samples_ = 1;
  std::map<std::string, Total> totals_;
};

/// The rows of a batch that have a label and are not discarded; empty if all are so. Only prediction keeps the others.
Tensor labelled_rows(const Session& session, const Split& split, const Curation& curation, const Batch& batch) {
  if (!split.is_predicted()) return {};
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < batch.size(); ++row) {
    const int64_t index = batch[SLUICE_INDICES].data<int64_t>()[row];
    if (!session.data.omissions().has(split.name, split.catalog->id(index)) && !curation.discarded.contains(index))
      rows.push_back(row);
  }
  return std::ssize(rows) < batch.size() ? Tensor::copy_of(rows) : Tensor();
}

/// The signal that has made any rank break off, or 0.
int agree_on_signal(Ranks& ranks, bool has_broken_off) {
  std::vector<double> counts(2);
  if (has_broken_off) counts[interrupting_signal() == SIGINT ? 0 : 1] = 1;
  ranks.sum(counts);
  if (counts[0] > 0) return SIGINT;
  return counts[1] > 0 ? SIGTERM : 0;
}

}  // namespace

Evaluation evaluate(Session& session, Ranks& ranks, const Split& split, const Curation& curation, int64_t epoch,
                    int64_t step, const std::function<void(const Batch&, const Outputs&)>& after_batch,
                    bool stops_on_signal) {
  const Labelling& labelling = session.data.catalog().labels;
  const std::unique_ptr<Meter> meter = labelling.task().make_meter(labelling, session.run.device);
  LossMeter loss(session.run.device);
  SignalMeter signals(session.listeners);
  const auto measure = [&](const Batch& batch, const Outputs& outputs) {
    const Tensor rows = labelled_rows(session, split, curation, batch);
    if (rows && rows.numel() == 0) return;
    const auto labelled = [&](const Tensor& all) {
      return rows && all ? call<"aten::index_select">(all, 0, to(rows, all.device())) : all;
    };
    Tensor weights = batch[SLUICE_WEIGHTS];
    if (const Tensor positions = session.positions_in(batch)) weights = weights ? weights * positions : positions;
    loss.add(labelled(outputs["loss"]), labelled(weights), labelled(batch[SLUICE_INDICES]));
    if (const auto [answers, targets] = labelling.task().to_measure(batch, outputs); answers)
      meter->add(labelled(answers), labelled(targets));
  };

  Curation loaded = curation;
  if (split.is_predicted()) loaded.discarded.clear();
  std::vector<int64_t> order = members_of(*split.catalog);
  if (!split.source->block_starts().empty()) {
    const std::unordered_set<int64_t> left_out = left_out_of(*split.catalog, loaded);
    if (!split.is_predicted()) std::erase_if(order, [&](int64_t index) { return left_out.contains(index); });
    order = lanes_for_ranks(order, ranks.count());
  }
  const std::unique_ptr<Loader> loader = session.load(split, order, 0, epoch, loaded);
  session.listeners.enter(split.name.c_str(), epoch, step);
  while (loader->remaining() > 0 && (!stops_on_signal || interrupting_signal() == 0)) {
    const Batch batch = loader->next();
    if (batch.size() == 0) continue;
    signals.begin_batch(batch.size());
    const Outputs outputs = session.forward(batch, false).outputs;
    if (batch[SLUICE_TARGETS]) measure(batch, outputs);
    session.listeners.emit_batch(batch, outputs);
    after_batch(batch, outputs);
  }
  loader->require_enough_read(ranks);
  signals.begin_batch(1);  // a figure of the whole pass is its own mean
  session.listeners.emit_pass_end(ranks);
  if (const int signal = stops_on_signal ? agree_on_signal(ranks, loader->remaining() > 0) : 0)
    return {.stop_signal = signal};

  Evaluation result{meter->finish(ranks)};
  Figures& figures = result.measured.figures;
  if (const std::optional<double> mean = loss.mean(ranks)) {
    figures.emplace(figures.begin(), "loss", *mean);
    if (!std::isfinite(*mean)) result.not_finite = loss.not_finite(ranks, *split.catalog);
  }
  if (!session.settings.signals.empty()) signals.add_means_to(figures, ranks);
  return result;
}

}  // namespace sluice
