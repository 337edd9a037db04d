#include "tasks/label_map.hpp"

namespace sluice {

int64_t LabelMap::number_of(int64_t own) const {
  if (own < 0 || own >= std::ssize(numbers))
    throw BadInput("its label ", own, " is out of range: there are ", numbers.size(), " classes");
  if (numbers[own] == unknown) throw BadInput("its class \"", own_classes[own], "\" is not in the training set");
  return numbers[own];
}

const int64_t* LabelMap::numbers_of_parts(const sluice_sample& sample, const int64_t* own, int64_t count) const {
  auto* matched = allocate<int64_t>(sample, count);
  for (int64_t i = 0; i < count; ++i) matched[i] = own[i] == SLUICE_NO_LABEL ? own[i] : number_of(own[i]);
  return matched;
}

}  // namespace sluice
