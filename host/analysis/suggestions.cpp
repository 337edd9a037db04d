#include "analysis/suggestions.hpp"

#include "analysis/suspects.hpp"
#include "tasks/task.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

void require_verdict(const Ranking& ranking, const fs::path& place) {
  if (!ranking.missing_signal.empty())
    throw BadInput(place, ": suggests no labels without the signal \"", ranking.missing_signal,
                   "\"; add it to \"signals\"");
  if (!ranking.no_verdict.empty()) throw BadInput(place, ": has no verdict to accept: ", ranking.no_verdict);
}

std::vector<Edit> accept_repairs(const RunReader& run, const std::string& split, int64_t most) {
  const Ranking ranking = find_suspects(run, {.of_instances = true, .split = split});
  require_verdict(ranking, run.folder().path);
  std::vector<Edit> edits;
  for (const Suspect& suspect : ranking.suspects) {
    const std::optional<Repair> repair = ranking.repair(suspect);
    if (!suspect.flagged || !repair || std::ssize(edits) == most) continue;
    edits.push_back(edit_at(run.catalog(), split, suspect.index, suspect.instance, repair->action, repair->value));
  }
  return edits;
}

}  // namespace

std::optional<std::string> suggested_label(const Ranking& ranking, const Suspect& suspect, const Labelling& labelling) {
  const LabelEntry entry = labelling.task().label_entry(labelling);
  if (entry == LabelEntry::impossible || suspect.instance || !ranking.missing_signal.empty()) return std::nullopt;
  const Ranking::Cell suggested = ranking.suggestion(suspect);
  if (suggested == ranking.label(suspect)) return std::nullopt;
  if (const double* number = std::get_if<double>(&suggested))
    return std::isfinite(*number) ? std::optional(text(static_cast<float>(*number))) : std::nullopt;
  const auto& name = std::get<std::string>(suggested);
  return !name.empty() || entry == LabelEntry::text ? std::optional(name) : std::nullopt;
}

std::vector<Edit> accept_suggestions(const RunReader& run, const std::string& split, int64_t most) {
  const Catalog& catalog = run.catalog();
  const fs::path& place = run.folder().path;
  if (catalog.labels.task().has_boxes()) return accept_repairs(run, split, most);
  if (catalog.labels.task().label_entry(catalog.labels) == LabelEntry::impossible)
    throw BadInput(place, ": its samples have no single label to replace; review them in the report, and use --edits");
  const Ranking ranking = find_suspects(run, {.split = split});
  require_verdict(ranking, place);

  std::vector<Edit> edits;
  int64_t doubtful = 0;
  int64_t without_suggestion = 0;
  for (const Suspect& suspect : ranking.suspects) {
    if (!suspect.flagged || std::ssize(edits) == most) continue;
    if (!suspect.is_acceptable) {
      ++doubtful;
    } else if (const std::optional<std::string> label = suggested_label(ranking, suspect, catalog.labels)) {
      edits.push_back(edit_at(catalog, split, suspect.index, std::nullopt, "relabel", *label));
    } else {
      ++without_suggestion;
    }
  }
  if (doubtful > 0)
    info("passed over ", counted(doubtful, "flagged sample"),
         " whose label may be as likely right as the suggestion; review those in the report");
  if (without_suggestion > 0) {
    const bool is_regression = catalog.labels.task().label_entry(catalog.labels) == LabelEntry::number;
    warn("no label is suggested for ", counted(without_suggestion, "flagged sample"), "; ",
         is_regression ? "record the signal \"regression\"" : "review those in the report");
  }
  return edits;
}

}  // namespace sluice
