#include "data/hold_out.hpp"

#include <boost/pending/disjoint_sets.hpp>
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

/// For each sample, the first one with the same value in the column.
std::vector<int64_t> first_in_group(const Source& source, const std::string& column) {
  std::unordered_map<std::string, int64_t> first_with;
  std::vector<int64_t> firsts;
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
    firsts.push_back(first_with.emplace(field->second, index).first->second);
  }
  return firsts;
}

/// For each sample, one that it must stay with; or empty.
using Links = std::vector<int64_t>;

/// The sets of samples that are linked, in the order of their first members.
std::vector<std::vector<int64_t>> groups_of(int64_t count, const Links& by_column, const Links& by_copy) {
  boost::disjoint_sets_with_storage<> sets(count);
  for (const Links* links : {&by_column, &by_copy}) {
    for (size_t index = 0; index < links->size(); ++index) sets.union_set(index, static_cast<size_t>((*links)[index]));
  }
  std::vector<int64_t> numbers(count, -1);
  std::vector<std::vector<int64_t>> groups;
  for (int64_t index = 0; index < count; ++index) {
    int64_t& number = numbers[sets.find_set(static_cast<size_t>(index))];
    if (number < 0) {
      number = std::ssize(groups);
      groups.emplace_back();
    }
    groups[number].push_back(index);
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

/// What is known of the samples before the dataset is fitted.
class Splitter {
 public:
  Splitter(const DataSettings& settings, const Source& source, const sluice_run& run)
      : part_(*settings.hold_out),
        all_(source.info().count),
        count_(std::llround(part_.fraction * static_cast<double>(all_))) {
    if (count_ < 1 || count_ >= all_)
      throw BadInput(part_.fraction, " of ", all_, " samples leaves one side empty; change the fraction");
    strata_ = strata_of(settings, source, run);
    if (part_.group) by_column_ = first_in_group(source, *part_.group);
  }

  /// Sets the members of both splits.
  void split(Catalog& catalog, const Links& copies) const {
    std::vector<int64_t>& held_out = catalog.splits["val"].members;
    held_out = within(part_.place, [&] { return choose(copies); });
    std::ranges::sort(held_out);
    std::vector<int64_t>& rest = catalog.splits["train"].members;
    rest.clear();
    std::ranges::set_difference(members_of({.count = all_}), held_out, std::back_inserter(rest));
  }

 private:
  std::vector<int64_t> choose(const Links& copies) const {
    const Random random = Random(part_.seed).fork(holding_out);
    if (!part_.group && copies.empty()) {
      std::vector<int64_t> order = members_of({.count = all_});
      shuffle(order, random);
      return choose_samples(order, strata_, count_);
    }
    const std::vector<std::vector<int64_t>> groups = groups_of(all_, by_column_, copies);
    std::vector<int64_t> chosen = choose_groups(groups, random, strata_, count_);
    if (!chosen.empty() && std::ssize(chosen) < all_) return chosen;
    if (!part_.group) return std::ranges::min(groups, {}, &std::vector<int64_t>::size);
    throw BadInput("group: the column \"", *part_.group, "\" has ", counted(std::ssize(groups), "group"),
                   copies.empty() ? "" : " once those that share an exact copy are joined",
                   ", too few to hold out about ", part_.fraction,
                   " of the samples; change the fraction or the column");
  }

  const DataSettings::HoldOut& part_;
  int64_t all_;
  int64_t count_;
  std::vector<int64_t> strata_;
  Links by_column_;
};

bool parts_copies(const SplitCatalog& held_out, const Links& copies) {
  for (int64_t index = 0; index < std::ssize(copies); ++index) {
    if (copies[index] != index && held_out.holds(index) != held_out.holds(copies[index])) return true;
  }
  return false;
}

}  // namespace

std::unique_ptr<Source> open_and_hold_out(Catalog& catalog, const DataSettings& settings, const sluice_run& run,
                                          const JoinRanks& join) {
  auto source = std::make_unique<Source>(settings.train, run);
  catalog.splits["val"] = catalog.splits["train"] = source->describe();
  const Splitter splitter = within(settings.hold_out->place, [&] { return Splitter(settings, *source, run); });
  // Only a fitted dataset can tell its copies, and fitting needs a split. So the first one is a trial.
  splitter.split(catalog, {});
  source->fit(catalog.train());
  const Links copies = find_exact_copies(*source, run, join);
  if (!parts_copies(catalog.splits["val"], copies)) return source;
  splitter.split(catalog, copies);
  if (!source->needs_fitting()) return source;
  const Quiet no_repeated_warnings;
  source.reset();
  source = std::make_unique<Source>(settings.train, run);
  source->fit(catalog.train());
  return source;
}

}  // namespace sluice
