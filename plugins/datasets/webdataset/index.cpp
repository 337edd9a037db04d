#include "index.hpp"

#include <sys/stat.h>

#include <atomic>
#include <future>
#include <unordered_map>

#include "copying/files.hpp"
#include "folders/patterns.hpp"
#include "folders/splits.hpp"
#include "images/decode.hpp"
#include "python/cache.hpp"

namespace webdataset {

using namespace sluice;
namespace fs = std::filesystem;

namespace {

constexpr int index_format = 1;

Extent contents_of(const Member* member) {
  const bool is_usable = member != nullptr && std::cmp_less_equal(member->contents.size, images::max_file_bytes);
  return is_usable ? member->contents : Extent();
}

/// Sets the entry's origin to the first that the sample has, and returns the label there.
std::string find_label(const File& file, const Sample& sample, const std::vector<std::string>& origins,
                       Index::Entry& entry) {
  std::optional<std::string> json;
  for (size_t number = 0; number < origins.size(); ++number) {
    const std::string& origin = origins[number];
    const Member* member = sample.find(is_field(origin) ? "json" : std::string_view(origin));
    if (member == nullptr) continue;
    if (is_field(origin) && !json) json = file.read(contents_of(member));
    const std::string own = is_field(origin) ? "" : file.read(contents_of(member));
    try {
      const std::string_view value = is_field(origin) ? field_in(value_in(*json), origin) : value_in(own);
      if (is_field(origin) && value.empty()) continue;
      std::string label = spell_label(value, is_field(origin) || origin == "json");
      entry.origin = static_cast<uint8_t>(number);
      return label;
    } catch (const BadInput&) {
      entry.has_damaged_json = 1;
    }
  }
  return "";
}

std::string describe_sample(const File& file, const Sample& sample) {
  std::vector<std::string> parts;
  parts.reserve(sample.members.size());
  for (const Member* member : sample.members) parts.push_back(to_utf8(sample.suffix_of(*member)));
  if (const Member* json = sample.find("json")) {
    guard([&] {
      for (const auto& [name, value] : fields_of(value_in(file.read(contents_of(json)))))
        parts.push_back("json." + name);
    });
  }
  return text(parts);
}

/// Two counts, the entries, and then each string with a zero after it.
std::string pack(const Index& index) {
  const std::array counts{index.entries.size(), index.labels.size()};
  std::string bytes(reinterpret_cast<const char*>(counts.data()), sizeof counts);
  bytes.append(reinterpret_cast<const char*>(index.entries.data()), index.entries.size() * sizeof(Index::Entry));
  for (const auto* strings : {&index.keys, &index.labels}) {
    for (const std::string& each : *strings) bytes.append(each) += '\0';
  }
  bytes += index.first_sample;
  return python::digest(bytes) + bytes;
}

std::optional<Index> unpack(std::string_view bytes) {
  constexpr size_t digest_size = 32;
  std::array<size_t, 2> counts{};
  if (bytes.size() < digest_size + sizeof counts || !bytes.starts_with(python::digest(bytes.substr(digest_size))))
    return std::nullopt;
  bytes.remove_prefix(digest_size);
  const auto take = [&](void* into, size_t size) { bytes.remove_prefix(bytes.copy(static_cast<char*>(into), size)); };
  take(counts.data(), sizeof counts);
  Index index{std::vector<Index::Entry>(counts[0]), std::vector<std::string>(counts[0]),
              std::vector<std::string>(counts[1])};
  take(index.entries.data(), index.entries.size() * sizeof(Index::Entry));
  for (auto* strings : {&index.keys, &index.labels}) {
    for (std::string& each : *strings) {
      each = bytes.substr(0, bytes.find('\0'));
      bytes = bytes.substr(each.size() + 1);
    }
  }
  index.first_sample = bytes;
  return index;
}

Index cached_index(const fs::path& shard, const Choice& choice) {
  const File file(shard);
  struct stat status{};
  stat(shard.c_str(), &status);
  const std::string key = text(index_format, '\n', fs::canonical(shard), '\n', status.st_size, ' ', status.st_ino, ' ',
                               status.st_ctim.tv_sec, ' ', status.st_ctim.tv_nsec, ' ', status.st_mtim.tv_sec, '\n',
                               choice.image, '\n', choice.label);
  std::optional<Index> index;
  const fs::path entry = python::cached("shards", key, [&](const fs::path& folder) {
    index = Index::of(file, choice);
    copying::write_bytes(folder / "index", pack(*index));
  });
  if (!index) guard([&] { index = unpack(read_file(entry / "index")); });
  if (index) return std::move(*index);
  std::error_code ignored;
  fs::remove_all(entry, ignored);  // it is damaged
  return Index::of(file, choice);
}

}  // namespace

std::vector<Sample> samples_in(const File& file, const std::vector<Member>& members, const Choice& choice) {
  const std::vector<std::string> origins = label_origins(choice.label);
  std::vector<Sample> samples = group_members(members, choice.image);
  // With neither a photo nor a label it is some other file, such as README.txt.
  std::erase_if(samples, [&](const Sample& sample) {
    if (within(file.path(), [&] { return sample.photo(choice.image); }) != nullptr) return false;
    Index::Entry entry;
    find_label(file, sample, origins, entry);
    return entry.origin == Index::no_origin || origins[entry.origin] == "txt";
  });
  return samples;
}

Index Index::of(const File& file, const Choice& choice) {
  const std::vector<Member> members = list_members(file);
  const std::vector<std::string> origins = label_origins(choice.label);
  Index index;
  std::unordered_map<std::string, uint32_t> numbers{{"", 0}};
  const std::vector<Sample> samples = samples_in(file, members, choice);
  if (!samples.empty()) {
    index.first_sample = describe_sample(file, samples[0]);
  } else if (!members.empty()) {
    index.first_sample = to_utf8(members[0].name);
  }
  for (const Sample& sample : samples) {
    Entry entry{contents_of(sample.photo(choice.image)), contents_of(sample.find("json")),
                contents_of(sample.find("txt"))};
    const std::string label = find_label(file, sample, origins, entry);
    const auto [known, is_new] = numbers.try_emplace(label, index.labels.size());
    if (is_new) index.labels.push_back(label);
    entry.label = known->second;
    index.entries.push_back(entry);
    index.keys.emplace_back(sample.key);
  }
  return index;
}

std::vector<fs::path> shards_in(const fs::path& folder) {
  return entries_of(folder, [](const fs::path& file) {
    const std::string extension = lower_case(file.extension().string());
    if (extension == ".tar" || extension == ".tgz")
      return extension == ".tar" || !fs::exists(fs::path(file).replace_extension(".tar"));
    const std::set<std::string> compressed{".gz", ".zst", ".xz", ".bz2", ".lz4"};
    return compressed.contains(extension) && file.stem().extension() == ".tar" &&
           !fs::exists(file.parent_path() / file.stem());
  });
}

std::vector<fs::path> shards_at(const fs::path& path) {
  std::error_code absent;
  if (fs::is_directory(path, absent)) {
    const std::vector<fs::path> shards = shards_in(path);
    if (shards.empty())
      throw BadInput(path, R"(: has no .tar file; name the shards' folder, or a pattern such as "train/*.tar")");
    const auto split_of = [](const fs::path& shard) { return SplitName(shard.filename()).word; };
    const auto other =
        std::ranges::find_if(shards, [&](const fs::path& shard) { return split_of(shard) != split_of(shards[0]); });
    if (other == shards.end()) return shards;
    throw BadInput(path, ": has the shards of several splits, such as ", shards[0].filename(), " and ",
                   other->filename(), R"(; name those of one by a pattern, such as "*train*.tar")");
  }
  std::vector<fs::path> shards =
      is_pattern(path) || fs::exists(path, absent) ? files_matching(path) : std::vector<fs::path>();
  if (!shards.empty()) return shards;
  const bool is_remote =
      path.native().find(":/") != std::string::npos || path.native().find("pipe:") != std::string::npos;
  throw BadInput(path, ": no shard is there; ",
                 is_remote ? "fetch the shards, or mount their store as a folder" : "check the path");
}

std::set<fs::path> shards_of_other_splits(const std::vector<fs::path>& used) {
  const auto split_of = [](const fs::path& shard) {
    return std::pair(shard.parent_path(), SplitName(shard.filename()).word);
  };
  std::set<std::pair<fs::path, std::string>> taken;
  for (const fs::path& shard : used) taken.insert(split_of(shard));
  std::set<fs::path> folders;
  for (const fs::path& shard : used) folders.insert(shard.parent_path());
  const std::set<fs::path> other_folders = other_splits({folders.begin(), folders.end()});
  std::set<fs::path> found;
  for (const fs::path& folder : other_folders) std::ranges::copy(shards_in(folder), std::inserter(found, found.end()));
  for (const fs::path& folder : folders) {
    for (const fs::path& shard : shards_in(folder)) {
      if (!split_of(shard).second.empty() && !taken.contains(split_of(shard))) found.insert(shard);
    }
  }
  return found;
}

std::vector<Index> index_shards(const std::vector<fs::path>& shards, const Choice& choice, int threads, double start) {
  const size_t count = shards.size();
  const auto first = static_cast<size_t>(start * static_cast<double>(count));
  std::vector<Index> indices(count);
  std::atomic<size_t> taken = 0;
  const auto work = [&] {
    try {
      for (size_t turn = taken++; turn < count; turn = taken++)
        indices[(first + turn) % count] = cached_index(shards[(first + turn) % count], choice);
    } catch (...) {
      taken = count;
      throw;
    }
  };
  std::vector<std::future<void>> workers(std::clamp<size_t>(threads, 1, count));
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<void>& worker : workers) worker.get();
  return indices;
}

const std::string& first_sample_of(const std::vector<Index>& indices) {
  const auto found = std::ranges::find_if(indices, [](const Index& index) { return !index.first_sample.empty(); });
  return (found != indices.end() ? *found : indices.at(0)).first_sample;
}

void require_photos(const std::string& path, const std::vector<Index>& indices, const Choice& choice) {
  for (const Index& index : indices) {
    if (std::ranges::any_of(index.entries, [](const Index::Entry& entry) { return entry.photo.size > 0; })) return;
  }
  if (first_sample_of(indices).empty()) throw BadInput(path, ": has no file in it; check the path");
  throw BadInput(
      path, ": no sample has a photo", choice.image.empty() ? "" : text(" named \"", choice.image, '"'),
      R"(, and Sluice reads nothing else from tar shards; if there are photos, set "image" to their suffix. The first has )",
      first_sample_of(indices));
}

uint8_t best_origin(const std::vector<Index>& indices) {
  uint8_t best = Index::no_origin;
  for (const Index& index : indices) {
    for (const Index::Entry& entry : index.entries) best = std::min(best, entry.origin);
  }
  return best;
}

}  // namespace webdataset
