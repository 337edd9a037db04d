#include "report/report.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "analysis/suspects.hpp"
#include "report/charts.hpp"
#include "report/previews.hpp"

namespace sluice {
namespace {

constexpr size_t most_suspects = 2000;
constexpr int64_t least_per_class = 10;
/// For the suspects. The charts take under two megabytes.
constexpr size_t most_bytes = 11000000;

constexpr std::string_view page =
#include "report.html.inc"
    ;
constexpr std::string_view style =
#include "report.css.inc"
    ;
constexpr std::string_view script =
#include "charts.js.inc"
#include "review.js.inc"
    ;

/// The most suspect of all, and then a few of each class that has none among them.
std::vector<Suspect> shortlist(const std::vector<Suspect>& ranked) {
  const size_t flagged = std::ranges::count(ranked, true, &Suspect::flagged);
  const size_t leading = std::clamp<size_t>(flagged, 200, most_suspects - 200);
  std::vector<Suspect> chosen;
  std::map<int32_t, int64_t> per_class;
  for (const Suspect& suspect : ranked) {
    if (std::isnan(suspect.score) || chosen.size() == most_suspects) break;
    if (++per_class[suspect.label] <= least_per_class || chosen.size() < leading || suspect.flagged)
      chosen.push_back(suspect);
  }
  return chosen;
}

class Report {
 public:
  Report(const RunReader& run, const std::vector<fs::path>& plugin_folders)
      : run_(run), labelling_(run.catalog().labels) {
    if (guard([&] { previews_.emplace(run, plugin_folders); }) != SLUICE_OK) {
      notes_.push_back(text("The samples cannot be shown: ", host->error()));
    } else if (!previews_->changes().empty()) {
      notes_.push_back(text("The training set has changed since the run: ", previews_->changes(), '.'));
    }
  }

  Json data() {
    const Task& task = labelling_.task();
    const bool has_one_class_each = task.label_entry(labelling_) == LabelEntry::one_class;
    const Json config = run_.attempts().back().config;
    Json all{{"name", fs::canonical(run_.folder().path).filename()},
             {"model", config.value(Json::json_pointer("/model/plugin"), "")},
             {"classes", labelling_.classes},
             {"label_entry", std::array{"impossible", "one_class", "number", "text"}.at(
                                 static_cast<size_t>(task.label_entry(labelling_)))},
             {"summary", run_.summary()},
             {"loss", loss_curve(run_.rows())},
             {"accuracy", has_one_class_each ? accuracy_curve(run_.rows()) : Json::array()},
             {"confusion", has_one_class_each ? confusion_matrix(run_.rows(), labelling_) : Json()},
             {"samples", run_.catalog().train().size()},
             {"lists", Json::array()}};
    size_t budget = most_bytes;
    if (const Ranking instances = task.has_instances() ? find_suspects(run_, {.of_instances = true}) : Ranking();
        !instances.suspects.empty()) {
      budget /= 2;
      all["lists"].push_back(list("instances", instances, budget));
    }
    const Ranking samples = find_suspects(run_, {});
    all["map"] = data_map(samples);
    all["lists"].push_back(list("samples", samples, budget));
    if (!samples.missing_signal.empty())
      notes_.push_back(text("To find wrong labels, record the signal \"", samples.missing_signal, "\"."));
    if (!samples.no_verdict.empty()) notes_.push_back(text("No verdict: ", samples.no_verdict, '.'));
    if (task.label_entry(labelling_) == LabelEntry::number && !run_.rows().has_columns("samples/train", {"prediction"}))
      notes_.emplace_back("To see each sample's prediction, record the signal \"regression\".");
    for (const std::string& note : notes_) warn(note);
    all["notes"] = notes_;
    return all;
  }

 private:
  Json card_of(const Suspect& suspect, const Ranking& ranking) const {
    const SplitCatalog& split = run_.catalog().train();
    Json card{{"sample", split.id(suspect.index)}, {"label", suspect.label},
              {"suggested", suspect.suggested},    {"score", rounded(ranking.shown_score(suspect))},
              {"flagged", suspect.flagged},        {"discarded", suspect.discarded}};
    if (suspect.instance) card["instance"] = split.instance_name(*suspect.instance);
    if (previews_ && guard([&] { card.update(previews_->show(suspect)); }) != SLUICE_OK)
      card["fields"].push_back(Json::array({"not shown", host->error()}));
    // What was recorded has the user's edits in it, and so goes before what the data says.
    const auto add = [&](const char* key, const Ranking::Cell& cell) {
      if (const double* number = std::get_if<double>(&cell)) {
        if (!std::isnan(*number)) card[key] = text(static_cast<float>(*number));
      } else if (labelling_.task().label_entry(labelling_) == LabelEntry::text && ranking.missing_signal.empty()) {
        card[key] = std::get<std::string>(cell);
      }
    };
    add("value", ranking.label(suspect));
    add("predicted", ranking.suggestion(suspect));
    return card;
  }

  Json list(const char* kind, const Ranking& ranking, size_t budget) const {
    const std::vector<Suspect> chosen = shortlist(ranking.suspects);
    const Json histories = trails(run_.rows(), chosen, ranking.trail);
    Json cards = Json::array();
    size_t bytes = 0;
    for (size_t i = 0; i < chosen.size() && bytes < budget; ++i) {
      cards.push_back(card_of(chosen[i], ranking));
      cards.back()["history"] = histories[i];
      bytes += dump(cards.back()).size();
    }
    return {{"kind", kind},
            {"trail", ranking.trail},
            {"score", ranking.shown_score_meaning},
            {"total", ranking.suspects.size()},
            {"flagged", std::ranges::count(ranking.suspects, true, &Suspect::flagged)},
            {"suspects", cards}};
  }

  const RunReader& run_;
  const Labelling& labelling_;
  std::optional<Previews> previews_;
  std::vector<std::string> notes_;
};

/// JSON in which no user's text can end the script element that holds it.
std::string inert(const Json& data) { return boost::algorithm::replace_all_copy(dump(data), "<", "\\u003c"); }

}  // namespace

void write_report(const fs::path& run, const std::vector<fs::path>& plugin_folders) {
  const RunReader reader(run);
  const RunFolder& folder = reader.folder();
  write_file(folder.report(),
             text(page, "<style>", style, "</style>\n<script id=\"data\" type=\"application/json\">",
                  inert(Report(reader, plugin_folders).data()), "</script>\n<script>", script, "</script>\n"));
  info("wrote ", folder.report());
}

}  // namespace sluice
