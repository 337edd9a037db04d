// New labels as a table's cells, in the form in which the table has its others.
#pragma once

#include "table_copy.hpp"
#include "targets.hpp"

namespace tables {

NewCells cells_for(const std::map<int64_t, sluice::Cleaning::Label>& labels, const sluice::Dataset& dataset,
                   const Targets& targets, const Sheet& sheet);

}  // namespace tables
