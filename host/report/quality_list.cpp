// Poor photos as cards to review.
#include "report/numbers.hpp"
#include "report/run_view.hpp"

namespace sluice {

Json RunView::quality_list() {
  constexpr size_t most_of_an_issue = 100;
  constexpr size_t most_bytes_of_an_issue = 200'000;
  if (!quality_ || !has_photos(run_->catalog())) return nullptr;
  const std::vector<std::string>& classes = run_->catalog().labels.classes;
  std::map<Quality::Issue, std::pair<size_t, size_t>> used;  // cards and bytes, so that no issue crowds out another
  Json photos = Json::array();
  int64_t flagged = 0;
  for (const Quality::Photo& photo : quality_->photos) {
    const Curation& edits = edits_.of(photo.split);
    if (!photo.flagged || edits.keeps(photo.index)) continue;
    const bool is_discarded = edits.discarded.contains(photo.index);
    if (!is_discarded) ++flagged;
    auto& [cards, bytes] = used[photo.issue];
    if (cards == most_of_an_issue || bytes > most_bytes_of_an_issue) continue;
    const auto named = std::ranges::find(classes, photo.label);
    Json card = previews().card(photo.split, photo.index);
    card.update({{"label", named != classes.end() ? named - classes.begin() : -1},
                 {"discarded", is_discarded},
                 {"kept", false}});
    if (!photo.label.empty()) card["value"] = photo.label;
    ++cards;
    bytes += dump(card).size();
    photos.push_back({{"card", std::move(card)}, {"issue", photo.issue_name()}, {"score", rounded(photo.score)}});
  }
  return {{"photos", std::move(photos)},
          {"flagged", flagged},
          {"impossible", quality_->impossible},
          {"notes", quality_->notes}};
}

}  // namespace sluice
