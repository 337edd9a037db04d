// What a column of labels holds, where the user has not said. `audit` and `train` both go by it.
#pragma once

#include "joined_labels.hpp"

namespace tables {

struct LabelForm {
  std::string task;  ///< as the option spells it
  /// For cells of text that list labels, or that may.
  std::optional<Joining> joining;
};

LabelForm form_of(const Sheet& sheet, const Column& labels);

}  // namespace tables
