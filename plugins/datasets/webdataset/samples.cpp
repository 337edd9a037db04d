#include "samples.hpp"

#include <unordered_map>

#include "copying/json_text.hpp"
#include "images/extensions.hpp"

namespace webdataset {

using namespace sluice;

namespace {

size_t start_of_base(std::string_view name) { return name.rfind('/') + 1; }
std::string_view stem_of(const Member& member) {
  return std::string_view(member.name).substr(0, member.name.rfind('.'));
}

bool is_photo(const Member& member) {
  const std::string extension = lower_case(std::string_view(member.name).substr(stem_of(member).size()));
  return images::readable_extensions.contains(extension) || images::unreadable_extensions.contains(extension);
}

/// Up to the first dot after the last slash, as the webdataset library has it. Empty for what belongs to no sample:
/// hidden files, files without a suffix, and whatever is named as in "__meta__".
std::string_view key_of(std::string_view name) {
  const size_t dot = name.find('.', start_of_base(name));
  const std::string_view top = name.substr(0, name.find('/'));
  const bool is_meta = top.starts_with("__") && (top.ends_with("__") || top == "__MACOSX");
  return dot == std::string_view::npos || dot == start_of_base(name) || is_meta ? "" : name.substr(0, dot);
}

/// Whether it is really several samples whose keys have dots, as in "a.1.jpg", "a.1.cls", "a.2.jpg" and "a.2.cls".
bool has_dotted_keys(const Sample& sample) {
  if (std::ranges::all_of(sample.members, [&](const Member* member) { return stem_of(*member) == sample.key; }))
    return false;
  std::set<std::string_view> photos;
  std::set<std::string_view> others;
  for (const Member* member : sample.members) (is_photo(*member) ? photos : others).insert(stem_of(*member));
  if (others.contains(sample.key) && !photos.contains(sample.key)) return false;
  if (others.empty()) return !photos.contains(sample.key);
  return std::ranges::any_of(photos,
                             [&](std::string_view stem) { return stem != sample.key && others.contains(stem); });
}

bool share_a_name(const Sample& one, const Sample& other) {
  const auto name_of = [](const Member* member) -> const std::string& { return member->name; };
  return std::ranges::find_first_of(one.members, other.members, {}, name_of, name_of) != one.members.end();
}

/// Neighbours with one key are a sample. `tar` stores a folder in any order, so those that lie apart are joined too,
/// unless a name comes twice.
std::vector<Sample> group_by(std::span<const Member* const> members, const auto& key_for) {
  std::vector<Sample> samples;
  std::unordered_map<std::string_view, size_t> latest;
  for (size_t next = 0; next < members.size();) {
    Sample run{key_for(*members[next])};
    for (std::set<std::string_view> names;
         next < members.size() && key_for(*members[next]) == run.key && names.insert(members[next]->name).second;
         ++next)
      run.members.push_back(members[next]);
    const auto [known, is_new] = latest.emplace(run.key, samples.size());
    if (is_new || share_a_name(samples[known->second], run)) {
      known->second = samples.size();
      samples.push_back(std::move(run));
    } else {
      std::ranges::copy(run.members, std::back_inserter(samples[known->second].members));
    }
  }
  return samples;
}

std::string plain_text(std::string_view value) {
  if (value.size() < 2 || value.front() != '"') return std::string(value);
  if (value.find('\\') == std::string_view::npos) return std::string(value.substr(1, value.size() - 2));
  const auto parsed = nlohmann::json::parse(value, nullptr, false);
  return parsed.is_string() ? parsed.get<std::string>() : std::string(value);
}

std::vector<std::string_view> parts_in(std::string_view container, std::string_view brackets) {
  try {
    if (container.starts_with(brackets[0]) && container.ends_with(brackets[1])) return copying::parts_of(container);
  } catch (const std::out_of_range&) {  // NOLINT(bugprone-empty-catch): a string has no end
  }
  throw BadInput("its JSON is damaged");
}

/// 3.0 is 3, since pandas turns a column with a gap into real numbers.
std::string spell_item(std::string item) {
  std::erase_if(item, [](char letter) { return letter == item_mark || letter == '\0'; });
  if (item.ends_with(".0") && item.find_first_not_of("-0123456789") + 2 == item.size()) item.resize(item.size() - 2);
  return is_utf8(item) ? item : to_utf8(item);
}

}  // namespace

std::string Sample::suffix_of(const Member& member) const {
  return lower_case(std::string_view(member.name).substr(key.size() + 1));
}

const Member* Sample::find(std::string_view suffix) const {
  const auto found = std::ranges::find_if(members, [&](const Member* member) {
    return member->name.size() == key.size() + 1 + suffix.size() && suffix_of(*member) == suffix;
  });
  return found != members.end() ? *found : nullptr;
}

const Member* Sample::photo(const std::string& asked) const {
  if (!asked.empty()) return find(asked);
  std::vector<const Member*> photos;
  std::ranges::copy_if(members, std::back_inserter(photos), [](const Member* member) { return is_photo(*member); });
  // "seg.png" beside "jpg" is about that photo.
  const auto is_bare = [&](const Member* member) { return stem_of(*member) == key; };
  if (photos.size() > 1 && std::ranges::count_if(photos, is_bare) == 1) return *std::ranges::find_if(photos, is_bare);
  if (photos.size() < 2) return photos.empty() ? nullptr : photos[0];
  throw BadInput("the sample ", to_utf8(std::string(key)), R"( has several photos; set "image" to ")",
                 suffix_of(*photos[0]), R"(" or ")", suffix_of(*photos[1]), '"');
}

