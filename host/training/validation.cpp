#include "training/validation.hpp"

#include <sluice/functions.hpp>

namespace sluice {

Metrics evaluate(Session& session, Ranks& ranks, const Split& split, int64_t epoch, int64_t step,
                 const std::function<void(const Batch&, const Outputs&)>& after_batch) {
  const Curation untouched;
  Loader loader = session.load(split, members_of(*split.catalog), 0, epoch, untouched);
  session.hooks.enter(split.name.c_str(), epoch, step);
  // The sums stay on the device until the end: loss, right answers, answers.
  const Tensor sums = zeros({3}, SLUICE_FLOAT64, session.run.device);
  const auto add = [&](int i, const Tensor& values) {
    call<"aten::add_.Tensor">(call<"aten::select.int">(sums, 0, i), call<"aten::sum">(values, Dtype{SLUICE_FLOAT64}));
  };
  double samples = 0;
  while (loader.remaining() > 0) {
    const Batch batch = loader.next();
    if (batch.size() == 0) continue;
    const Outputs outputs = session.model.forward(session.seams.forward, batch, false, &session.hooks);
    if (const Tensor targets = batch[SLUICE_TARGETS]) {
      samples += static_cast<double>(batch.size());
      add(0, outputs["loss"]);
      if (const Tensor logits = outputs["logits"]; logits && targets.dtype() == SLUICE_INT64) {
        add(1, equal_to(reshape(argmax(logits, 1), targets.shape()), targets));
        add(2, call<"aten::ne.Scalar">(targets, int64_t{SLUICE_NO_LABEL}));
      }
    }
    session.hooks.emit_batch(batch, outputs);
    after_batch(batch, outputs);
  }
  std::vector<double> totals = to_vector<double>(sums);
  totals.push_back(samples);
  ranks.sum(totals);
  Metrics metrics;
  if (totals[3] > 0) metrics.emplace_back("loss", totals[0] / totals[3]);
  if (totals[2] > 0) metrics.emplace_back("accuracy", totals[1] / totals[2]);
  return metrics;
}

}  // namespace sluice
