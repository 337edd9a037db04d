#include "analysis/suspects.hpp"

#include "cli/commands.hpp"
#include "curation/log.hpp"
#include "files/csv_writer.hpp"

namespace sluice {
namespace {

void require_signal(const fs::path& run, bool is_there, const char* signal) {
  if (is_there) return;
  throw BadInput(
      run, ": has no rows of the signal \"", signal,
      "\", which this ranking needs; add it to \"signals\" and train for a few epochs (--resume can add it)");
}

void write_number(CsvWriter& csv, double value) {
  std::isnan(value) ? csv.cell("") : csv.cell(static_cast<float>(value));
}

/// `more` writes the cells after the ones that every ranking has.
void print_ranking(const std::vector<Suspect>& suspects, const Catalog& catalog, const StoreReader& store,
                   const std::vector<std::string>& header,
                   const std::function<void(CsvWriter&, const Suspect&)>& more) {
  const std::vector<std::array<float, 2>> values = read_latest_values(store, catalog);
  CsvWriter csv(stdout);
  for (const std::string& name : header) csv.cell(name);
  csv.end_row();
  for (const Suspect& suspect : suspects) {
    csv.cell(catalog.train().id(suspect.index));
    if (suspect.instance) csv.cell(catalog.train().instance_name(*suspect.instance));
    if (values.empty()) {
      csv.cell(catalog.class_name(suspect.label)).cell(catalog.class_name(suspect.suggested));
    } else {
      for (const float value : values[suspect.index]) write_number(csv, value);
    }
    write_number(csv, suspect.score);
    more(csv.cell(suspect.flagged ? 1 : 0).cell(suspect.discarded ? 1 : 0), suspect);
    csv.end_row();
  }
  csv.flush();
  info("flagged ", std::ranges::count(suspects, true, &Suspect::flagged), " of ", suspects.size(), " for review");
}

}  // namespace

void list_suspects(const fs::path& run, const std::string& score, bool instances) {
  const RunFolder folder = RunFolder::existing(run);
  const Catalog catalog = Catalog::read(folder);
  const StoreReader store(folder);
  const bool by_class = !instances && has_one_class_each(catalog) && score != "loss";
  if (!by_class && !score.empty() && score != "loss")
    throw BadInput("--score ", score, " needs one class for each sample; leave it out to rank by loss");
  std::vector<std::string> header{"sample", "label", "suggested", "score", "flagged", "discarded"};
  const Curation curation = EditLog(folder).all(catalog);

  if (instances) {
    if (catalog.task != SLUICE_SEGMENTATION) throw BadInput(run, ": its data has no instances; leave --table out");
    require_signal(run, has_columns(store, "instances/train", {"label", "loss", "iou"}), "instances");
    const InstanceHistories histories = read_instance_histories(store);
    header.insert(header.begin() + 1, "instance");
    header.insert(header.end(), {"loss", "iou"});
    print_ranking(with_discards_marked(rank_instances(histories), curation), catalog, store, header,
                  [&](CsvWriter& csv, const Suspect& suspect) {
                    const InstanceHistory& history = histories.at({suspect.index, *suspect.instance});
                    write_number(csv, history.loss.mean());
                    write_number(csv, history.iou);
                  });
    return;
  }

  by_class ? require_signal(run, has_columns(store, "samples/train", classification_columns()), "classification")
           : require_signal(run, has_columns(store, "samples/train", {"loss"}), "loss");
  const SampleHistories histories = read_sample_histories(store, catalog);
  const std::span<const Score> scores = histories.classes.empty() ? std::span<const Score>() : class_scores();
  for (const Score& each : scores) header.emplace_back(each.name);
  print_ranking(with_discards_marked(rank_samples(histories, catalog, score), curation), catalog, store, header,
                [&](CsvWriter& csv, const Suspect& suspect) {
                  for (const Score& each : scores) write_number(csv, (histories.classes[suspect.index].*each.of)());
                });
}

}  // namespace sluice
