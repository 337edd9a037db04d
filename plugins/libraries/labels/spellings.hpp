// Names that are the same to a reader, though not byte for byte. Link PkgConfig::utf8proc.
#pragma once

#include <utf8proc.h>

#include <map>
#include <memory>
#include <sluice/plugin.hpp>
#include <sluice/text_file.hpp>

namespace sluice {

inline constexpr Option spellings_option{
    "spellings", SLUICE_VALUE_STRING,
    "null",      R"(Whether names such as "Cat" and "cat" are one; inferred by default)",
    0,           0,
    "merge|keep"};

enum class Spellings : uint8_t {
  merge_or_ask,  ///< merges where that is the one sensible reading, and refuses where there are two
  merge_if_sure,
  merge,
  keep
};

inline Spellings spellings_of(const Context& context) {
  if (context.has("spellings")) return context.string("spellings") == "merge" ? Spellings::merge : Spellings::keep;
  return context.run().predicting != 0 ? Spellings::merge_if_sure : Spellings::merge_or_ask;
}

[[noreturn]] inline void ask_about_spellings(std::string_view one, std::string_view other) {
  throw BadInput('"', one, "\" and \"", other,
                 R"(" may be one class or two; set "spellings" to "merge" or "keep", or spell them alike)");
}

/// `word` is UTF-8, and `options` are utf8proc's.
inline std::string mapped(std::string_view word, int options) {
  utf8proc_uint8_t* bytes = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const uint8_t*>(word.data()), std::ssize(word), &bytes,
                                 static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<void, decltype(&std::free)> owned(bytes, std::free);
  return size < 0 ? std::string(word) : std::string(reinterpret_cast<char*>(bytes), size);
}

/// With accents joined to their letters, since macOS often stores them apart.
inline std::string composed(std::string_view word) { return mapped(word, UTF8PROC_STABLE | UTF8PROC_COMPOSE); }

namespace spelling {

inline bool is_letter(char byte) { return std::isalpha(static_cast<uint8_t>(byte)) != 0 || (byte & 0x80) != 0; }

inline int64_t length_of(std::string_view word) {
  return std::ranges::count_if(word, [](uint8_t byte) { return (byte & 0xc0U) != 0x80; });
}

/// Without width, invisible marks, outer spaces or a last full stop, and with one space between two words.
inline std::string plain(std::string_view name, int more_options = 0) {
  const std::string normal = mapped(name, UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_IGNORE | more_options);
  std::string_view rest = trimmed(normal);
  if (rest.size() > 1 && rest.ends_with('.') && is_letter(rest[rest.size() - 2])) rest.remove_suffix(1);
  std::string words;
  while (!rest.empty()) {
    const size_t gap = rest.find_first_not_of(" _-");
    const bool parts_words =
        gap > 0 && gap < rest.size() && !words.empty() && is_letter(words.back()) && is_letter(rest[gap]);
    words += parts_words ? ' ' : rest[0];
    rest.remove_prefix(parts_words ? gap : 1);
  }
  return words;
}

/// The names that have one plain form, whatever its case.
struct Group {
  std::map<std::string_view, int64_t> counts;
  std::vector<std::string_view> trained;

  template <class Form>
  bool differs_in(const Form& form) const {
    const auto first = form(counts.begin()->first);
    return std::ranges::any_of(counts, [&](const auto& entry) { return form(entry.first) != first; });
  }
  bool differs_beyond_spaces() const {
    return differs_in([](std::string_view name) { return composed(trimmed(name)); });
  }
  bool differs_in_case() const {
    return differs_in([](std::string_view name) { return plain(name); });
  }
  std::string_view commonest() const {
    const auto rank = [](const auto& entry) { return std::tuple(entry.second, -std::ssize(entry.first), entry.first); };
    return std::ranges::max_element(counts, {}, rank)->first;
  }
};

/// Case tells apart symbols such as Co and CO, and genotypes such as AaBb and AABB, but not words.
inline bool is_word(const std::string& folded) {
  return folded == "no" || folded == "ok" ||
         (length_of(folded) > 2 && std::ranges::count_if(folded, is_letter) > 2 && folded[0] != folded[1]);
}

}  // namespace spelling

/// For each of `names`, the name that it stands for: the commonest of its spellings by `counts`, which may be empty.
/// Data that follows training passes the `trained` names, which win and stay apart; it is never refused.
inline std::vector<std::string> unify_spellings(const std::vector<std::string>& names, std::span<const int64_t> counts,
                                                Spellings choice, const std::vector<std::string>& trained = {}) {
  if (choice == Spellings::keep) return names;
  std::map<std::string, spelling::Group> groups;
  for (size_t i = 0; i < names.size(); ++i)
    groups[spelling::plain(names[i], UTF8PROC_CASEFOLD)].counts[names[i]] += counts.empty() ? 1 : counts[i];
  for (const std::string& name : trained) {
    spelling::Group& group = groups[spelling::plain(name, UTF8PROC_CASEFOLD)];
    group.counts.try_emplace(name);
    group.trained.emplace_back(name);
  }
  std::erase_if(groups, [](const auto& entry) { return entry.first.empty() || entry.second.counts.size() < 2; });

  constexpr int least_letters_of_an_alphabet = 10;
  const bool is_alphabet = std::ranges::count_if(groups, [](const auto& entry) {
                             return spelling::length_of(entry.first) == 1 && entry.second.differs_in_case();
                           }) >= least_letters_of_an_alphabet;
  const bool is_case_free = !is_alphabet && std::ranges::any_of(groups, [](const auto& entry) {
    return spelling::is_word(entry.first) && entry.second.differs_in_case();
  });
  std::map<std::string_view, std::string_view> meant;
  for (const auto& [folded, group] : groups) {
    const bool may_be_several =
        spelling::length_of(folded) == 1 ? group.differs_beyond_spaces() : group.differs_in_case();
    if (may_be_several && !is_case_free && choice != Spellings::merge) {
      if (choice == Spellings::merge_or_ask && !is_alphabet && trained.empty())
        ask_about_spellings(group.counts.begin()->first, group.counts.rbegin()->first);
      continue;
    }
    if (group.trained.size() > 1) continue;
    const std::string_view usual = group.trained.empty() ? group.commonest() : group.trained[0];
    for (const auto& [name, count] : group.counts) {
      if (name != usual) meant[name] = usual;
    }
  }
  if (!meant.empty() && trained.empty()) {
    info("taking \"", meant.begin()->first, "\" as \"", meant.begin()->second, '"',
         meant.size() > 1 ? text(", and ", meant.size() - 1, " more likewise") : "",
         R"(; set "spellings" to "keep" if they differ)");
  }
  std::vector<std::string> unified;
  unified.reserve(names.size());
  for (const std::string& name : names) unified.emplace_back(meant.contains(name) ? meant[name] : name);
  return unified;
}

}  // namespace sluice
