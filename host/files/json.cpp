#include "files/json.hpp"

#include <set>

namespace sluice {
namespace {

constexpr int max_depth = 32;
constexpr size_t max_keys = 1000;

std::string syntax_error(const std::string& contents, const std::string& source, const Json::parse_error& error) {
  const std::string_view before = std::string_view(contents).substr(0, std::max<size_t>(error.byte, 1) - 1);
  const size_t line_start = before.rfind('\n') + 1;
  std::string reason = error.what();
  reason = reason.substr(reason.find(" - ") == std::string::npos ? 0 : reason.find(" - ") + 3, 120);
  const size_t previous = before.find_last_not_of(" \t\r\n");
  const char found = before.size() < contents.size() ? contents[before.size()] : '\0';
  if (found == '\0' && previous == std::string::npos) return text(source, ": the file is empty; write it again");
  std::string fix = "check the commas, quotes and brackets just before this place";
  if (found == '\0') {
    fix = "the text ends early; close every bracket and quote";
  } else if ((found == '}' || found == ']') && previous != std::string::npos && before[previous] == ',') {
    fix = "remove the comma before the closing bracket";
  } else if (found == '\'' || found == '\xe2') {
    fix = "use straight double quotes";
  } else if (found == '#') {
    fix = "start a comment with //";
  } else if (found == '\xc2') {
    fix = "replace the no-break space with a plain one";
  } else if (reason.find("backslash") != std::string::npos) {
    fix = "write paths with /";
  }
  return text(source, ": line ", std::ranges::count(before, '\n') + 1, ", column ", before.size() - line_start + 1,
              ": invalid JSON (", to_utf8(reason), "); ", fix);
}

}  // namespace

Json parse_json(const std::string& contents, const std::string& source) {
  struct Object {
    std::set<std::string> keys;
    std::string current;
  };
  std::vector<Object> open;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > max_depth)
      throw BadInput(source, ": is nested more than ", max_depth, " levels deep, which is the limit");
    if (event == Json::parse_event_t::object_start) open.emplace_back();
    if (event == Json::parse_event_t::object_end) open.pop_back();
    if (event != Json::parse_event_t::key) return true;
    open.back().current = parsed.get<std::string>();
    if (!open.back().keys.insert(open.back().current).second) {
      std::string key;
      for (const Object& object : open) key += (key.empty() ? "" : ".") + object.current;
      throw BadInput(source, ": ", key, ": duplicate key; keep only one of the two");
    }
    if (open.back().keys.size() > max_keys)
      throw BadInput(source, ": an object has more than the limit of ", max_keys, " keys");
    return true;
  };
  try {
    return Json::parse(contents, watch, true, true);
  } catch (const Json::parse_error& error) {
    throw BadInput(syntax_error(contents, source, error));
  } catch (const Json::out_of_range&) {
    throw BadInput(source, ": holds a number too large for JSON; use a smaller one");
  }
}

std::string dump(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void require_format(const fs::path& file, int64_t found, int64_t known) {
  if (found > known) {
    throw BadInput(file, ": has format version ", found, ", and this Sluice reads up to ", known,
                   "; use a newer Sluice");
  }
}

void refuse_damaged(const fs::path& file) {
  throw BadInput(file, ": is damaged, or was not written by Sluice; restore it from a copy");
}

Json read_stored_json(const fs::path& file, int64_t known_format) {
  Json value = Json::parse(read_file(file), nullptr, false);
  if (!value.is_object() || !value.contains("format") || !value["format"].is_number_integer()) refuse_damaged(file);
  require_format(file, value["format"], known_format);
  return value;
}

void write_json(const fs::path& file, const Json& value, int indent) { write_file(file, dump(value, indent) + '\n'); }

}  // namespace sluice
