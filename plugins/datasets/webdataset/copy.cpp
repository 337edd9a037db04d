#include "copy.hpp"

#include <nlohmann/json.hpp>

#include "tables/dataset_folder.hpp"
#include "twins.hpp"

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
  ShardCopy(const fs::path& shard, const ShardEdits& edits, const Twins& twins)
      : file_(shard), members_(list_members(file_)) {
    for (const Member& member : members_) {
      if (member.is_link) put(member, file_.read(member.contents));  // its target may go or change
    }
    const std::vector<Sample> samples = samples_in(file_, members_, edits.choice);
    for (const auto& [place, label] : edits.labels) {
      const Sample& sample = samples.at(place);
      within(text(shard, ": sample ", to_utf8(std::string(sample.key))),
             [&] { relabel(sample, edits.origin, label, twins); });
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

  void relabel(const Sample& sample, const std::string& origin, const std::string& label, const Twins& twins) {
    std::map<std::string, std::string> values = twins.values_for(label);
    std::erase_if(values, [&](const auto& twin) { return stored_at(file_, sample, twin.first).empty(); });
    values[origin] = as_stored(label, origin);
    std::map<std::string, std::string> changed;  // by suffix
    for (const auto& [place, value] : values) {
      const auto [own, is_new] = changed.try_emplace(is_field(place) ? "json" : place);
      std::string& contents = own->second;
      if (const Member* member = sample.find(own->first); is_new && member != nullptr)
        contents = file_.read(member->contents);
      contents = is_field(place) ? with_field(contents, place, value) : replaced(contents, value_in(contents), value);
    }
    for (const auto& [suffix, contents] : changed) {
      if (const Member* member = sample.find(suffix)) put(*member, contents);
    }
    const std::string suffix = is_field(origin) ? "json" : origin;
    if (sample.find(suffix) != nullptr) return;
    const Member& last = *sample.members.back();
    records_.try_emplace(&last, file_.read(last.record)).first->second +=
        new_record(file_, last, text(sample.key, '.', suffix), changed.at(suffix));
  }

  File file_;
  std::vector<Member> members_;
  std::map<const Member*, std::string> records_;  ///< those that change, in their order
};

/// Whether the labels are JSON's own true and false, and not those words.
bool has_booleans(const Shards& shards, const std::string& origin) {
  for (int64_t sample = 0; (is_field(origin) || origin == "json") && sample < shards.count(); ++sample) {
    const std::string json = shards.read(sample, shards.entry(sample).json);
    std::string_view value;
    guard([&] { value = is_field(origin) ? field_in(value_in(json), origin) : value_in(json); });
    if (!value.empty() && !spell_label(value, true).empty()) return value == "true" || value == "false";
  }
  return false;
}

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
  const bool are_booleans = !cleaning.labels.empty() && has_booleans(shards, labels.origin());
  for (const auto& [sample, label] : cleaning.labels) {
    const fs::path& shard = shards.paths()[shards.shard_of(sample)];
    std::string json = labels.to_json(label);
    if (are_booleans && (json == R"("true")" || json == R"("false")")) std::erase(json, '"');
    if (edits[shard].labels.emplace(place_of(sample), json).first->second != json)
      throw BadInput(shard,
                     ": is read for both training and validation, whose edits of one sample differ; restore it in one "
                     "of them with sluice curate");
  }
}

void write_shards(const Edits& edits, const copying::Mirror& mirror) {
  std::set<fs::path> folders;
  std::map<std::string, Twins> twins;  // by the label's origin
  for (const auto& [shard, own] : edits) {
    folders.insert(shard.parent_path());
    if (own.discarded.empty() && own.labels.empty()) {
      mirror.keep(shard);
    } else {
      ShardCopy(shard, own, twins.try_emplace(own.origin, edits, own.origin).first->second)
          .write(mirror.copy_of(shard));
    }
  }
  for (const fs::path& folder : folders) {
    for (const char* name : {"_info.json", "info.json"}) {
      if (fs::is_regular_file(folder / name)) copy_list_of_shards(folder / name, edits, mirror.copy_of(folder / name));
    }
  }
}

void keep_side_files(const Edits& edits, const copying::Mirror& mirror) {
  constexpr uintmax_t most_bytes = uintmax_t{4} << 20U;
  const std::set<std::string> notes{".txt", ".md", ".names", ".yaml", ".yml"};
  mirror.keep_papers();
  std::set<fs::path> folders{mirror.root()};
  tables::Discards discards;
  for (const auto& [shard, own] : edits) {
    folders.insert(shard.parent_path());
    discards[shard.lexically_normal()] = std::ssize(own.discarded);
  }
  std::vector<fs::path> left_out;
  for (const fs::path& folder : folders) {
    for (const fs::path& file : entries_of(folder, [](const fs::path& each) { return fs::is_regular_file(each); })) {
      const std::string name = lower_case(file.filename().string());
      const bool is_a_note = notes.contains(fs::path(name).extension()) ||
                             (name.ends_with(".json") && name.find("class") != std::string::npos);
      if (is_a_note && fs::file_size(file) <= most_bytes) mirror.keep(file);
      if (!fs::exists(mirror.copy_of(file))) left_out.push_back(file);
    }
  }
  tables::correct_counts(mirror.root(), mirror.copy_of(mirror.root()), discards);
  if (!left_out.empty())
    warn(left_out[0], ": is not copied", left_out.size() > 1 ? text(", nor are ", left_out.size() - 1, " more") : "",
         "; other files beside the shards may describe the samples as they were");
}

}  // namespace webdataset
