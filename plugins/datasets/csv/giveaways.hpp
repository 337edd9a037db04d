// Columns that give a table's label away. docs/audit.md says how they are told from columns that are merely strong.
#pragma once

#include "tables/sheet.hpp"

namespace csv {

struct Giveaways {
  /// Inputs that repeat the label, even where the other columns speak against it.
  std::vector<const tables::Column*> copies;
  /// An input that settles the label, with no other to judge by; or null.
  const tables::Column* lone = nullptr;
  /// Ids from which the label follows, as in a table that is sorted by it.
  std::vector<const tables::Column*> ids;
};

Giveaways find_giveaways(const tables::Column& label, bool is_amount, const std::vector<const tables::Column*>& inputs,
                         const std::vector<const tables::Column*>& ids);

}  // namespace csv
