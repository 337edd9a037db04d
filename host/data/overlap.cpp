#include "data/overlap.hpp"

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cmath>

namespace sluice {
namespace {

/// Samples that differ are told apart by these, with one of the two ways to name a file.
using InputKey = std::array<uint32_t, 5>;
using SampleKey = std::pair<InputKey, uint32_t>;

/// By where its file lies.
InputKey place_of_input(const Fingerprint& of, size_t index) {
  const Fingerprint::File file = of.files.empty() ? Fingerprint::File() : of.files[index];
  return {of.samples[index].input, of.samples[index].input_tail, file.size, file.time, file.inode};
}

/// By what its file holds, if that has been hashed.
InputKey content_of_input(const Fingerprint& of, size_t index) {
  if (of.files.empty() || of.files[index].contents == 0) return place_of_input(of, index);
  return {of.samples[index].input, of.samples[index].input_tail, of.files[index].size, of.files[index].contents};
}

SampleKey key_of(const Fingerprint& of, size_t index) {
  return {content_of_input(of, index), of.samples[index].target};
}

bool are_spelt_alike(const PluginChoice& first, const PluginChoice& second) {
  const auto agrees = [&](const Option& option) {
    const OptionValue& own = first.options.at(option.name);
    const OptionValue& other = second.options.at(option.name);
    if (own == other) return true;
    std::error_code absent;
    return option.type == SLUICE_VALUE_PATH && own.index() == other.index() &&
           fs::equivalent(std::get<std::string>(own), std::get<std::string>(other), absent);
  };
  return first.plugin == second.plugin && std::ranges::all_of(first.plugin->declared_options, agrees);
}

/// Whatever their labels. A file that holds several samples, as an HDF5 file does, may hold both sets side by side.
bool has_only_trained_files(const Fingerprint& validation, const Fingerprint& training, const SplitCatalog& listed) {
  if (validation.files.empty() || training.files.empty()) return false;
  boost::unordered_flat_map<InputKey, int64_t> uses;
  for (size_t index = 0; index < training.samples.size(); ++index) {
    if (!listed.is_unlabelled(static_cast<int64_t>(index))) ++uses[place_of_input(training, index)];
  }
  if (2 * uses.size() <= training.samples.size() - listed.unlabelled.size()) return false;
  for (size_t index = 0; index < validation.samples.size(); ++index) {
    if (validation.files[index].size == 0 || !uses.contains(place_of_input(validation, index))) return false;
  }
  return true;
}

/// Of a dataset that is slow to read, only some samples are known. Inputs that are all equal, or that the dataset does
/// not identify, say nothing.
bool is_the_same_sequence(const Fingerprint& validation, const Fingerprint& training) {
  if (validation.samples.size() != training.samples.size()) return false;
  bool inputs_vary = false;
  for (size_t index = 0; index < training.samples.size(); ++index) {
    if (validation.samples[index].input == 0 || training.samples[index].input == 0) continue;
    if (key_of(validation, index) != key_of(training, index)) return false;
    inputs_vary |= content_of_input(training, index) != content_of_input(training, 0);
  }
  return inputs_vary;
}

/// A table of a few coarse columns has every new row among its old ones. The chance that a new input has not been seen
/// is about the share of inputs that were seen just once (Good, 1953).
bool is_a_subset_beyond_chance(const Fingerprint& validation, const Fingerprint& training) {
  constexpr double most_chance = 1e-5;
  // This settles ordinary data, at the cost of one pass.
  if (std::ranges::count(training.samples, validation.samples.front().input, &Fingerprint::Sample::input) == 0)
    return false;
  boost::unordered_flat_set<SampleKey> trained;
  boost::unordered_flat_map<InputKey, int64_t> uses;
  double known = 0;
  for (size_t index = 0; index < training.samples.size(); ++index) {
    if (training.samples[index].input == 0) continue;
    trained.insert(key_of(training, index));
    ++uses[content_of_input(training, index)];
    ++known;
  }
  boost::unordered_flat_set<InputKey> validated;
  for (size_t index = 0; index < validation.samples.size(); ++index) {
    if (!trained.contains(key_of(validation, index))) return false;
    validated.insert(content_of_input(validation, index));
  }
  const auto seen_once = std::ranges::count_if(uses, [](const auto& input) { return input.second == 1; });
  return std::pow(1 - (static_cast<double>(seen_once) / (known + 1)), validated.size()) < most_chance;
}

}  // namespace

void require_separate_splits(const Data& data, const Fingerprints& fingerprints) {
  const DataSettings& settings = data.settings();
  if (!settings.val || settings.allow_overlap) return;
  const Fingerprint& training = fingerprints.at("train");
  const Fingerprint& validation = fingerprints.at("val");
  if (!are_spelt_alike(*settings.val, settings.train) &&
      !has_only_trained_files(validation, training, data.catalog().train()) &&
      !is_the_same_sequence(validation, training) && !is_a_subset_beyond_chance(validation, training))
    return;
  const bool has_splits = settings.val->plugin->find_option("split") != nullptr;
  throw BadInput(
      settings.val->place, ": all of its samples are trained on, so its figures would say nothing about new data; ",
      has_splits ? R"(name other data, give data.train and data.val each a "split" of its own)" : "name other data",
      R"(, or hold some out, as with "val": 0.2. To measure on training samples, set data.allow_overlap)", " to true");
}

}  // namespace sluice
