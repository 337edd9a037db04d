// Where values lie in JSON text that a parser has already accepted. Parsers do not tell, and printing a value again
// would change its numbers, escapes and layout.
#pragma once

#include <nlohmann/json.hpp>

#include "edited_text.hpp"

namespace copying {

/// The first place from `at` on that is neither white space nor in a comment.
inline size_t next_token(std::string_view json, size_t at) {
  while ((at = json.find_first_not_of(" \t\r\n", at)) < json.size() && json[at] == '/') {
    const std::string_view closer = json.substr(at).starts_with("/*") ? "*/" : "\n";
    at = std::min(json.find(closer, at + 2), json.size()) + closer.size();
  }
  return std::min(at, json.size());
}

/// The value that starts at `start`; empty at the end of the text.
inline std::string_view value_at(std::string_view json, size_t start) {
  size_t at = start;
  for (int depth = 0; at < json.size(); at = next_token(json, at)) {
    const char first = json[at++];
    if (first == '"') {
      while (json.at(at) != '"') at += json[at] == '\\' ? 2 : 1;
      ++at;
    } else if (first == '[' || first == '{') {
      ++depth;
    } else if (first == ']' || first == '}') {
      --depth;
    } else if (first != ',' && first != ':') {
      at = std::min(json.find_first_of(",]} \t\r\n/", at), json.size());
    }
    if (depth == 0) break;
  }
  return json.substr(start, at - start);
}

/// An array's items, or an object's keys and values in turn.
inline std::vector<std::string_view> parts_of(std::string_view container) {
  std::vector<std::string_view> parts;
  for (size_t at = next_token(container, 1); at + 1 < container.size(); at = next_token(container, at + 1)) {
    parts.push_back(value_at(container, at));
    at = next_token(container, at + parts.back().size());
  }
  return parts;
}

/// Empty if the object lacks the key. As for a parser, the last of several counts.
inline std::string_view member_of(std::string_view object, const std::string& key) {
  const std::vector<std::string_view> parts = parts_of(object);
  std::string_view found;
  for (size_t i = 0; i + 1 < parts.size(); i += 2) {
    if (nlohmann::json::parse(parts[i]) == key) found = parts[i + 1];
  }
  return found;
}

/// Takes those of an array's `items` whose places are in `gone` out of the text, each with one comma.
inline void remove_items(EditedText& text, std::span<const std::string_view> items, const std::set<int64_t>& gone) {
  int64_t end = std::ssize(items);
  while (gone.contains(end - 1)) --end;
  for (const int64_t place : gone) {
    if (place < end) text.replace({items[place].begin(), items[place + 1].begin()}, "");
  }
  if (end < std::ssize(items))
    text.replace({end > 0 ? items[end - 1].end() : items[0].begin(), items.back().end()}, "");
}

}  // namespace copying
