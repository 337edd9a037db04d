#include "report/report.hpp"

#include "curation/log.hpp"
#include "report/charts.hpp"
#include "report/exhibits.hpp"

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
  Report(const RunFolder& folder, const std::vector<fs::path>& plugin_folders)
      : folder_(folder), catalog_(Catalog::read(folder)), store_(folder), curation_(EditLog(folder).all(catalog_)) {
    if (guard([&] { exhibits_.emplace(folder, catalog_, plugin_folders); }) != SLUICE_OK) {
      notes_.push_back(text("The samples cannot be shown: ", host->error()));
    }
  }

  Json data() {
    const Json config = Json::parse(read_file(folder_.config()));
    Json all{{"name", fs::canonical(folder_.path).filename()},
             {"model", config.at("model").at("plugin")},
             {"classes", catalog_.classes},
             {"summary", fs::exists(folder_.summary()) ? read_stored_json(folder_.summary()) : Json::object()},
             {"loss", loss_curve(store_)},
             {"accuracy", has_one_class_each(catalog_) ? accuracy_curve(store_) : Json::array()},
             {"confusion", has_one_class_each(catalog_) ? confusion_matrix(store_, catalog_) : Json()},
             {"samples", catalog_.train().size()},
             {"lists", Json::array()}};
    const SampleHistories histories = read_sample_histories(store_, catalog_);
    const std::vector<Suspect> samples = with_discards_marked(rank_samples(histories, catalog_), curation_);
    all["map"] = data_map(samples, histories);
    const bool has_instances = has_columns(store_, "instances/train", {"label", "loss", "iou"});
    const size_t budget = has_instances ? most_bytes / 2 : most_bytes;
    if (has_instances)
      all["lists"].push_back(list("instances",
                                  with_discards_marked(rank_instances(read_instance_histories(store_)), curation_),
                                  "loss", budget));
    all["lists"].push_back(list("samples", samples, histories.classes.empty() ? "loss" : "confidence", budget));
    if (histories.classes.empty() && (has_one_class_each(catalog_) || all["lists"].back()["suspects"].empty())) {
      notes_.push_back(text("To find wrong labels, record the signal \"",
                            has_one_class_each(catalog_) ? "classification" : "loss", "\"."));
    }
    for (const std::string& note : notes_) warn(note);
    all["notes"] = notes_;
    return all;
  }

 private:
  int64_t epochs() const {
    int64_t count = 1;
    store_.scan("metrics/train",
                [&](const Table& rows) { count = rows.at("epoch").values<int64_t>()[rows.rows - 1] + 1; }, {"epoch"});
    return count;
  }

  Json list(const char* kind, const std::vector<Suspect>& ranked, const char* trail, size_t budget) const {
    const std::vector<Suspect> chosen = shortlist(ranked);
    const Json history = trails(store_, chosen, trail, epochs());
    Json cards = Json::array();
    for (size_t bytes = 0; cards.size() < chosen.size() && bytes < budget; bytes += dump(cards.back()).size()) {
      const Suspect& suspect = chosen[cards.size()];
      Json card{{"sample", catalog_.train().id(suspect.index)},
                {"label", suspect.label},
                {"suggested", suspect.suggested},
                {"score", rounded(suspect.score)},
                {"flagged", suspect.flagged},
                {"history", history[cards.size()]},
                {"discarded", suspect.discarded}};
      if (suspect.instance) card["instance"] = catalog_.train().instance_name(*suspect.instance);
      if (exhibits_ && guard([&] { card.update(exhibits_->show(suspect)); }) != SLUICE_OK)
        card["fields"].push_back(Json::array({"unreadable", host->error()}));
      cards.push_back(std::move(card));
    }
    return {{"kind", kind},
            {"trail", trail},
            {"total", ranked.size()},
            {"flagged", std::ranges::count(ranked, true, &Suspect::flagged)},
            {"suspects", cards}};
  }

  RunFolder folder_;
  Catalog catalog_;
  StoreReader store_;
  Curation curation_;
  std::optional<Exhibits> exhibits_;
  std::vector<std::string> notes_;
};

/// JSON in which no user's text can end the script element that holds it.
std::string inert(const Json& data) {
  std::string safe;
  for (const char c : dump(data)) c == '<' ? safe += "\\u003c" : safe += c;
  return safe;
}

}  // namespace

void write_report(const fs::path& run, const std::vector<fs::path>& plugin_folders) {
  const RunFolder folder = RunFolder::existing(run);
  write_file(folder.report(),
             text(page, "<style>", style, "</style>\n<script id=\"data\" type=\"application/json\">",
                  inert(Report(folder, plugin_folders).data()), "</script>\n<script>", script, "</script>\n"));
  info("wrote ", folder.report());
}

}  // namespace sluice
