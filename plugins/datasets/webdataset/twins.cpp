#include "twins.hpp"

#include <nlohmann/json.hpp>

namespace webdataset {

using namespace sluice;
namespace fs = std::filesystem;

namespace {

bool is_json(const std::string& origin) { return is_field(origin) || origin == "json"; }

std::string spelt_at(const std::string& value, const std::string& origin) {
  std::string spelt;
  guard([&] { spelt = spell_label(value, is_json(origin)); });
  return spelt;
}

}  // namespace

std::string stored_at(const File& file, const Sample& sample, const std::string& origin) {
  const Member* member = sample.find(is_field(origin) ? "json" : std::string_view(origin));
  if (member == nullptr) return "";
  const std::string contents = file.read(member->contents);
  std::string value;
  guard([&] { value = is_field(origin) ? field_in(value_in(contents), origin) : value_in(contents); });
  return value;
}

std::string as_stored(const std::string& label, const std::string& origin) {
  return label.starts_with('"') && !is_json(origin) ? nlohmann::json::parse(label).get<std::string>() : label;
}

void Twins::Twin::add(const std::string& label, const std::string& value, const std::string& spelt) {
  if (spelt.empty()) return;
  ++samples;
  is_same = is_same && spelt == label;
  stored.try_emplace(label, value);
  is_one_to_one = labels.try_emplace(spelt, label).first->second == label && labels.size() == stored.size();
}

Twins::Twins(const Edits& edits, std::string origin) : origin_(std::move(origin)) {
  std::set<std::string> wanted;
  for (const auto& [shard, own] : edits) {
    if (own.origin != origin_ || own.labels.empty()) continue;
    find_candidates(shard, own);
    for (const auto& [place, label] : own.labels) wanted.insert(label);
  }
  const auto is_open = [](const auto& twin) { return twin.second.is_one_to_one; };
  for (const auto& [shard, own] : edits) {
    if (own.origin == origin_ && std::ranges::any_of(twins_, is_open)) compare(shard, own.choice);
  }
  const fs::path folder = edits.begin()->first.parent_path();
  for (const auto& [other, twin] : twins_) {
    const auto lacking =
        std::ranges::find_if(wanted, [&](const std::string& label) { return !values_for(label).contains(other); });
    if (lacking == wanted.end() || (other == "txt" && !twin.follows())) continue;  // a caption is no label
    warn(folder, ": the new labels are in \"", origin_, "\", but \"", other, "\" stays as it was ",
         twin.follows() ? text("for ", *lacking, ", since no sample shows its value for that")
                        : "since it does not go with them one to one");
  }
}

void Twins::find_candidates(const fs::path& shard, const ShardEdits& edits) {
  std::vector<std::string> others = label_origins("");
  others.insert(others.end(), {"json.label_id", "json.label_name", "json.category_id", "json.category_name"});
  std::erase(others, origin_);
  const File file(shard);
  const std::vector<Member> members = list_members(file);
  const std::vector<Sample> samples = samples_in(file, members, edits.choice);
  for (const auto& [place, label] : edits.labels) {
    for (const std::string& other : others) {
      if (!stored_at(file, samples.at(place), other).empty()) twins_.try_emplace(other);
    }
  }
}

void Twins::compare(const fs::path& shard, const Choice& choice) {
  const File file(shard);
  const std::vector<Member> members = list_members(file);
  for (const Sample& sample : samples_in(file, members, choice)) {
    const std::string label = spelt_at(stored_at(file, sample, origin_), origin_);
    for (auto& [other, twin] : twins_) {
      if (label.empty() || !twin.is_one_to_one) continue;
      const std::string value = stored_at(file, sample, other);
      twin.add(label, value, spelt_at(value, other));
    }
  }
}

std::map<std::string, std::string> Twins::values_for(const std::string& label) const {
  std::map<std::string, std::string> values;
  for (const auto& [other, twin] : twins_) {
    if (!twin.follows()) continue;
    if (const auto known = twin.stored.find(spell_label(label, true)); known != twin.stored.end()) {
      values[other] = known->second;
    } else if (twin.is_same && twin.samples > 0) {
      values[other] = as_stored(label, other);
    }
  }
  return values;
}

}  // namespace webdataset
