#include "report/edit_state.hpp"

namespace sluice {

void EditState::catch_up(const RunFolder& folder, const Catalog& catalog) {
  const EditLog log(folder);
  moments_ = log.moments();
  const int64_t last = entries() == 0 ? log.count() : log.count(entries());
  if (last == entries()) return;
  log.apply(entries(), last, catalog, curations_);
  Editor editor(catalog);
  while (entries() < last) {
    std::map<std::string, int64_t> counts;
    for (const Edit& edit : log.read(entries() + 1)) {
      const auto [split, index] = editor.find_sample(as_cells(edit));
      last_entries_[split][index][edit.instance] = entries() + 1;
      ++counts[edit.action];
    }
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [action, count] : counts) parts.push_back(text(action, ' ', count));
    summaries_.push_back(joined(parts));
  }
}

const Curation& EditState::of(const std::string& split) const {
  static const Curation untouched;
  const auto found = curations_.find(split);
  return found != curations_.end() ? found->second : untouched;
}

bool EditState::is_edited(const std::string& split, int64_t index) const {
  const auto own = last_entries_.find(split);
  return own != last_entries_.end() && own->second.contains(index);
}

int64_t EditState::last_entry(const std::string& split, int64_t index, const std::string& instance) const {
  if (!is_edited(split, index)) return 0;
  const std::map<std::string, int64_t>& entries = last_entries_.at(split).at(index);
  return entries.contains(instance) ? entries.at(instance) : 0;
}

Json EditState::step_of(int64_t entry) const {
  const std::optional<Moment> moment = first_moment_with(entry, moments_);
  return moment ? Json(moment->step) : Json();
}

Json EditState::recent() const {
  constexpr int64_t most = 200;
  Json all = Json::array();
  for (int64_t entry = std::max<int64_t>(1, entries() - most + 1); entry <= entries(); ++entry)
    all.push_back({{"entry", entry}, {"what", summaries_[entry - 1]}, {"step", step_of(entry)}});
  return all;
}

}  // namespace sluice
