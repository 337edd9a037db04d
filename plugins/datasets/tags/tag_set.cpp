#include "tag_set.hpp"

#include <sluice/tags.hpp>

namespace tags {
namespace {

using namespace sluice;

std::optional<int64_t> number_of_tag(const std::string& tag) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(tag.data(), tag.data() + tag.size(), number);
  return error == std::errc() && end == tag.data() + tag.size() ? std::optional(number) : std::nullopt;
}

/// Each type gets every mark that any has, since a validation set or an edit may bring what a small file lacks.
void add_missing_marks(std::vector<std::string>& classes) {
  std::set<char> marks;
  for (const std::string& name : classes) {
    if (const std::optional<MarkedTag> tag = MarkedTag::parse(name)) marks.insert(name[tag->place_of_mark]);
  }
  for (std::string name : std::vector(classes)) {
    const std::optional<MarkedTag> tag = MarkedTag::parse(name);
    if (!tag) continue;
    for (const char mark : marks) {
      name[tag->place_of_mark] = mark;
      if (std::ranges::count(classes, name) == 0) classes.push_back(name);
    }
  }
}

/// Numbers go by their value. Otherwise "O" comes first, and then each type's tags.
std::vector<std::string> in_order(const std::set<std::string>& names) {
  std::vector<std::string> classes(names.begin(), names.end());
  const bool has_marks = TagScheme(classes).has_marks();
  if (has_marks) add_missing_marks(classes);
  std::ranges::sort(classes, {}, [&](const std::string& name) {
    const std::optional<MarkedTag> tag = has_marks ? MarkedTag::parse(name) : std::nullopt;
    return std::tuple(!is_outside_tag(name), number_of_tag(name), tag ? std::string(tag->type) : name, name);
  });
  return classes;
}

}  // namespace

TagSet::TagSet(const Sentences& sentences, const std::vector<std::string>& named, Spellings spellings)
    : classes(named.empty() ? sentences.declared_tags : named) {
  std::vector<std::string> names = sentences.tag_names.all();
  // CoNLL's "_" is an empty cell, unless it is all that the words outside of entities have.
  const bool is_outside = TagScheme(names).has_marks() && std::ranges::count_if(names, is_outside_tag) == 1;
  for (std::string& name : names) {
    const bool is_none = name == "-100" || name == "-1" || (name == "_" && !is_outside);
    if (is_none && std::ranges::count(classes, name) == 0) name.clear();
  }
  const auto is_class = [&](const std::string& name) { return std::ranges::count(classes, name) > 0; };
  is_numbered = !classes.empty() && std::ranges::none_of(names, is_class) &&
                std::ranges::all_of(names, [](const std::string& name) { return name.empty() || number_of_tag(name); });
  if (classes.empty()) {
    std::vector<int64_t> counts(names.size());
    for (const int32_t tag : sentences.tags) ++counts[tag];
    names = unify_spellings(names, counts, spellings);
    std::set<std::string> present(names.begin(), names.end());
    present.erase("");
    classes = in_order(present);
  }
  for (const std::string& name : names) {
    const int64_t found = name.empty()  ? int64_t{SLUICE_NO_LABEL}
                          : is_numbered ? *number_of_tag(name)
                                        : std::ranges::find(classes, name) - classes.begin();
    if (!name.empty() && (found < 0 || found >= std::ssize(classes))) {
      const int64_t word = std::ranges::find(sentences.tags, std::ssize(of_tags)) - sentences.tags.begin();
      throw BadInput("sample ", std::ranges::upper_bound(sentences.offsets, word) - sentences.offsets.begin() - 1,
                     " has the tag \"", name, "\", which is none of the ", classes.size(),
                     R"( classes; correct it, or list it in "classes")");
    }
    of_tags.push_back(found);
  }
}

std::string TagSet::spelling_of(const std::string& name) const {
  if (!is_numbered) return name;
  const auto found = std::ranges::find(classes, name);
  if (found == classes.end()) throw BadInput("the tag \"", name, R"(" has no number; list it in "classes")");
  return text(found - classes.begin());
}

}  // namespace tags
