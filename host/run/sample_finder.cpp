#include "run/sample_finder.hpp"

#include <fmt/format.h>

namespace sluice {
namespace {

std::string dataset_named_by(const SampleKey& key) { return key.is_of_validation_set ? "val" : "train"; }

bool has_dataset_of(const SampleKey& key, const Catalog& catalog) {
  return !key.is_of_validation_set || catalog.has_own_validation_set();
}

/// For a sample that has the id and the input of `key`: whether nothing suggests that a twin has taken its place.
bool is_same_row(const SampleKey& key, const SampleKey& there) {
  const bool keeps_twins = there.twins >= key.twins;
  if (there.row.cells == 0) return keeps_twins;
  if (key.row.cells == 0) return keeps_twins || there.row.cells == there.row.unnumbered;
  return keeps_twins && there.row.unnumbered == key.row.unnumbered;
}

[[noreturn]] void refuse_twins(const WrittenEdit& written) {
  throw BadInput("several samples now have the input of the sample ", written.edit.sample,
                 ", and its fingerprint does not tell which is meant; name that one in a row without a fingerprint, in "
                 "a file of the columns sample, action and value, or remove the edit");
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
  key.row.cells = 0;  // in which copies may differ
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

bool SampleFinder::has_serial_id(const WrittenEdit& written) {
  constexpr const char* digits = "0123456789";
  const std::string& id = written.edit.sample;
  for (size_t first = id.find_first_of(digits); first != std::string::npos;) {
    const size_t end = std::min(id.find_first_not_of(digits, first), id.size());
    const int64_t number = parse_integer(id.substr(first, end - first)).value_or(INT64_MAX);
    for (const int64_t step : {-1, 1}) {
      for (const size_t width : {size_t{1}, end - first}) {
        if (number == INT64_MAX) continue;
        const std::string next = fmt::format("{}{:0{}}{}", id.substr(0, first), number + step, width, id.substr(end));
        if (editor_.find_in(dataset_named_by(*written.key), next)) return true;
      }
    }
    first = id.find_first_of(digits, end);
  }
  return false;
}

/// Exact copies are as good as each other. Where some have gone, those are taken to be edited ones, so that a copy
/// that was kept is not discarded in the place of one that has been removed.
std::optional<int64_t> SampleFinder::find_among_copies(const WrittenEdit& written, std::optional<int64_t> named) {
  const SampleKey& key = *written.key;
  const Kin& kin = kin_of(key);
  const int64_t gone = key.copies - std::ssize(kin.copies);
  const int64_t place = gone <= 0 ? key.copy : std::distance(kin.edited.begin(), kin.edited.find(key.copy)) - gone;
  if (place < 0) return std::nullopt;
  const auto row_of = [&](int64_t index) { return keys_.at(dataset_named_by(key), index).row.unnumbered; };
  const bool has_stayed = gone <= 0 && named == kin.copies[place];
  if (key.row.unnumbered == 0 && !has_stayed &&
      std::ranges::adjacent_find(kin.copies, std::ranges::not_equal_to(), row_of) != kin.copies.end())
    refuse_twins(written);
  return kin.copies[place];
}

/// Among the samples with its input, which a table's other columns may tell apart.
std::optional<int64_t> SampleFinder::find_among_kin(const WrittenEdit& written, std::optional<int64_t> named) {
  const SampleKey& key = *written.key;
  const Kin& kin = kin_of(key);
  if (key.twins == 1 && kin.twins.size() == 1) return kin.twins.front();
  if (!kin.copies.empty()) return find_among_copies(written, named);

  const bool has_lost_twins = std::ssize(kin.twins) < key.twins;
  if (key.row.unnumbered == 0) {
    if (key.twins == 1) refuse_twins(written);
    return std::nullopt;
  }
  // Its label has changed, or a column that counted the rows no longer does.
  for (const auto digest : {&Provenance::Row::cells, &Provenance::Row::unnumbered}) {
    for (const int64_t twin : kin.twins) {
      const SampleKey there = keys_.at(dataset_named_by(key), twin);
      if (there.row.*digest != key.row.*digest) continue;
      const bool is_numbered = digest == &Provenance::Row::cells && key.row.cells != key.row.unnumbered;
      if (there.target == key.target || !has_lost_twins || (is_numbered && there.row.cells == there.row.unnumbered))
        return twin;
    }
  }
  if (has_lost_twins) return std::nullopt;
  const bool has_stayed = named && std::ranges::binary_search(kin.twins, *named) && !is_renumbered_;
  if (!has_stayed || !key.has_id) refuse_twins(written);
  return named;
}

std::optional<int64_t> SampleFinder::find_index(const WrittenEdit& written) {
  const SampleKey& key = *written.key;
  const std::string dataset = dataset_named_by(key);
  const std::optional<int64_t> named = named_by(written);
  const SampleKey there = keys_.at(dataset, named.value_or(0));
  const bool has_ids = key.has_id && there.has_id;
  const bool is_same_dataset = key.dataset != 0 && key.dataset == there.dataset;
  const bool has_same_input = named && key.has_input_of(there);
  if (has_same_input && is_same_dataset && key.target == there.target) return named;
  const bool is_id_sure =
      has_ids && named && !is_renumbered_ &&
      (is_same_dataset || (key.roster != 0 && key.roster == there.roster) || !has_serial_id(written));
  if (has_same_input && has_ids && !is_renumbered_ && (is_same_row(key, there) || !has_serial_id(written)))
    return named;

  const bool is_elsewhere = !kin_of(key).twins.empty();
  if (is_elsewhere && named && is_same_dataset && !has_same_input && there.input != 0) {
    throw BadInput("its fingerprint is not that of the sample ", written.edit.sample,
                   "; copy the row again, or empty its fingerprint");
  }
  // An id that cannot have passed to another sample stands, though its input has changed or is read in another way.
  if (has_ids && named && ((is_id_sure && !has_same_input) || key.input == 0 || there.input == 0)) return named;
  if (is_elsewhere) return find_among_kin(written, named);
  if (has_ids && named && !is_renumbered_) {
    throw BadInput(
        "the sample ", written.edit.sample,
        " has another input than the one that was edited, and the ids may have been renumbered. If the edited "
        "sample has gone, as from a cleaned copy, leave the edit out; if it is read with other columns or "
        "options, give the dataset those that it had; if this is still the same sample, give the edit in a "
        "file, without its fingerprint");
  }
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
  const SampleKey there = keys_.at(dataset_named_by(key), *index);
  return Found{dataset_named_by(key), *index, key.target != 0 && there.target != 0 && key.target != there.target,
               key.input != 0 && there.input != 0 && !key.has_input_of(there) && key.dataset != there.dataset};
}

}  // namespace sluice