std::vector<Sample> group_members(const std::vector<Member>& members, const std::string& asked) {
  std::vector<const Member*> wanted;
  for (const Member& member : members) {
    if (!key_of(member.name).empty()) wanted.push_back(&member);
  }
  std::vector<Sample> samples;
  for (Sample& sample : group_by(wanted, [](const Member& member) { return key_of(member.name); })) {
    if (asked.find('.') == std::string::npos && has_dotted_keys(sample)) {
      std::ranges::move(group_by(sample.members, stem_of), std::back_inserter(samples));
    } else {
      samples.push_back(std::move(sample));
    }
  }
  return samples;
}

std::vector<std::string> label_origins(const std::string& asked) {
  if (is_field(asked)) return {asked};
  if (asked.starts_with('.')) return {lower_case(asked.substr(1))};
  if (!asked.empty()) return {lower_case(asked), "json." + asked};
  return {"cls",           "cls2",        "class",      "label",           "json.label",
          "json.labels",   "json.cls",    "json.class", "json.class_name", "json.class_id",
          "json.category", "json.target", "txt"};
}

std::string_view field_in(std::string_view object, std::string_view origin) {
  const std::string_view path = origin.substr(origin.find('.') + 1);
  const std::vector<std::string_view> parts = parts_in(object, "{}");
  std::string_view found;
  for (size_t i = 0; i + 1 < parts.size(); i += 2) {
    const std::string name = plain_text(parts[i]);
    if (name == path) found = parts[i + 1];
    if (path.starts_with(name + '.') && parts[i + 1].starts_with('{') && found.empty())
      found = field_in(parts[i + 1], path.substr(name.size()));
  }
  return found;
}

Fields fields_of(std::string_view object) {
  const std::vector<std::string_view> parts = parts_in(object, "{}");
  Fields fields;
  for (size_t i = 0; i + 1 < parts.size(); i += 2)
    fields.emplace_back(to_utf8(plain_text(parts[i])), parts[i + 1] == "null" ? "" : to_utf8(plain_text(parts[i + 1])));
  return fields;
}

std::string_view value_in(std::string_view contents) {
  constexpr const char* white = " \t\r\n";
  if (contents.starts_with("\xef\xbb\xbf")) contents.remove_prefix(3);
  contents.remove_prefix(std::min(contents.find_first_not_of(white), contents.size()));
  return contents.substr(0, contents.find_last_not_of(white) + 1);
}

std::string spell_label(std::string_view value, bool is_json) {
  const bool is_list = value.starts_with('[') && (is_json || nlohmann::json::accept(value));
  if (!is_list) {
    if (is_json && (value == "null" || value == "NaN")) return "";
    return spell_item(is_json ? plain_text(value) : std::string(value));
  }
  std::string label(1, item_mark);
  for (const std::string_view item : parts_in(value, "[]")) label.append(spell_item(plain_text(item))) += item_mark;
  return label;
}

std::vector<std::string> items_of(const std::string& label) {
  if (!label.starts_with(item_mark)) return {label};
  std::vector<std::string> items;
  for (size_t at = 1, end = 0; (end = label.find(item_mark, at)) != std::string::npos; at = end + 1)
    items.push_back(label.substr(at, end - at));
  return items;
}

}  // namespace webdataset
