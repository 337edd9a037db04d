#include "data/exact_copies.hpp"

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <fstream>
#include <functional>
#include <numeric>

#include "data/arena.hpp"
#include "data/fingerprint.hpp"
#include "files/digest.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// A hash for each sample, the same for those that may be copies. It is 0 for one that is known to be no copy.
using InputHashes = std::vector<uint64_t>;

/// Tells apart the samples that still share a hash by one more property, and so never looks at the others. A sample
/// whose property is 0, since it cannot be read, is no copy.
void refine(InputHashes& hashes, const std::function<uint64_t(int64_t index)>& property) {
  boost::unordered_flat_map<uint64_t, int64_t> counts;
  for (const uint64_t hash : hashes) ++counts[hash];
  for (int64_t index = 0; index < std::ssize(hashes); ++index) {
    uint64_t& hash = hashes[index];
    const uint64_t own = hash != 0 && counts[hash] > 1 ? property(index) : 0;
    hash = own == 0 ? 0 : hash_of({reinterpret_cast<const char*>(&own), sizeof own}, hash);
  }
}

uint64_t hash_by_reading(const Source& source, int64_t index, int64_t epoch, Arena& arena) {
  sluice_sample sample = arena.fresh_sample(index);
  sample.epoch = epoch;
  return guard([&] { source.read_raw(sample); }) == SLUICE_OK ? hash_of_inputs(sample, source.info()) : 0;
}

InputHashes hash_samples(const Source& source) {
  Arena arena;
  InputHashes hashes(source.info().count);
  // A dataset that augments by itself changes each copy in another way, so reading it would find none.
  if (hash_by_reading(source, 0, 0, arena) != hash_by_reading(source, 0, 1, arena)) return hashes;
  for (int64_t index = 0; index < std::ssize(hashes); ++index) hashes[index] = hash_by_reading(source, index, 0, arena);
  return hashes;
}

uint64_t size_of_file(const std::string& path) {
  std::error_code failure;
  const uint64_t size = fs::file_size(path, failure);
  return failure ? 0 : size;
}

uint64_t hash_of_middle(const std::string& path) {
  std::array<char, 4096> block{};
  std::ifstream file(path, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(size_of_file(path) / 2)).read(block.data(), block.size());
  return hash_of({block.data(), block.size()});
}

/// Only files of one size are opened, and only those with the same middle are read whole.
InputHashes hash_files(const Source& source, const std::vector<std::string>& files) {
  boost::unordered_flat_map<std::string_view, int64_t> uses;
  for (const std::string& file : files) ++uses[file];
  if (2 * uses.size() <= files.size()) return hash_samples(source);  // the files are containers, such as HDF5
  InputHashes hashes(files.size());
  std::ranges::transform(files, hashes.begin(), size_of_file);
  refine(hashes, [&](int64_t index) { return hash_of_middle(files[index]); });
  refine(hashes, [&](int64_t index) {
    const auto size = static_cast<int64_t>(size_of_file(files[index]));
    return hash_of_file(files[index].c_str(), size, size);
  });
  // Samples that share a file may be different parts of it.
  Arena arena;
  if (uses.size() < files.size())
    refine(hashes, [&](int64_t index) { return hash_by_reading(source, index, 0, arena); });
  return hashes;
}

InputHashes hash_stored_inputs(const Source& source, const sluice_run& run, const JoinRanks& join) {
  Ranks* ranks = join ? &join(run.device) : nullptr;
  const auto start_of = [&](int rank) { return source.info().count * rank / run.rank_count; };
  std::vector<int64_t> own(start_of(run.rank + 1) - start_of(run.rank));
  std::iota(own.begin(), own.end(), start_of(run.rank));
  source.expect(own, 0);
  InputHashes hashes(own.size());
  for (size_t i = 0; i < own.size(); ++i) guard([&] { hashes[i] = hash_of(source.stored_input(own[i])); });
  return ranks != nullptr ? from_bytes<uint64_t>(joined(ranks->gather(to_bytes(hashes)), "")) : hashes;
}

InputHashes hash_inputs(const Source& source) {
  if (!source.can_identify()) return hash_samples(source);
  InputHashes hashes(source.info().count);
  std::vector<std::string> files;
  for (int64_t index = 0; index < std::ssize(hashes); ++index) {
    const sluice_identity identity = source.identify(index);
    if (identity.input_bytes > 0)
      hashes[index] = hash_of({static_cast<const char*>(identity.input), identity.input_bytes});
    if (identity.file != nullptr) files.emplace_back(identity.file);
  }
  if (files.size() == hashes.size()) return hash_files(source, files);
  return files.empty() && std::ranges::count(hashes, 0) < std::ssize(hashes) ? hashes : hash_samples(source);
}

/// A few columns of a few values each, such as sex and class of travel, make equal rows by chance. Those are separate
/// observations, and holding out whole combinations would measure how the model does on ones that it never meets.
/// Rows that were repeated differ in that some column, one of several, has another value in each distinct row.
bool are_equal_by_chance(const Source& source, const std::vector<int64_t>& distinct) {
  constexpr int64_t most_combinations = 100;
  constexpr int64_t least_rows_for_each = 4;
  const int64_t count = std::ssize(distinct);
  if (count == 1) return true;
  if (count > most_combinations || source.info().count < least_rows_for_each * count) return false;
  if (count <= 4) return true;  // of any kind: holding one out would leave too little to learn from
  std::vector<boost::unordered_flat_set<float>> columns;
  Arena arena;
  for (const int64_t index : distinct) {
    sluice_sample sample = arena.fresh_sample(index);
    if (guard([&] { source.read_raw(sample); }) != SLUICE_OK || sample.input.dtype != SLUICE_FLOAT32 ||
        sample.input.rank != 1)
      return false;
    columns.resize(sample.input.shape[0]);
    for (size_t i = 0; i < columns.size(); ++i) columns[i].insert(static_cast<const float*>(sample.input.data)[i]);
  }
  return columns.size() == 1 ||
         std::ranges::none_of(columns, [&](const auto& values) { return std::ssize(values) == count; });
}

}  // namespace

std::vector<int64_t> find_exact_copies(const Source& source, const sluice_run& run, const JoinRanks& join) {
  const InputHashes hashes = source.is_sharded() ? hash_stored_inputs(source, run, join) : hash_inputs(source);
  boost::unordered_flat_map<uint64_t, int64_t> first_with;
  first_with.reserve(hashes.size());
  std::vector<int64_t> firsts(hashes.size());
  std::vector<int64_t> distinct;
  for (int64_t index = 0; index < std::ssize(hashes); ++index) {
    firsts[index] = hashes[index] == 0 ? index : first_with.emplace(hashes[index], index).first->second;
    if (firsts[index] == index) distinct.push_back(index);
  }
  if (distinct.size() == firsts.size() || are_equal_by_chance(source, distinct)) return {};
  return firsts;
}

}  // namespace sluice
