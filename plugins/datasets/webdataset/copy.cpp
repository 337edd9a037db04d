#include "copy.hpp"

#include <nlohmann/json.hpp>

#include "samples.hpp"

namespace webdataset {

using namespace sluice;
namespace fs = std::filesystem;

namespace {

/// `part` lies within `whole`.
std::string replaced(std::string_view whole, std::string_view part, std::string_view with) {
  return std::string(whole).replace(part.data() - whole.data(), part.size(), with);
}

std::string with_field(const std::string& json, const std::string& origin, const std::string& value) {
  const std::string_view object = value_in(json);
  if (const std::string_view old = object.empty() ? "" : field_in(object, origin); !old.empty()) {
    const bool was_quoted_number = old.starts_with('"') && !value.starts_with('"') && !value.starts_with('[');
    return replaced(json, old, was_quoted_number ? text('"', value, '"') : value);
  }
  auto whole = nlohmann::ordered_json::parse(object.empty() ? "{}" : object, nullptr, false);
  if (!whole.is_object()) throw BadInput("its JSON is damaged");
  std::string pointer = origin.substr(origin.find('.'));
  std::ranges::replace(pointer, '.', '/');
  whole[nlohmann::ordered_json::json_pointer(pointer)] = nlohmann::ordered_json::parse(value);
  return whole.dump();
}

class ShardCopy {
 public:
  ShardCopy(const fs::path& shard, const ShardEdits& edits) : file_(shard), members_(list_members(file_)) {
    for (const Member& member : members_) {
      if (member.is_link) put(member, file_.read(member.contents));  // its target may go or change
    }
    const std::vector<Sample> samples = samples_in(file_, members_, edits.choice);
    for (const auto& [place, label] : edits.labels) {
      const Sample& sample = samples.at(place);
      within(text(shard, ": sample ", to_utf8(std::string(sample.key))), [&] { relabel(sample, edits.origin, label); });
    }
    for (const size_t place : edits.discarded) {
      for (const Member* member : samples.at(place).members) records_[member] = "";
    }
  }

  void write(const fs::path& copy) const {
    constexpr int64_t piece = int64_t{1} << 20U;
    std::ofstream stream(copy, std::ios::binary);
    int64_t at = 0;
    const auto copy_up_to = [&](int64_t end) {
      for (; at < end; at += piece) stream << file_.read({at, std::min(piece, end - at)});
    };
    for (const auto& [member, record] : records_) {
      copy_up_to(member->record.offset);
      stream << record;
      at = member->record.end();
    }
    copy_up_to(file_.size());
    stream.close();
    if (!stream) throw Error(copy, ": cannot be written (", last_system_error(), "); free some space");
  }

 private:
  void put(const Member& member, std::string_view contents) {
    records_[&member] = new_record(file_, member, member.name, contents);
  }

  void relabel(const Sample& sample, const std::string& origin, const std::string& label) {
    const std::string suffix = is_field(origin) ? "json" : origin;
    const Member* member = sample.find(suffix);
    const std::string old = member != nullptr ? file_.read(member->contents) : "";
    const std::string plain =
        label.starts_with('"') && origin != "json" ? nlohmann::json::parse(label).get<std::string>() : label;
    const std::string contents =
        is_field(origin) ? with_field(old, origin, label) : replaced(old, value_in(old), plain);
    if (member != nullptr) {
      put(*member, contents);
    } else {
      const Member& last = *sample.members.back();
      records_.try_emplace(&last, file_.read(last.record)).first->second +=
          new_record(file_, last, text(sample.key, '.', suffix), contents);
    }
    // timm's shards have the label twice, and a reader may take either.
    const Member* json = suffix != "json" && member != nullptr ? sample.find("json") : nullptr;
    if (json == nullptr) return;
    const std::string fields = file_.read(json->contents);
    std::string again;
    guard([&] { again = spell_label(field_in(value_in(fields), "json.label"), true); });
    if (!again.empty() && again == spell_label(value_in(old), false))
      put(*json, with_field(fields, "json.label", label));
  }

  File file_;
  std::vector<Member> members_;
  std::map<const Member*, std::string> records_;  ///< those that change, in their order
};

void copy_list_of_shards(const fs::path& file, const Edits& edits, const fs::path& copy) {
  auto info = nlohmann::ordered_json::parse(read_file(file), nullptr, false);
  bool has_changed = false;
  guard([&] {  // a file of that name may be anything
    for (auto& split : info.at("splits")) {
      for (size_t i = 0; i < split.at("filenames").size(); ++i) {
        const auto own = edits.find(file.parent_path() / split["filenames"][i].get<std::string>());
        if (own == edits.end() || own->second.discarded.empty()) continue;
        for (auto* count : {&split.at("shard_lengths").at(i), &split.at("num_samples")})
          *count = count->get<int64_t>() - std::ssize(own->second.discarded);
        has_changed = true;
      }
    }
  });
  copying::write_bytes(copy, has_changed ? info.dump(2) + '\n' : read_file(file));
}

}  // namespace

void add_edits(Edits& edits, const Shards& shards, const Choice& choice, const Labels& labels,
               const Cleaning& cleaning) {
  for (const fs::path& shard : shards.paths())
    edits.try_emplace(shard, ShardEdits{.choice = choice, .origin = labels.origin()});
  const auto place_of = [&](int64_t sample) { return sample - shards.start_of(shards.shard_of(sample)); };
  for (const int64_t sample : cleaning.discarded)
    edits[shards.paths()[shards.shard_of(sample)]].discarded.insert(place_of(sample));
  for (const auto& [sample, label] : cleaning.labels) {
    const fs::path& shard = shards.paths()[shards.shard_of(sample)];
    const std::string json = labels.to_json(label);
    if (edits[shard].labels.emplace(place_of(sample), json).first->second != json)
      throw BadInput(shard,
                     ": is read for both training and validation, whose edits of one sample differ; restore it in one "
                     "of them with sluice curate");
  }
}

void write_shards(const Edits& edits, const copying::Mirror& mirror) {
  std::set<fs::path> folders;
  for (const auto& [shard, own] : edits) {
    folders.insert(shard.parent_path());
    if (own.discarded.empty() && own.labels.empty()) {
      mirror.keep(shard);
    } else {
      ShardCopy(shard, own).write(mirror.copy_of(shard));
    }
  }
  for (const fs::path& folder : folders) {
    for (const char* name : {"_info.json", "info.json"}) {
      if (fs::is_regular_file(folder / name)) copy_list_of_shards(folder / name, edits, mirror.copy_of(folder / name));
    }
  }
}

}  // namespace webdataset
