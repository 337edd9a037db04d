#include "run/sample_finder.hpp"

namespace sluice {
namespace {

std::string dataset_named_by(const SampleKey& key) { return key.is_of_validation_set ? "val" : "train"; }

bool has_dataset_of(const SampleKey& key, const Catalog& catalog) {
  return !key.is_of_validation_set || catalog.has_own_validation_set();
}

}  // namespace

SampleFinder::SampleFinder(const Catalog& catalog, SampleKeys keys, const std::vector<WrittenEdit>& all)
    : catalog_(catalog), keys_(std::move(keys)), editor_(catalog) {
  for (const WrittenEdit& written : all) {
    if (!written.key || !has_dataset_of(*written.key, catalog)) continue;
    Kin& kin = kin_of(*written.key);
    kin.edited.insert(written.key->copy);
    if (kin.twins.empty()) continue;
    has_seen_an_input_ = true;
    const std::optional<int64_t> named = written.key->has_id ? named_by(written) : std::nullopt;
    is_renumbered_ |=
        named && std::ssize(kin.twins) >= written.key->twins && !std::ranges::binary_search(kin.twins, *named);
  }
}

SampleFinder::Kin& SampleFinder::kin_of(SampleKey key) {
  key.copy = 0;
  const auto [known, is_new] = kin_.try_emplace(key);
  if (is_new) known->second = {keys_.twins_of(dataset_named_by(key), key), keys_.copies_of(dataset_named_by(key), key)};
  return known->second;
}

std::optional<int64_t> SampleFinder::named_by(const WrittenEdit& written) {
  const std::string dataset = dataset_named_by(*written.key);
  const SplitCatalog& listed = catalog_.splits.at(dataset);
  if (written.key->has_id) return listed.ids.empty() ? std::nullopt : editor_.find_in(dataset, written.edit.sample);
  const int64_t position = parse_integer(written.edit.sample).value_or(-1);
  return position >= 0 && position < listed.count ? std::optional(position) : std::nullopt;
}

/// Exact copies are as good as each other. Where some have gone, those are taken to be edited ones, so that a copy
/// that was kept is not discarded in the place of one that has been removed.
std::optional<int64_t> SampleFinder::find_among_kin(const SampleKey& key) {
  const Kin& kin = kin_of(key);
  const int64_t gone = key.copies - std::ssize(kin.copies);
  if (gone <= 0) return kin.copies[key.copy];
  if (key.twins == 1) return kin.twins.front();  // whose label has changed
  const int64_t place = std::distance(kin.edited.begin(), kin.edited.find(key.copy)) - gone;
  return place >= 0 ? std::optional(kin.copies[place]) : std::nullopt;
}

std::optional<int64_t> SampleFinder::find_index(const WrittenEdit& written) {
  const SampleKey& key = *written.key;
  const std::string dataset = dataset_named_by(key);
  const std::optional<int64_t> named = named_by(written);
  const SampleKey there = keys_.at(dataset, named.value_or(0));
  const bool has_ids = key.has_id && there.has_id;
  const bool is_same_dataset = key.dataset != 0 && key.dataset == there.dataset;
  const bool has_same_input = named && key.has_input_of(there);
  if (has_same_input && ((has_ids && !is_renumbered_) || (is_same_dataset && key.target == there.target))) return named;

  const bool is_elsewhere = !kin_of(key).twins.empty();
  if (is_elsewhere && named && is_same_dataset && !has_same_input && there.input != 0) {
    throw BadInput("its fingerprint is not that of the sample ", written.edit.sample,
                   "; copy the row again, or empty its fingerprint");
  }
  // An id that nothing contradicts stands, though its input has changed or is read in another way.
  if (has_ids && named && (!is_renumbered_ || key.input == 0 || there.input == 0)) return named;
  if (is_elsewhere) return find_among_kin(key);
  if (has_ids) return std::nullopt;
  const bool can_tell = key.input != 0 && keys_.knows_every_input(dataset);
  if (named && is_same_dataset && !(can_tell && has_seen_an_input_)) return named;
  if (can_tell) return std::nullopt;
  throw BadInput("the sample ", written.edit.sample,
                 " is known only by its position in another run, whose data may differ; give the dataset ids, or "
                 "train on the copy that sluice export --dataset makes of that run's");
}

std::optional<SampleFinder::Found> SampleFinder::find(const WrittenEdit& written) {
  const SampleKey& key = *written.key;
  const std::optional<int64_t> index = has_dataset_of(key, catalog_) ? find_index(written) : std::nullopt;
  if (!index) return std::nullopt;
  const uint32_t target = keys_.at(dataset_named_by(key), *index).target;
  return Found{dataset_named_by(key), *index, key.target != 0 && target != 0 && key.target != target};
}

}  // namespace sluice
