// The ids of instances, from the names that their files give them.
#pragma once

#include <sluice/data.hpp>

#include "integers.hpp"

namespace sluice {

/// Fills `instance_ids` from `instance_names`. If all names are numbers, those are the ids and the names are dropped.
inline void number_instances(Dataset& dataset) {
  // The host keeps the lowest ids for boxes that edits add.
  const bool are_numbers = std::ranges::all_of(dataset.instance_names, [](const std::string& name) {
    return as_integer(name).value_or(INT64_MIN) > INT64_MIN / 2;
  });
  for (const std::string& name : dataset.instance_names)
    dataset.instance_ids.push_back(are_numbers ? as_integer(name).value_or(0) : std::ssize(dataset.instance_ids));
  if (are_numbers) dataset.instance_names = std::vector<std::string>();
}

}  // namespace sluice
