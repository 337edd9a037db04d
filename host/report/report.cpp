#include "report/report.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "analysis/suspects.hpp"
#include "report/charts.hpp"
#include "report/duplicate_lists.hpp"
#include "report/suspect_list.hpp"
#include "run/label_version.hpp"
#include "training/reopen.hpp"

namespace sluice {
namespace {

/// For all cards. The charts take under three megabytes.
constexpr size_t most_card_bytes = 11000000;

constexpr std::string_view page =
#include "report.html.inc"
    ;
constexpr std::string_view style =
#include "report.css.inc"
    ;
// In the order in which they need each other.
// clang-format off
constexpr std::string_view script =
#include "page.js.inc"
#include "charts.js.inc"
#include "marks.js.inc"
#include "boxes.js.inc"
#include "cards.js.inc"
#include "views.js.inc"
#include "review.js.inc"
    ;
// clang-format on

class Report {
 public:
  Report(const RunReader& run, const std::vector<fs::path>& plugin_folders)
      : run_(run), labelling_(run.catalog().labels), summary_(run.summary()), previews_(run, plugin_folders, notes_) {}

  /// The ReportData of data.d.ts.
  Json data(const Duplicates& duplicates) {
    const LabelEntry entry = labelling_.task().label_entry(labelling_);
    const bool has_one_class_each = entry == LabelEntry::one_class;
    const Json config = run_.attempts().back().config;
    Json all{{"name", fs::canonical(run_.folder().path).filename()},
             {"model", config.value(Json::json_pointer("/model/plugin"), "")},
             {"classes", labelling_.classes},
             {"label_entry", std::array{"impossible", "one_class", "number", "text"}.at(static_cast<size_t>(entry))},
             {"has_boxes", labelling_.task().has_boxes()},
             {"summary", summary_},
             {"measured_on", summary_.contains("val") ? describe(validation_labels_in(summary_)) : ""},
             {"has_own_validation_set", run_.catalog().has_own_validation_set()},
             {"edit_entries", EditLog(run_.folder()).count()},
             {"loss", loss_curve(run_.rows())},
             {"accuracy", has_one_class_each ? accuracy_curve(run_.rows()) : Json::array()},
             {"metrics", metric_curves(run_.rows())},
             {"confusion", has_one_class_each ? confusion_matrix(run_.rows(), labelling_) : Json()},
             {"samples", run_.catalog().train().size()},
             {"duplicates", duplicate_lists(run_, duplicates, previews_, most_card_bytes / 3)}};
    add_suspect_lists(all, most_card_bytes - std::min(dump(all["duplicates"]).size(), most_card_bytes / 2));
    note_outdated_figures();
    if (entry == LabelEntry::number && !run_.rows().has_columns("samples/train", {"prediction"}))
      notes_.emplace_back("To see each sample's prediction, record the signal \"regression\".");
    for (const std::string& note : notes_) warn(note);
    all["notes"] = notes_;
    return all;
  }

 private:
  void add_suspect_lists(Json& all, size_t bytes_left) {
    std::vector<RankingRequest> requests;
    for (const char* split : {"train", "val"}) {
      if (!run_.catalog().splits.contains(split)) continue;
      if (labelling_.task().has_instances() && run_.rows().layout(text("instances/", split)).rows > 0)
        requests.push_back({.of_instances = true, .split = split});
      requests.push_back({.split = split});
    }
    // From the last, which is the smallest, so that the first gets the room that the others leave.
    all["lists"] = Json::array_t(requests.size());
    for (size_t left = requests.size(); left > 0; --left) {
      const RankingRequest& request = requests[left - 1];
      Ranking ranking = find_suspects(run_, request);
      if (request.split == "train" && !request.of_instances) {
        all["map"] = data_map(ranking);
        note_what_is_lacking(ranking);
      }
      Json& list = all["lists"][left - 1] = suspect_list(run_, request, ranking, previews_, bytes_left / left);
      bytes_left -= std::min(bytes_left, dump(list).size());
    }
  }

  void note_what_is_lacking(const Ranking& ranking) {
    if (!ranking.missing_signal.empty())
      notes_.push_back(text("To find wrong labels, record the signal \"", ranking.missing_signal, "\"."));
    if (!ranking.no_verdict.empty()) notes_.push_back(text("No verdict: ", ranking.no_verdict, '.'));
  }

  void note_outdated_figures() {
    const Catalog& catalog = run_.catalog();
    if (!summary_.contains("val") || !catalog.splits.contains("val")) return;
    const LabelVersion now = label_version(run_.curation("val"), catalog.splits.at("val"),
                                           run_.fingerprints()[catalog.dataset_of("val")].changed_at);
    if (now == validation_labels_in(summary_)) return;
    notes_.push_back(text("The validation set has been edited since its figures were measured, and now has ",
                          describe(now), ". For figures on those, run sluice predict, or train on."));
  }

  const RunReader& run_;
  const Labelling& labelling_;
  Json summary_;
  std::vector<std::string> notes_;
  Previews previews_;
};

/// JSON in which no user's text can end the script element that holds it.
std::string inert(const Json& data) { return boost::algorithm::replace_all_copy(dump(data), "<", "\\u003c"); }

}  // namespace

void write_report(const RunReader& run, const Duplicates& duplicates, const std::vector<fs::path>& plugin_folders) {
  const fs::path file = run.folder().report();
  write_file(file, text(page, "<style>", style, "</style>\n<script id=\"data\" type=\"application/json\">",
                        inert(Report(run, plugin_folders).data(duplicates)), "</script>\n<script>\"use strict\";\n",
                        script, "</script>\n"));
  info("wrote ", file);
}

void write_report(const fs::path& run, const std::vector<fs::path>& plugin_folders) {
  const RunReader reader(run);
  write_report(reader, find_duplicates(reader, reopen_data(reader, plugin_folders)), plugin_folders);
}

}  // namespace sluice
