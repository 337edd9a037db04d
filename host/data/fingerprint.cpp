#include "data/fingerprint.hpp"

#include <sys/stat.h>

#include <unordered_set>

#include "data/arena.hpp"
#include "files/digest.hpp"
#include "terminal/messages.hpp"
#include "terminal/progress.hpp"

namespace sluice {
namespace {

/// Bounds the reading that a fingerprint costs at the start of a run. Opening a file counts as reading a little of it.
constexpr int64_t most_hashed_bytes = int64_t{1} << 30U;
constexpr int64_t most_bytes_of_one_file = int64_t{256} << 20U;
constexpr int64_t cost_of_opening = int64_t{16} << 10U;
constexpr int64_t most_bytes_of_one_shard = cost_of_opening;
/// For a dataset without `identify`, whose samples must be read.
constexpr double most_reading_seconds = 1;

uint32_t shortened(uint64_t hash) { return std::max(1U, static_cast<uint32_t>(hash)); }

Fingerprint::Sample digests_of(uint64_t target, uint64_t input) {
  return {shortened(target), shortened(input), shortened(input >> 32U)};
}

uint64_t hash_bytes(const void* data, size_t bytes, uint64_t seed = 0) {
  return hash_of({static_cast<const char*>(data), bytes}, seed);
}

uint32_t digest_of(const auto& value) { return shortened(hash_bytes(&value, sizeof value)); }

bool differs(uint32_t before, uint32_t now) { return before != 0 && now != 0 && before != now; }

/// Looks at the files behind samples, once for neighbours that share one.
class Files {
 public:
  explicit Files(const Source& source)
      : most_bytes_(source.is_sharded() ? most_bytes_of_one_shard : most_bytes_of_one_file) {}

  /// `earlier` is what was known of the file. The result is all zeros if there is none.
  const Fingerprint::File& look_at(const char* path, const Fingerprint::File& earlier) {
    if (path_ == path) return file_;
    path_ = path;
    file_ = {};
    struct stat status{};
    if (stat(path, &status) != 0) return file_;
    file_ = {.size = digest_of(status.st_size), .time = digest_of(status.st_mtim), .inode = digest_of(status.st_ino)};
    const bool is_new = earlier.size == 0;
    if (file_.size == earlier.size && file_.time == earlier.time && file_.inode == earlier.inode) {
      file_.contents = earlier.contents;
      file_.is_hashed_whole = earlier.is_hashed_whole;
    } else if (is_new ? budget_ > 0 : earlier.contents != 0) {
      const uint64_t hash = hash_of_file(path, status.st_size, most_bytes_);
      file_.contents = hash != 0 ? shortened(hash) : 0;
      file_.is_hashed_whole = hash != 0 && status.st_size <= most_bytes_ ? 1 : 0;
      budget_ -= std::clamp<int64_t>(status.st_size, cost_of_opening, most_bytes_);
    }
    return file_;
  }

