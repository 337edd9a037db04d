#include "training/data_labels.hpp"

#include "data/arena.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// A target has only a float's digits. A dataset that has more of them identifies its amounts by their doubles.
std::optional<std::string> exact_amounts(const Source& source, int64_t index, const std::vector<double>& rounded) {
  if (rounded.empty() || !source.can_identify()) return std::nullopt;
  const sluice_identity identity = source.identify(index);
  if (identity.target_bytes != rounded.size() * sizeof(double)) return std::nullopt;
  std::vector<std::string> amounts;
  for (const double amount : from_bytes<double>({static_cast<const char*>(identity.target), identity.target_bytes})) {
    if (static_cast<float>(amount) != rounded[amounts.size()]) return std::nullopt;
    amounts.push_back(text(amount));
  }
  return joined(amounts, " ");
}

}  // namespace

std::optional<std::string> label_in_data(const Source& source, int64_t index, const Labelling& labelling) {
  if (source.info().labels != nullptr) {  // which spares decoding the input
    const int64_t number = source.listed_classes({index})[0];
    return number < 0 ? std::nullopt : std::optional(labelling.task().label_of(&number, labelling).name);
  }
  Arena arena;
  sluice_sample sample = arena.fresh_sample(index);
  if (!source.read(sample)) return std::nullopt;
  const Label label = labelling.task().label_of(sample.target.data, labelling);
  return exact_amounts(source, index, label.values).value_or(label.name);
}

}  // namespace sluice
