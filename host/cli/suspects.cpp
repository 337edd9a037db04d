#include "analysis/scores.hpp"
#include "cli/commands.hpp"
#include "config/rankers.hpp"
#include "files/csv_writer.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

void write_ranking_cell(CsvWriter& csv, const Ranking::Cell& cell) {
  if (const double* number = std::get_if<double>(&cell)) {
    csv.score(*number);
  } else {
    csv.cell(std::get<std::string>(cell));
  }
}

/// What is known of ranked samples lies far apart in memory. Fetched column by column, it is waited for together.
void write_suspects(CsvWriter& csv, const RunReader& run, const RankingRequest& request, const Ranking& ranking,
                    std::span<const Suspect> suspects) {
  const SplitCatalog& split = run.catalog().splits.at(request.split);
  std::vector<double> scores;
  for (const auto& [name, value] : ranking.columns)
    std::ranges::transform(suspects, std::back_inserter(scores), std::cref(value));
  std::vector<SampleKey> keys;
  keys.reserve(suspects.size());
  for (const Suspect& suspect : suspects) keys.push_back(run.sample_keys().at(request.split, suspect.index));
  for (size_t i = 0; i < suspects.size(); ++i) {
    const Suspect& suspect = suspects[i];
    csv.cell(split.id(suspect.index));
    if (request.of_instances) csv.cell(suspect.instance ? split.instance_name(*suspect.instance) : "");
    write_ranking_cell(csv, ranking.label(suspect));
    write_ranking_cell(csv, ranking.suggestion(suspect));
    csv.score(suspect.score);
    csv.cell(suspect.flagged ? 1 : 0).cell(suspect.discarded ? 1 : 0);
    csv.score(suspect.probability);
    for (const auto& [name, value] : ranking.details) write_ranking_cell(csv, value(suspect));
    for (size_t at = i; at < scores.size(); at += suspects.size()) csv.score(scores[at]);
    csv.row(suspect.kept ? 1 : 0, request.split, keys[i].spelt());
  }
}

}  // namespace

void list_suspects(const SuspectsRequest& asked) {
  const RunReader reader(asked.run);
  const RankingRequest request{asked.table == "instances", asked.split};
  const Order order{asked.score + asked.ranker, !asked.ranker.empty() && asked.ranker != "loss", asked.lowest_first};
  if (order.lowest_first && order.score.empty()) throw BadInput("--lowest needs --score or --ranker");
  const std::vector<PluginChoice> rankers = choose_rankers(reader.folder().config(), asked.plugin_folders,
                                                           order.is_a_ranker ? order.score : "", asked.settings);
  const Ranking ranking = rank_by_score(reader, request, rankers, order);
  if (!ranking.missing_signal.empty()) {
    throw BadInput(
        asked.run, ": has no rows of the signal \"", ranking.missing_signal,
        "\", which this ranking needs; add it to \"signals\" and train for a few epochs (--resume can add it)");
  }
  const auto has_no_score = [](const Suspect& suspect) { return std::isnan(suspect.score); };
  if (order.is_a_ranker && std::ranges::all_of(ranking.suspects, has_no_score)) {
    throw BadInput("--ranker ", order.score,
                   ": it has given no sample a score; check its options, and that the split \"", request.split,
                   "\" has values in all of its columns");
  }
  reader.sample_keys();  // so that nothing is printed if they are damaged
  CsvWriter csv(stdout);
  csv.cell("sample");
  if (request.of_instances) csv.cell("instance");
  for (const char* name : {"label", "suggested", "score", "flagged", "discarded", "probability"}) csv.cell(name);
  for (const auto& [name, value] : ranking.details) csv.cell(name);
  for (const auto& [name, value] : ranking.columns) csv.cell(name);
  csv.row("kept", "split", "fingerprint");
  constexpr size_t at_once = 1024;
  for (size_t first = 0; first < ranking.suspects.size(); first += at_once) {
    const std::span some =
        std::span(ranking.suspects).subspan(first, std::min(at_once, ranking.suspects.size() - first));
    write_suspects(csv, reader, request, ranking, some);
  }
  csv.flush();
  if (!ranking.no_verdict.empty()) {
    warn("no verdict: ", ranking.no_verdict);
    return;
  }
  info("flagged ", std::ranges::count(ranking.suspects, true, &Suspect::flagged), " of ", ranking.suspects.size(),
       " for review", ranking.is_of_outcomes ? text("; ", Ranking::about_outcomes) : "");
}

}  // namespace sluice