 private:
  int64_t most_bytes_;
  std::string path_;
  Fingerprint::File file_;
  int64_t budget_ = most_hashed_bytes;
};

/// What has gone stays as it was, in case it comes back.
std::vector<int64_t> identify_all(const Source& source, Fingerprint& fingerprint) {
  std::vector<int64_t> gone;
  Files files(source);
  for (int64_t index = 0; index < std::ssize(fingerprint.samples); ++index) {
    if (source.position_of(index) < 0) {
      gone.push_back(index);
      continue;
    }
    const sluice_identity identity = source.identify(index);
    fingerprint.samples[index] = digests_of(hash_bytes(identity.target, identity.target_bytes),
                                            hash_bytes(identity.input, identity.input_bytes));
    if (identity.file == nullptr) continue;
    fingerprint.files.resize(fingerprint.samples.size());
    Fingerprint::File& known = fingerprint.files[index];
    if (const Fingerprint::File& now = files.look_at(identity.file, known); now.size != 0) {
      known = now;
    } else if (known.size != 0) {
      gone.push_back(index);
    }
  }
  return gone;
}

Fingerprint::Sample digest_by_reading(const Source& source, int64_t index, Arena& arena) {
  sluice_sample sample = arena.fresh_sample(index);
  if (guard([&] { source.read_raw(sample); }) != SLUICE_OK) return {};
  uint64_t input = hash_of_inputs(sample, source.info());
  for (const sluice_array& field : std::span(sample.fields, source.fields().size()))
    input = hash_bytes(field.data, bytes_of(field), input);
  return digests_of(hash_of_labels(sample), input);
}

/// Reads the samples that were read before or, the first time, as many as time allows, spread evenly.
void read_all(const Source& source, Fingerprint& fingerprint, bool is_first) {
  constexpr int64_t stride = 1021;
  const int64_t count = std::ssize(fingerprint.samples);
  const Clock::time_point started = Clock::now();
  Arena arena;
  if (is_first && digest_by_reading(source, 0, arena).input != digest_by_reading(source, 0, arena).input) {
    warn(source.place(),
         ": it gives another sample each time that it is read, so a change in its data cannot be noticed");
    return;
  }
  int64_t covered = 0;
  for (int64_t first = 0; first < stride; ++first) {
    for (int64_t index = first; index < count; index += stride, ++covered) {
      if (is_first && seconds_since(started) > most_reading_seconds) {
        info(source.place(), ": its plugin has no identify and is slow to read, so only ", covered, " of ", count,
             " samples can be checked for changes on resume");
        return;
      }
      if (is_first || fingerprint.samples[index].input != 0)
        fingerprint.samples[index] = digest_by_reading(source, index, arena);
    }
  }
}

/// Returns the samples that have gone.
std::vector<int64_t> refresh(const Source& source, Fingerprint& fingerprint, bool is_first) {
  if (source.can_identify()) return identify_all(source, fingerprint);
  if (!source.is_stream()) read_all(source, fingerprint, is_first);
  std::vector<int64_t> gone;
  const sluice_dataset_info& info = source.info();
  for (int64_t index = 0; index < std::ssize(fingerprint.samples); ++index) {
    const int64_t position = source.position_of(index);
    if (position < 0) gone.push_back(index);
    if (position < 0 || info.labels == nullptr) continue;
    const int64_t own = info.labels[position];
    fingerprint.samples[index].target =
        own >= 0 && own < info.class_count ? shortened(hash_of(info.class_names[own])) : digest_of(own);
  }
  return gone;
}

enum class Sameness : uint8_t { same, different, perhaps_a_copy };

Sameness compare(const Fingerprint::File& before, const Fingerprint::File& now) {
  if (differs(before.size, now.size) || differs(before.contents, now.contents)) return Sameness::different;
  if (!differs(before.time, now.time) || (before.is_hashed_whole != 0 && now.is_hashed_whole != 0))
    return Sameness::same;
  return before.inode != now.inode ? Sameness::perhaps_a_copy : Sameness::different;
}

/// A copy of a dataset gives all of its files new times. An edit leaves the other files' as they were.
bool looks_copied(const Fingerprint& before, const Fingerprint& now, const std::vector<int64_t>& gone) {
  for (int64_t index = 0; index < std::ssize(before.files); ++index) {
    const uint32_t time = before.files[index].time;
    if (time != 0 && time == now.files[index].time && !std::ranges::binary_search(gone, index)) return false;
  }
  return true;
}

/// As data.json has it under "labels_hash": of every class, or of 64 amounts at even steps.
uint64_t stored_labels_hash(const Source& source) {
  constexpr int64_t amounts = 64;
  const sluice_dataset_info& info = source.info();
  if (info.labels != nullptr) return hash_bytes(info.labels, info.count * sizeof(int64_t));
  uint64_t hash = 0;
  Arena arena;
  for (int64_t i = 0; info.class_count == 0 && !source.is_stream() && i < amounts; ++i) {
    sluice_sample sample = arena.fresh_sample(info.count * i / amounts);
    if (guard([&] { source.read_raw(sample); }) == SLUICE_OK)
      hash = hash_bytes(sample.target.data, bytes_of(sample.target), hash);
  }
  return hash;
}

/// The indices that now hold another row of the same data, as after sorting. Empty unless most changed inputs are such.
std::vector<int64_t> moved_samples(const Fingerprint& before, const Fingerprint& now) {
  std::vector<int64_t> changed;
  std::unordered_set<uint32_t> displaced;
  for (int64_t index = 0; index < std::ssize(before.samples); ++index) {
    const bool is_there = index < std::ssize(now.samples);
    if (is_there && !differs(before.samples[index].input, now.samples[index].input)) continue;
    displaced.insert(before.samples[index].input);
    if (is_there) changed.push_back(index);
  }
  const size_t moved =
      std::ranges::count_if(changed, [&](int64_t index) { return displaced.contains(now.samples[index].input); });
  return 2 * moved >= changed.size() ? changed : std::vector<int64_t>();
}

}  // namespace

uint64_t hash_of_inputs(sluice_sample& sample, const sluice_dataset_info& info) {
  uint64_t hash = 0;
  for (int64_t i = 0; i < std::max<int64_t>(info.input_count, 1); ++i)
    hash = hash_bytes(input_of(sample, i).data, bytes_of(input_of(sample, i)), hash);
  return hash;
}

std::string DataChanges::describe(const SplitCatalog& split) const {
  std::vector<std::string> parts;
  const auto add_named = [&](int64_t count, const std::vector<std::string>& first_ids, const char* noun,
                             const char* what) {
    if (count == 0) return;
    const int64_t more = count - std::ssize(first_ids);
    parts.push_back(text(counted(count, noun), count == 1 ? " has " : " have ", what, " (", joined(first_ids),
                         more > 0 ? text(" and ", more, " more)") : ")"));
  };
  const auto add = [&](const std::vector<int64_t>& indices, const char* noun, const char* what) {
    std::vector<std::string> ids(std::min(std::ssize(indices), Additions::most_named));
    for (size_t i = 0; i < ids.size(); ++i) ids[i] = split.id(indices[i]);
    add_named(std::ssize(indices), ids, noun, what);
  };
  if (!somewhere.empty()) parts.push_back(somewhere);
  add(relabelled, "label", "changed");
  add(altered, "input", "changed");
  add(gone, "sample", "gone");
  add_named(added.count, added.first_ids, "sample", "been added");
  add(repaired, "unreadable sample", "been replaced");
  return joined(parts, "; ");
}

Fingerprint take_fingerprint(const Source& source, int64_t count) {
  Fingerprint fingerprint{.samples = std::vector<Fingerprint::Sample>(count)};
  refresh(source, fingerprint, true);
  return fingerprint;
}

DataChanges find_changes(const Source& source, const Catalog& catalog, const std::string& dataset,
                         Fingerprints& fingerprints) {
  if (source.stands_in()) return {};
  if (fingerprints.contains(dataset)) return update_fingerprint(fingerprints[dataset], source);
  const SplitCatalog& begun = catalog.splits.at(dataset);
  fingerprints[dataset] = take_fingerprint(source, begun.count);
  DataChanges changes{.added = source.added()};
  for (int64_t index = 0; index < begun.count; ++index) {
    if (source.position_of(index) < 0) changes.gone.push_back(index);
  }
  if (catalog.data_rules != 0) {  // every release since 1.1 takes one
    changes.somewhere = "the run's fingerprint.safetensors has gone, so nothing can be compared";
  } else if (changes.gone.empty() && changes.added.count == 0 && stored_labels_hash(source) != begun.labels_hash) {
    changes.somewhere = "its labels, their order, or the way that Sluice reads them";
  }
  return changes;
}

DataChanges update_fingerprint(Fingerprint& fingerprint, const Source& source) {
  const Fingerprint before = fingerprint;
  DataChanges changes{.gone = refresh(source, fingerprint, false), .added = source.added()};
  const bool is_a_copy = looks_copied(before, fingerprint, changes.gone);
  for (int64_t index = 0; index < std::ssize(before.samples); ++index) {
    const Sameness file =
        before.files.empty() ? Sameness::same : compare(before.files[index], fingerprint.files[index]);
    const bool is_relabelled = differs(before.samples[index].target, fingerprint.samples[index].target);
    const bool is_altered = differs(before.samples[index].input, fingerprint.samples[index].input) ||
                            file == Sameness::different || (file == Sameness::perhaps_a_copy && !is_a_copy);
    if (!is_relabelled && !is_altered) {
      changes.unverified += file == Sameness::perhaps_a_copy ? 1 : 0;
    } else if (fingerprint.unreadable.erase(index) > 0) {
      changes.repaired.push_back(index);
    } else {
      (is_relabelled ? changes.relabelled : changes.altered).push_back(index);
    }
  }
  changes.moved = moved_samples(before, fingerprint);
  return changes;
}

bool reads_files(const Source& source, int64_t count) {
  for (int64_t index = 0; source.can_identify() && index < count; ++index) {
    if (source.position_of(index) >= 0) return source.identify(index).file != nullptr;
  }
  return false;
}

}  // namespace sluice
