#include "tasks/labelling.hpp"

#include "files/typed_text.hpp"
#include "terminal/messages.hpp"

namespace sluice {

int64_t Labelling::parse_class(const std::string& typed) const {
  const std::optional<int64_t> label = NameFinder(classes).find(typed);
  if (!label) throw BadInput("unknown class \"", typed, "\"; ", suggestion(typed, classes));
  return *label;
}

}  // namespace sluice
