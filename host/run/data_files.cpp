#include "run/data_files.hpp"

#include <boost/algorithm/hex.hpp>
#include <boost/describe/class.hpp>
#include <boost/json/src.hpp>
#include <sluice/functions.hpp>

#include "files/json.hpp"
#include "files/safetensors.hpp"

namespace sluice {

BOOST_DESCRIBE_STRUCT(ArrayType, (), (dtype, shape))
BOOST_DESCRIBE_STRUCT(NamedInput, (), (name, varies, padding, type))

namespace {

// data.json holds every sample's id, so it is parsed straight into structs, several times as fast as through a
// document. What was added after the first release is optional.
template <class Ids>
struct StoredSplit {
  int64_t count = 0;
  Ids ids;
  std::vector<int64_t> members;
  std::vector<int64_t> instance_offsets;
  std::vector<int64_t> instance_ids;
  std::vector<std::string> instance_names;
  std::optional<std::vector<int64_t>> unlabelled;
  uint64_t labels_hash = 0;
  BOOST_DESCRIBE_CLASS(StoredSplit, (),
                       (count, ids, members, instance_offsets, instance_ids, instance_names, unlabelled, labels_hash),
                       (), ())
};

template <class Ids>
struct StoredCatalog {
  int64_t format = 1;
  int32_t task = 0;
  std::vector<std::string> classes;
  ArrayType input;
  ArrayType target;
  std::string fitted;  ///< in hexadecimal
  std::map<std::string, StoredSplit<Ids>> splits;
  std::optional<int32_t> data_rules;
  std::optional<std::vector<NamedInput>> named_inputs;
  std::optional<std::vector<double>> label_sums;
  std::optional<bool> is_recorded;
  BOOST_DESCRIBE_CLASS(StoredCatalog, (),
                       (format, task, classes, input, target, fitted, splits, data_rules, named_inputs, label_sums,
                        is_recorded),
                       (), ())
};

using OwnedIds = std::vector<std::string>;
/// For writing, since a copy of millions would set the run's peak of memory.
using BorrowedIds = std::span<const std::string>;

/// Whether it can be indexed without going out of bounds.
bool is_consistent(const StoredSplit<OwnedIds>& split) {
  const auto are_indices = [](const std::vector<int64_t>& values, int64_t end) {
    return std::ranges::is_sorted(values) && (values.empty() || (values.front() >= 0 && values.back() < end));
  };
  const std::vector<int64_t>& offsets = split.instance_offsets;
  return split.count >= 0 && (split.ids.empty() || std::ssize(split.ids) == split.count) &&
         are_indices(split.members, split.count) &&
         (!split.unlabelled || are_indices(*split.unlabelled, split.count)) &&
         (offsets.empty() ||
          (std::ssize(offsets) == split.count + 1 && are_indices(offsets, std::ssize(split.instance_ids) + 1)));
}

constexpr int64_t fingerprint_format = 1;

/// Of a sample's target and input.
using StoredDigests = std::array<uint32_t, 2>;

/// Plain structs, as rows of 32-bit words.
template <class Struct>
Tensor as_words(const std::vector<Struct>& rows) {
  return Tensor::copy_of(rows.data(), {std::ssize(rows), sizeof(Struct) / sizeof(int32_t)}, SLUICE_INT32);
}

template <class Struct>
std::vector<Struct> from_words(const Tensor& words) {
  return from_bytes<Struct>({static_cast<const char*>(words.data()), words.bytes()});
}

}  // namespace

void write_catalog(const fs::path& file, const Catalog& catalog) {
  StoredCatalog<BorrowedIds> stored{.task = catalog.labels.task_code,
                                    .classes = catalog.labels.classes,
                                    .input = catalog.input,
                                    .target = catalog.labels.target,
                                    .fitted = boost::algorithm::hex_lower(catalog.fitted),
                                    .data_rules = catalog.data_rules,
                                    .named_inputs = catalog.named_inputs,
                                    .label_sums = catalog.labels.sums,
                                    .is_recorded = catalog.is_recorded};
  for (const auto& [name, s] : catalog.splits) {
    stored.splits[name] = {s.count,          s.ids,        s.members,    s.instance_offsets, s.instance_ids,
                           s.instance_names, s.unlabelled, s.labels_hash};
  }
  boost::json::serializer serializer;
  serializer.reset(&stored);
  PendingFile pending(file);
  for (std::string piece(size_t{1} << 20U, '\0'); !serializer.done();)
    pending.write(serializer.read(piece.data(), piece.size()));
  pending.write("\n");
  pending.seal();
}

Catalog read_catalog(const fs::path& file) {
  StoredCatalog<OwnedIds> stored;
  boost::system::error_code error;
  boost::json::parse_into(stored, read_file(file), error);
  require_format(file, stored.format);
  const bool is_hex = stored.fitted.size() % 2 == 0 &&
                      std::ranges::all_of(stored.fitted, [](uint8_t c) { return std::isxdigit(c) != 0; });
  const bool has_splits = stored.splits.contains("train") && std::ranges::all_of(stored.splits, [](const auto& split) {
                            return is_consistent(split.second);
                          });
  if (error || !is_hex || !has_splits) refuse_damaged(file);
  Catalog catalog{.labels = {stored.task, std::move(stored.classes), stored.target},
                  .input = stored.input,
                  .fitted = boost::algorithm::unhex(stored.fitted),
                  .data_rules = stored.data_rules.value_or(0),
                  .named_inputs = stored.named_inputs.value_or(std::vector<NamedInput>()),
                  .is_recorded = stored.is_recorded.value_or(false)};
  catalog.labels.sums = stored.label_sums.value_or(std::vector<double>());
  for (auto& [name, s] : stored.splits) {
    catalog.splits[name] = {s.count,
                            std::move(s.ids),
                            std::move(s.members),
                            std::move(s.instance_offsets),
                            std::move(s.instance_ids),
                            std::move(s.instance_names),
                            s.unlabelled.value_or(std::vector<int64_t>()),
                            s.labels_hash};
  }
  return catalog;
}

void write_fingerprints(const fs::path& file, const Fingerprints& fingerprints) {
  TensorFile stored{.metadata = {{"sluice_fingerprint", text(fingerprint_format)}}};
  for (const auto& [dataset, own] : fingerprints) {
    std::vector<int64_t> changes;
    for (const auto& [index, step] : own.changed_at) changes.insert(changes.end(), {index, step});
    stored.metadata[dataset + "/accepted_additions"] = text(own.accepted_additions);
    std::vector<StoredDigests> digests;
    std::vector<uint32_t> tails;
    for (const Fingerprint::Sample& sample : own.samples) {
      digests.push_back({sample.target, sample.input});
      tails.push_back(sample.input_tail);
    }
    stored.tensors[dataset + "/samples"] = as_words(digests);
    stored.tensors[dataset + "/input_tails"] = as_words(tails);
    stored.tensors[dataset + "/files"] = as_words(own.files);
    stored.tensors[dataset + "/unreadable"] =
        Tensor::copy_of(std::vector(own.unreadable.begin(), own.unreadable.end()));
    stored.tensors[dataset + "/changed_at"] = Tensor::copy_of(changes);
  }
  write_safetensors(file, stored, true);
}

Fingerprints read_fingerprints(const fs::path& file) {
  if (!fs::exists(file)) return {};
  TensorFile stored;
  if (guard([&] { stored = read_safetensors(file, true); }) != SLUICE_OK)
    throw BadInput(host->error(), "; restore it from a copy, or delete it and resume with --accept-changed-data");
  require_format(file, std::stoll(stored.metadata.at("sluice_fingerprint")), fingerprint_format);
  Fingerprints fingerprints;
  for (const std::string dataset : {"train", "val"}) {
    if (!stored.tensors.contains(dataset + "/samples")) continue;
    Fingerprint& own = fingerprints[dataset];
    own.accepted_additions = std::stoll(stored.metadata.at(dataset + "/accepted_additions"));
    const std::vector digests = from_words<StoredDigests>(stored.tensors.at(dataset + "/samples"));
    const auto stored_tails = stored.tensors.find(dataset + "/input_tails");
    std::vector<uint32_t> tails;
    if (stored_tails != stored.tensors.end()) tails = from_words<uint32_t>(stored_tails->second);
    tails.resize(digests.size());
    for (size_t i = 0; i < digests.size(); ++i) own.samples.push_back({digests[i][0], digests[i][1], tails[i]});
    own.files = from_words<Fingerprint::File>(stored.tensors.at(dataset + "/files"));
    if (!own.files.empty() && own.files.size() != own.samples.size()) refuse_damaged(file);
    for (const int64_t index : to_vector<int64_t>(stored.tensors.at(dataset + "/unreadable")))
      own.unreadable.insert(index);
    const std::vector<int64_t> changes = to_vector<int64_t>(stored.tensors.at(dataset + "/changed_at"));
    for (size_t i = 0; i + 1 < changes.size(); i += 2) own.changed_at[changes[i]] = changes[i + 1];
  }
  return fingerprints;
}

}  // namespace sluice
