// What the names of tags say about entities, as in "B-PER".
#pragma once

#include <algorithm>
#include <optional>

#include "plugin.hpp"

namespace sluice {

/// A tag with a mark of its word's place in an entity, before the type or after it.
struct MarkedTag {
  /// B, I, E or S. BILOU's L and U, and BMES's M, stand for E, S and I.
  char mark;
  std::string_view type;
  size_t place_of_mark;

  static std::optional<MarkedTag> parse(std::string_view name) {
    constexpr std::string_view written = "BIESLUMbieslum";
    constexpr std::string_view meant = "BIESESI";
    const auto is_at = [&](size_t mark, size_t joint) {
      return written.find(name[mark]) != std::string_view::npos && (name[joint] == '-' || name[joint] == '_');
    };
    const auto at = [&](size_t mark, std::string_view type) {
      return MarkedTag{meant[written.find(name[mark]) % meant.size()], type, mark};
    };
    const size_t size = name.size();
    if (size == 1 && written.find(name[0]) != std::string_view::npos) return at(0, "");
    if (size > 2 && is_at(0, 1)) return at(0, name.substr(2));
    if (size > 2 && is_at(size - 1, size - 2)) return at(size - 1, name.substr(0, size - 2));
    return std::nullopt;
  }
};

inline bool is_outside_tag(std::string_view name) { return name == "O" || name == "o" || name == "0" || name == "_"; }

/// Such tags do not tell where an entity begins, or which word is outside of all.
inline bool are_numbers(std::span<const std::string> classes) {
  return std::ranges::all_of(classes,
                             [](const auto& name) { return name.find_first_not_of("0123456789") == name.npos; });
}

/// Words from `first` up to `end`.
struct Entity {
  int64_t first;
  int64_t end;
  int64_t type;
  auto operator<=>(const Entity&) const = default;
};

/// Reads IOB1, IOB2, IOE, BIOES and their kin alike, as conlleval and seqeval do. Among tags without marks, an entity
/// is a run of one tag if there is an "O", and otherwise each word, as for parts of speech.
class TagScheme {
 public:
  static constexpr int64_t outside = -1;

  explicit TagScheme(std::span<const std::string> classes) {
    const auto marked = std::ranges::count_if(classes, [](const auto& name) { return !!MarkedTag::parse(name); });
    has_marks_ = 2 * marked > std::ssize(classes) - std::ranges::count_if(classes, is_outside_tag);
    const bool has_runs = has_marks_ || std::ranges::count(classes, "O") > 0;
    for (const std::string& name : classes) {
      const MarkedTag plain{has_runs ? 'I' : 'S', name, 0};
      const MarkedTag tag = has_marks_ ? MarkedTag::parse(name).value_or(plain) : plain;
      if (has_runs && is_outside_tag(name)) {
        tags_.emplace_back('O', outside);
        continue;
      }
      tags_.emplace_back(tag.mark, std::ranges::find(types_, tag.type) - types_.begin());
      if (tags_.back().type == std::ssize(types_)) types_.emplace_back(tag.type);
    }
  }

  bool has_marks() const { return has_marks_; }
  const std::vector<std::string>& types() const { return types_; }
  /// Anything that is no class, such as SLUICE_NO_LABEL, is outside.
  int64_t type_of(int64_t tag) const { return at(tag).type; }
  /// Whether a word with `tag` belongs to the entity of the word before it.
  bool continues(int64_t before, int64_t tag) const {
    const auto [earlier, later] = std::pair(at(before).mark, at(tag).mark);
    return (earlier == 'B' || earlier == 'I') && (later == 'I' || later == 'E') && type_of(before) == type_of(tag);
  }

  std::vector<Entity> entities(std::span<const int64_t> tags) const {
    std::vector<Entity> found;
    for (int64_t word = 0; word < std::ssize(tags); ++word) {
      if (word > 0 && continues(tags[word - 1], tags[word])) {
        ++found.back().end;
      } else if (type_of(tags[word]) != outside) {
        found.push_back({word, word + 1, type_of(tags[word])});
      }
    }
    return found;
  }

 private:
  struct Tag {
    char mark;
    int64_t type;
  };
  Tag at(int64_t tag) const { return tag >= 0 && tag < std::ssize(tags_) ? tags_[tag] : Tag{'O', outside}; }

  bool has_marks_;
  std::vector<Tag> tags_;
  std::vector<std::string> types_;
};

}  // namespace sluice
