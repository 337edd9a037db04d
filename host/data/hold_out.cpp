#include "data/hold_out.hpp"

#include <numeric>
#include <unordered_map>

#include "data/arena.hpp"
#include "data/plan.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// Each sample's class plus 1, or 0 if it has none.
std::vector<int64_t> classes_of(const Source& source) {
  const sluice_dataset_info& info = source.info();
  std::vector<int64_t> strata(info.count);
  Arena arena;
  for (int64_t index = 0; index < info.count; ++index) {
    int64_t own = info.labels != nullptr ? info.labels[index] : -1;
    sluice_sample sample = arena.fresh_sample(index);
    if (info.labels == nullptr && guard([&] { source.read_raw(sample); }) == SLUICE_OK) {
      if (sample.target.dtype != SLUICE_INT64 || sample.target.rank != 0)
        throw BadInput("stratified needs one class for each sample; remove it");
      own = *static_cast<const int64_t*>(sample.target.data);
    }
    const bool is_labelled =
        (info.unlabelled == nullptr || info.unlabelled[index] == 0) && own >= 0 && own < info.class_count;
    strata[index] = is_labelled ? own + 1 : 0;
  }
  return strata;
}

std::vector<int64_t> strata_of(const DataSettings& settings, const Source& source, const sluice_run& run) {
  if (!settings.hold_out->stratified) return std::vector<int64_t>(source.info().count);
  if (source.info().labels != nullptr) return classes_of(source);
  // A dataset may settle its classes only when it is fitted, which happens once and needs the split. So a twin is
  // asked.
  const Quiet no_repeated_warnings;
  Source twin(settings.train, run);
  twin.fit({.count = twin.info().count});
  return classes_of(twin);
}

/// How many to hold out of each stratum, if they could be split freely.
std::vector<double> shares_of(const std::vector<int64_t>& strata, int64_t count) {
  std::vector<double> shares(std::ranges::max(strata) + 1);
  for (const int64_t stratum : strata) ++shares[stratum];
  for (double& share : shares) share = share * static_cast<double>(count) / static_cast<double>(strata.size());
  return shares;
}

/// The first of `order` in each stratum. The strata with the largest remainders get one more.
std::vector<int64_t> choose_samples(const std::vector<int64_t>& order, const std::vector<int64_t>& strata,
                                    int64_t count) {
  const std::vector<double> shares = shares_of(strata, count);
  std::vector<int64_t> wanted(shares.begin(), shares.end());
  std::vector<size_t> by_remainder(shares.size());
  std::iota(by_remainder.begin(), by_remainder.end(), 0);
  std::ranges::stable_sort(by_remainder, std::greater(), [&](size_t s) { return shares[s] - std::floor(shares[s]); });
  const int64_t missing = count - std::accumulate(wanted.begin(), wanted.end(), int64_t{0});
  for (const size_t stratum : std::span(by_remainder).first(missing)) ++wanted[stratum];
  std::vector<int64_t> chosen;
  for (const int64_t index : order) {
    if (wanted[strata[index]]-- > 0) chosen.push_back(index);
  }
  return chosen;
}

std::vector<std::vector<int64_t>> groups_of(const Source& source, const std::string& column) {
  std::unordered_map<std::string, size_t> numbers;
  std::vector<std::vector<int64_t>> groups;
  for (int64_t index = 0; index < source.info().count; ++index) {
    const Fields fields = source.show(index);
    const auto field = std::ranges::find(fields, column, &Fields::value_type::first);
    if (field == fields.end()) {
      std::vector<std::string> names;
      for (const auto& [name, value] : fields) names.push_back(name);
      throw BadInput("group: the dataset has no column \"", column, "\"; ", suggestion(column, names));
    }
    if (field->second.empty())
      throw BadInput("group: sample ", source.describe().id(index), " has nothing in the column \"", column,
                     "\"; give it a group");
    const auto [entry, is_new] = numbers.emplace(field->second, groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(index);
  }
  return groups;
}

/// Takes each group in turn if that brings the strata nearer to their shares.
std::vector<int64_t> choose_groups(const std::vector<std::vector<int64_t>>& groups, Random random,
                                   const std::vector<int64_t>& strata, int64_t count) {
  const std::vector<double> shares = shares_of(strata, count);
  std::vector<double> lacking = shares;
  std::vector<int64_t> order = members_of({.count = std::ssize(groups)});
  shuffle(order, random);
  std::vector<int64_t> chosen;
  for (const int64_t number : order) {
    std::map<int64_t, double> sizes;
    for (const int64_t index : groups[number]) ++sizes[strata[index]];
    double gain = 0;
    for (const auto& [stratum, size] : sizes) gain += size * ((2 * lacking[stratum]) - size) / shares[stratum];
    if (gain <= 0) continue;
    for (const auto& [stratum, size] : sizes) lacking[stratum] -= size;
    chosen.insert(chosen.end(), groups[number].begin(), groups[number].end());
  }
  return chosen;
}

std::vector<int64_t> choose(const DataSettings& settings, const Source& source, const sluice_run& run) {
  const DataSettings::HoldOut& part = *settings.hold_out;
  const int64_t all = source.info().count;
  const int64_t count = std::llround(part.fraction * static_cast<double>(all));
  if (count < 1 || count >= all)
    throw BadInput(part.fraction, " of ", all, " samples leaves one side empty; change the fraction");
  const std::vector<int64_t> strata = strata_of(settings, source, run);
  const Random random = Random(part.seed).fork(holding_out);
  if (!part.group) {
    std::vector<int64_t> order = members_of({.count = all});
    shuffle(order, random);
    return choose_samples(order, strata, count);
  }
  const std::vector<std::vector<int64_t>> groups = groups_of(source, *part.group);
  std::vector<int64_t> chosen = choose_groups(groups, random, strata, count);
  if (chosen.empty() || std::ssize(chosen) == all) {
    throw BadInput("group: the column \"", *part.group, "\" has ", counted(std::ssize(groups), "group"),
                   ", too few to hold out about ", part.fraction, " of the samples; change the fraction or the column");
  }
  return chosen;
}

}  // namespace

void hold_out(Catalog& catalog, const DataSettings& settings, const Source& source, const sluice_run& run) {
  SplitCatalog& train = catalog.splits["train"];
  SplitCatalog& val = catalog.splits["val"];
  val = train;
  val.members = within(settings.hold_out->place, [&] { return choose(settings, source, run); });
  std::ranges::sort(val.members);
  const std::vector<int64_t> all = members_of(train);
  std::ranges::set_difference(all, val.members, std::back_inserter(train.members));
}

}  // namespace sluice
