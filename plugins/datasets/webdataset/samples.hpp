// A shard's members as samples: which belong together, which is the photo, and where the label is.
#pragma once

#include <optional>
#include <span>

#include "tar.hpp"

namespace webdataset {

struct Sample {
  std::string_view key;
  std::vector<const Member*> members;

  /// What follows the key and its dot, in lower case.
  std::string suffix_of(const Member& member) const;
  const Member* find(std::string_view suffix) const;
  /// The one with the suffix `asked`, or else the only one. Refuses to guess among several.
  const Member* photo(const std::string& asked) const;
};

/// In the order of their first members, which they borrow. `asked` is as for Sample::photo.
std::vector<Sample> group_members(const std::vector<Member>& members, const std::string& asked);

/// Where to look for a label, the best first: suffixes such as "cls", and fields such as "json.label".
std::vector<std::string> label_origins(const std::string& asked);
inline bool is_field(std::string_view origin) { return origin.starts_with("json."); }

/// The value at "json.a.b" within `object`; empty if it has none. It puts up with the NaN that Python writes, and
/// throws BadInput for what is no JSON object.
std::string_view field_in(std::string_view object, std::string_view origin);
/// Each name of `object`, with its value as plain text.
std::vector<std::pair<std::string, std::string>> fields_of(std::string_view object);

/// A member's contents without the byte-order mark and the white space around them.
std::string_view value_in(std::string_view contents);

/// A label has one spelling however it is stored: "" for none, and a list has `item_mark` before each item and at its
/// end.
inline constexpr char item_mark = '\x1f';
std::string spell_label(std::string_view value, bool is_json);
std::vector<std::string> items_of(const std::string& label);

}  // namespace webdataset
