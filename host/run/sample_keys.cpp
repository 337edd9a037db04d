#include "run/sample_keys.hpp"

#include <fmt/format.h>

#include "files/digest.hpp"

namespace sluice {
namespace {

constexpr uint64_t lower_half = UINT32_MAX;

/// A file that holds many samples, as a large HDF5 file does, says nothing of any one.
bool is_in_one_file(const Fingerprint& fingerprint) {
  const auto is_first = [&](const Fingerprint::File& file) { return file.inode == fingerprint.files[0].inode; };
  return fingerprint.files.size() > 1 && std::ranges::all_of(fingerprint.files, is_first);
}

uint64_t input_digest(const Fingerprint& fingerprint, size_t index) {
  const Fingerprint::Sample& sample = fingerprint.samples[index];
  if (fingerprint.files.empty()) return (uint64_t{sample.input} << 32U) | sample.input_tail;
  const Fingerprint::File& file = fingerprint.files[index];
  return file.contents == 0 ? 0 : hash_of(text(sample.input, ' ', file.size, ' ', file.contents));
}

/// Of its length, some labels, and its files or else its inputs. The samples are those that are read first where a
/// fingerprint has no time for all.
uint32_t dataset_digest(const Fingerprint& fingerprint, uint64_t files) {
  constexpr size_t stride = 1021;
  constexpr size_t most_samples = 64;
  uint64_t hash = hash_of(text(fingerprint.samples.size()), files);
  size_t taken = 0;
  for (size_t first = 0; first < stride; ++first) {
    for (size_t index = first; index < fingerprint.samples.size() && taken < most_samples; index += stride, ++taken) {
      const Fingerprint::Sample& sample = fingerprint.samples[index];
      if (sample.target == 0) return 0;
      hash = hash_of(text(sample.target, ' ', files == 0 ? sample.input : 0), hash);
    }
  }
  for (const Fingerprint::File& file : fingerprint.files) hash = hash_of(text(file.size, ' ', file.contents), hash);
  return static_cast<uint32_t>(hash) | 1U;
}

/// 0 where labels are few or come in long stretches, within which samples could change places unseen.
uint32_t roster_digest(const Fingerprint& fingerprint, const std::vector<std::string>& ids) {
  constexpr size_t least_turns = 8;
  if (ids.size() != fingerprint.samples.size()) return 0;
  uint64_t hash = 0;
  size_t turns = 0;
  for (size_t index = 0; index < ids.size(); ++index) {
    const uint32_t target = fingerprint.samples[index].target;
    hash = hash_of(ids[index], hash + target);
    turns += index > 0 && target != fingerprint.samples[index - 1].target ? 1 : 0;
  }
  return turns >= least_turns && 4 * turns > ids.size() ? static_cast<uint32_t>(hash) | 1U : 0;
}

}  // namespace

std::string SampleKey::spelt() const {
  if (input == 0 && target == 0) return "";
  const bool has_more = roster != 0 || row != Provenance::Row();
  return fmt::format("{}{}{:016x}{:08x}{:08x}{}{}", is_of_validation_set ? 'v' : 't', has_id ? 'n' : 'p', input, target,
                     dataset, has_more ? fmt::format("r{:08x}{:08x}{:08x}", roster, row.cells, row.unnumbered) : "",
                     twins > 1 ? text('-', twins, '-', copies, '-', copy) : "");
}

SampleKey SampleKey::parse(const std::string& typed) {
  const std::string word = lower_case(typed);
  SampleKey key{.is_of_validation_set = word.starts_with('v'), .has_id = word.find('n') == 1};
  size_t at = 2;
  const auto take = [&](auto& number, size_t digits, int base) {
    const std::string_view part = std::string_view(word).substr(std::min(at, word.size()), digits);
    at += std::from_chars(part.data(), part.data() + part.size(), number, base).ptr - part.data();
  };
  take(key.input, 16, 16);
  take(key.target, 8, 16);
  take(key.dataset, 8, 16);
  if (at < word.size() && word[at] == 'r') {
    ++at;
    for (uint32_t* digest : {&key.roster, &key.row.cells, &key.row.unnumbered}) take(*digest, 8, 16);
  }
  for (int64_t* count : {&key.twins, &key.copies, &key.copy}) {
    ++at;
    take(*count, 18, 10);
  }
  if (key.spelt() != word || key.copy < 0 || key.copy >= key.copies || key.copies > key.twins)
    throw BadInput("the fingerprint \"", typed, "\" is not as Sluice wrote it; copy it again, or empty the cell");
  return key;
}

bool SampleKey::has_input_of(const SampleKey& other) const {
  const bool has_both_halves = (input & lower_half) != 0 && (other.input & lower_half) != 0;
  return input != 0 && (has_both_halves ? input == other.input : (input | lower_half) == (other.input | lower_half));
}

SampleKeys::SampleKeys(const Catalog& catalog, const Fingerprints& fingerprints, const Provenance& provenance) {
  for (const std::string& name : catalog.datasets()) {
    Dataset& own = datasets_[name];
    own.common = {.is_of_validation_set = name == "val", .has_id = !catalog.splits.at(name).ids.empty()};
    if (!fingerprints.contains(name)) continue;
    const Fingerprint& fingerprint = fingerprints.at(name);
    const bool shares_a_file = is_in_one_file(fingerprint);
    const uint64_t named_files = provenance.datasets.contains(name) ? provenance.datasets.at(name).files : 0;
    own.common.dataset = dataset_digest(fingerprint, shares_a_file ? 0 : named_files);
    own.common.roster = roster_digest(fingerprint, catalog.splits.at(name).ids);
    if (provenance.datasets.contains(name)) own.rows = provenance.datasets.at(name).rows;
    own.rows.resize(fingerprint.samples.size());
    own.by_index.reserve(fingerprint.samples.size());
    for (int64_t index = 0; index < std::ssize(fingerprint.samples); ++index)
      own.by_index.push_back({shares_a_file ? 0 : input_digest(fingerprint, index), fingerprint.samples[index].target,
                              own.rows[index].unnumbered, index});
    own.sorted = own.by_index;
    std::ranges::sort(own.sorted);
    own.has_twins.resize(own.sorted.size());
    for (size_t i = 1; i < own.sorted.size(); ++i) {
      if (own.sorted[i].input != own.sorted[i - 1].input) continue;
      own.has_twins[own.sorted[i - 1].index] = true;
      own.has_twins[own.sorted[i].index] = true;
    }
    own.knows_every_input = !own.sorted.empty() && own.sorted.front().input != 0;
  }
}

SampleKey SampleKeys::at(const std::string& split, int64_t index) const {
  const Dataset& own = behind(split);
  SampleKey key = own.common;
  if (index >= std::ssize(own.by_index)) return key;
  const Entry& entry = own.by_index[index];
  key.input = entry.input;
  key.target = entry.target;
  if (entry.input == 0) return key;
  key.row = own.rows[index];
  if (!own.has_twins[index]) return key;
  const auto twins = std::ranges::equal_range(own.sorted, entry.input, {}, &Entry::input);
  const auto rest_of = [](const Entry& twin) { return std::pair(twin.target, twin.unnumbered); };
  const auto copies = std::ranges::equal_range(twins, rest_of(entry), {}, rest_of);
  key.twins = std::ssize(twins);
  key.copies = std::ssize(copies);
  key.copy = std::ranges::lower_bound(copies, entry) - copies.begin();
  return key;
}

/// By the half of the digest that every release has stored.
std::span<const SampleKeys::Entry> SampleKeys::nearly_twins(const Dataset& dataset, uint64_t input) {
  const auto rounded_up = [](const Entry& entry) { return entry.input | lower_half; };
  return std::ranges::equal_range(dataset.sorted, input | lower_half, {}, rounded_up);
}

std::vector<int64_t> SampleKeys::indices_of(const SampleKeys& other, const std::string& split) const {
  const Dataset& ours = behind(split);
  const Dataset& theirs = other.behind(split);
  if (!ours.knows_every_input || !theirs.knows_every_input || ours.common.dataset == theirs.common.dataset) return {};
  std::vector<int64_t> indices(theirs.by_index.size(), -1);
  std::vector<bool> is_taken(ours.by_index.size());
  for (const Entry& entry : theirs.by_index) {
    const std::span<const Entry> twins = nearly_twins(ours, entry.input);
    const auto twin = std::ranges::partition_point(twins, [&](const Entry& one) { return is_taken[one.index]; });
    if (twin == twins.end() || !SampleKey{.input = entry.input}.has_input_of({.input = twin->input})) continue;
    indices[entry.index] = twin->index;
    is_taken[twin->index] = true;
  }
  return indices;
}

std::vector<int64_t> SampleKeys::twins_of(const std::string& dataset, const SampleKey& key) const {
  if (key.input == 0) return {};
  std::vector<int64_t> twins;
  for (const Entry& entry : nearly_twins(datasets_.at(dataset), key.input)) {
    if (key.has_input_of({.input = entry.input})) twins.push_back(entry.index);
  }
  std::ranges::sort(twins);
  return twins;
}

std::vector<int64_t> SampleKeys::copies_of(const std::string& dataset, const SampleKey& key) const {
  std::vector<int64_t> copies = twins_of(dataset, key);
  const Dataset& own = datasets_.at(dataset);
  const uint32_t wanted = key.row.unnumbered;
  std::erase_if(copies, [&](int64_t index) {
    const Provenance::Row& row = own.rows[index];  // of which a column may count the rows only now
    return own.by_index[index].target != key.target || (wanted != 0 && row.unnumbered != wanted && row.cells != wanted);
  });
  return copies;
}

}  // namespace sluice
