#include "printed_lists.hpp"

#include <sluice/text_file.hpp>

#include "json_lines.hpp"

namespace tables {
namespace {

std::string_view inside(std::string_view cell, Enclosure around) {
  return sluice::trimmed(cell.substr(around.opener.size(), cell.size() - around.opener.size() - around.closer.size()));
}

bool is_quote(char letter) { return letter == '\'' || letter == '"'; }

/// NumPy 2 prints an item of a plain list as np.str_('a').
bool is_typed(std::string_view item) { return item.starts_with("np.") && item.find('(') != std::string_view::npos; }

}  // namespace

std::optional<Enclosure> enclosure_of(std::string_view cell) {
  static constexpr std::array<Enclosure, 8> known{{{"[", "]"},
                                                   {"(", ")"},
                                                   {R"({"choices": [)", "]}"},
                                                   {R"({"choices":[)", "]}"},
                                                   {"{", "}"},
                                                   {"c(", ")"},
                                                   {"set(", ")"},
                                                   {"character(0", ")"}}};
  for (const Enclosure& around : known) {
    if (!cell.starts_with(around.opener) || !cell.ends_with(around.closer)) continue;
    const bool has_keys = cell.find("\":") != std::string_view::npos || cell.find("':") != std::string_view::npos;
    return around.opener == "{" && has_keys ? std::nullopt : std::optional(around);
  }
  return std::nullopt;
}

bool is_surely_a_list(std::string_view cell) {
  const std::optional<Enclosure> around = enclosure_of(cell);
  const std::string_view items = around ? inside(cell, *around) : "";
  return around && (items.empty() || is_quote(items[0]) || is_typed(items));
}

std::vector<std::string> items_of_printed_list(std::string_view cell) {
  cell = inside(cell, enclosure_of(cell).value());
  const std::string as_json = sluice::text('[', cell, ']');
  std::vector<std::string> items = items_of_list(as_json);
  if (items != std::vector{as_json}) return items;
  items.clear();
  const bool has_commas = cell.find(',') != std::string_view::npos;
  for (size_t at = 0; (at = cell.find_first_not_of(", \r\n", at)) != std::string_view::npos; ++at) {
    const bool has_type = is_typed(cell.substr(at));
    if (has_type) at = std::min(cell.find('(', at) + 1, cell.size() - 1);
    const std::string_view rest = cell.substr(at);
    const bool is_quoted = is_quote(rest[0]);
    // NumPy has no commas.
    const bool is_a_value =
        (rest[0] >= '0' && rest[0] <= '9') || rest[0] == '-' || rest.starts_with("True") || rest.starts_with("False");
    const char closer = is_quoted ? rest[0] : has_type ? ')' : is_a_value && !has_commas ? ' ' : ',';
    std::string& item = items.emplace_back();
    for (at += is_quoted ? 1 : 0; at < cell.size() && cell[at] != closer; ++at) {
      if (is_quoted && cell[at] == '\\' && at + 1 < cell.size() && is_quote(cell[at + 1])) ++at;
      item += cell[at];
    }
    if (has_type && is_quoted) ++at;
  }
  return items;
}

}  // namespace tables
