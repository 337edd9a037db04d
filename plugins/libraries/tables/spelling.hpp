// Words that are the same to a reader, though not byte for byte.
#pragma once

#include <utf8proc.h>

#include <map>
#include <memory>
#include <sluice/host.hpp>

namespace tables {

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

/// Warns of the first two that differ only in case, width, outer spaces or a full stop. Whether they mean the same is
/// for the user to say.
inline void warn_of_lookalikes(const std::string& column, const std::vector<std::string>& words) {
  std::map<std::string, const std::string*> seen;
  for (const std::string& word : words) {
    std::string plain = mapped(word, UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
    plain.erase(plain.find_last_not_of(". ") + 1);
    plain.erase(0, plain.find_first_not_of(' '));
    const auto [other, is_new] = seen.emplace(plain, &word);
    if (is_new || plain.size() < 2) continue;
    sluice::warn("in the column \"", column, "\", \"", *other->second, "\" and \"", word,
                 "\" count as different; if they are one, spell them alike");
    return;
  }
}

}  // namespace tables
