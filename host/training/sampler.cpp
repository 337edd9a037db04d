#include "training/sampler.hpp"

#include "data/collate.hpp"
#include "run/attempts.hpp"
#include "run/stored_rows.hpp"
#include "terminal/messages.hpp"
#include "training/loop.hpp"

namespace sluice {

struct HostedSampler::Call {
  const Loop& loop;
  std::unordered_map<int64_t, std::vector<int64_t>>& classes_read;
  const Data& data = loop.session.data;
  const Curation& curation = loop.state.curations["train"];
  std::vector<bool> is_offered = std::vector<bool>(data.catalog().train().count);
  std::vector<int64_t> chosen{};
  std::vector<int64_t> listed_class{};
  std::vector<double> latest{};

  void require_offered(int64_t sample) const {
    if (sample < 0 || sample >= std::ssize(is_offered) || !is_offered[sample])
      throw Error(sample, " is not among the epoch's samples; those are positions in the dataset, and may have gaps");
  }

  std::vector<int64_t> read_classes(int64_t sample) const {
    const Labelling& labelling = data.catalog().labels;
    const Batch batch = collate_aside(data, {&sample, 1}, curation);
    if (batch.size() == 0) return {};
    std::vector<double> counts = labelling.task().sum_labels(batch[SLUICE_TARGETS], labelling);
    counts.resize(labelling.class_count());
    std::vector<int64_t> present;
    for (int64_t c = 0; c < std::ssize(counts); ++c) {
      if (counts[c] > 0) present.push_back(c);
    }
    return present;
  }

  void classes(int64_t sample, const int64_t** found, int64_t* count) {
    require_offered(sample);
    const Source& source = *data.split("train").source;
    const bool is_edited = curation.changed_at.contains(sample);
    const bool is_listed = source.info().labels != nullptr && !is_edited;
    if (is_listed) std::erase(listed_class = source.listed_classes({sample}), -1);
    if (!is_listed && (is_edited || !classes_read.contains(sample))) classes_read[sample] = read_classes(sample);
    const std::vector<int64_t>& own = is_listed ? listed_class : classes_read[sample];
    *found = own.data();
    *count = std::ssize(own);
  }

  bool have_signals_had_a_step() const {
    const int64_t step = loop.state.position.step;
    const auto has_just_changed = [&](const Attempt& attempt) {
      return attempt.step == step && attempt.has_changed("signals");
    };
    return step > 0 && std::ranges::none_of(read_attempts(loop.run.folder().attempts()), has_just_changed);
  }

  void recorded(const char* name, const double** values) {
    const std::string table = "samples/train";
    const StoredRows rows(loop.run.folder(), true);
    std::vector<std::string> names;
    for (const ColumnType& column : rows.layout(table).columns) {
      if (element_count(column.row_shape) == 1) names.push_back(column.name);
    }
    latest.assign(is_offered.size(), NAN);
    *values = latest.data();
    if (std::ranges::count(names, name) == 0) {
      if (!have_signals_had_a_step()) return;
      throw BadInput("no signal has recorded a number named \"", name, "\" for each sample; add one to \"signals\"",
                     names.empty() ? "" : ", or " + suggestion(name, names));
    }
    rows.scan(table, {"index", name}, [&](const Table& chunk) {
      const auto* index = chunk.at("index").values<int64_t>();
      const auto* step = chunk.at("step").values<int64_t>();
      const Column& column = chunk.at(name);
      for (int64_t i = 0; i < chunk.rows; ++i) {
        const auto change = curation.changed_at.find(index[i]);
        if (!std::isnan(column.number(i)) && (change == curation.changed_at.end() || step[i] >= change->second))
          latest.at(index[i]) = column.number(i);
      }
    });
  }

  void add(const int64_t* samples, int64_t count) {
    for (const int64_t sample : std::span(samples, count)) require_offered(chosen.emplace_back(sample));
  }
};

HostedSampler::HostedSampler(const PluginChoice& choice, const sluice_run& run, const Source& training)
    : instance_(choice, {.run = &run}) {
  if (training.is_stream()) throw BadInput("the training set is a stream, which has only its own order; remove it");
}

std::vector<int64_t> HostedSampler::choose(Loop& loop, const std::vector<int64_t>& order) {
  const Session& session = loop.session;
  loop.phases.time(Phase::flush, [&] { loop.recording.commit(); });
  loop.ranks.wait_for_all();
  const PluginStates before{{&instance_, std::string(instance_.save())}};
  const auto ask = [&] {
    Call call{loop, classes_read_};
    for (const int64_t sample : order) call.is_offered[sample] = true;
    const int64_t number = loop.state.position.epoch;
    const sluice_epoch epoch{.size = sizeof epoch,
                             .self = &call,
                             .number = number,
                             .epochs = session.settings.epochs,
                             .seed = Random(session.run.seed).fork(sampling).fork(number).next(),
                             .samples = order.data(),
                             .sample_count = std::ssize(order),
                             .dataset_count = std::ssize(call.is_offered),
                             .classes = callback<&Call::classes>,
                             .recorded = callback<&Call::recorded>,
                             .add = callback<&Call::add>};
    instance_.check(table_.choose(instance_.self(), &epoch));
    if (call.chosen.empty()) throw Error(instance_.label(), ": it chose no sample for epoch ", number);
    return to_bytes(call.chosen);
  };
  try {
    return from_bytes<int64_t>(loop.ranks.on_leader(ask));
  } catch (const std::exception&) {  // on every rank
    if (!loop.coordinator.has_checkpoint_of(loop.state.position.step)) checkpoint(loop, before);
    throw;
  }
}

}  // namespace sluice
