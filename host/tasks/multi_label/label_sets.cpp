#include "tasks/multi_label/label_sets.hpp"

#include <ranges>
#include <sluice/text_file.hpp>

#include "files/typed_text.hpp"
#include "terminal/messages.hpp"

namespace sluice {

char label_separator(const Labelling& labelling) {
  for (const char separator : {';', '|', '\t'}) {
    const auto holds_it = [&](const std::string& name) { return name.find(separator) != std::string::npos; };
    if (std::ranges::none_of(labelling.classes, holds_it)) return separator;
  }
  return '\n';
}

std::vector<float> parse_label_set(const std::string& typed, const Labelling& labelling) {
  const char separator = label_separator(labelling);
  std::vector<float> applies(labelling.class_count());
  NameFinder classes(labelling.classes);
  for (const auto part : std::views::split(std::string_view(typed), separator)) {
    const std::string name(trimmed({part.begin(), part.end()}));
    if (name.empty()) continue;
    const std::optional<int64_t> label = classes.find(name);
    if (!label)
      throw BadInput("unknown class \"", name, "\"; ", suggestion(name, labelling.classes), " (put ", separator,
                     " between several)");
    applies[*label] = 1;
  }
  return applies;
}

}  // namespace sluice
