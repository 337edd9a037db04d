#include "unwritten.hpp"

#include "labels/sample_classes.hpp"

namespace h5 {
namespace {

/// Where the last rows begin that hold nothing but the fill value, if they are too many for chance; else the row count.
int64_t start_of_empty_tail(const Array& array) {
  constexpr int64_t values_at_once = 1 << 15;
  constexpr double least_chance = 1e-4;
  const int64_t width = array.width();
  const double fill = array.fill_value();
  const auto is_fill = [&](double value) { return value == fill || (std::isnan(fill) && std::isnan(value)); };
  std::vector<double> block;
  const auto empty_rows = [&](int64_t first, int64_t end) {
    block.resize((end - first) * width);
    array.read(first, end - first, SLUICE_FLOAT64, block.data());
    std::vector<bool> are_empty;
    for (auto row = block.begin(); row != block.end(); row += width)
      are_empty.push_back(std::all_of(row, row + width, is_fill));
    return are_empty;
  };
  int64_t start = array.rows();
  for (int64_t step = 1; start > 0; step = std::max<int64_t>(1, values_at_once / width)) {
    const std::vector<bool> are_empty = empty_rows(std::max<int64_t>(0, start - step), start);
    const auto filled = std::find(are_empty.rbegin(), are_empty.rend(), false);
    start -= filled - are_empty.rbegin();
    if (filled != are_empty.rend()) break;
  }
  if (start == 0 || start == array.rows()) return array.rows();
  // How often rows are empty elsewhere, by Laplace's rule.
  const int64_t sampled = std::min<int64_t>(start, 256);
  double empty = 1;
  for (int64_t row = start - sampled; row < start; ++row) empty += empty_rows(row, row + 1)[0] ? 1 : 0;
  const double chance = std::pow(empty / static_cast<double>(sampled + 2), array.rows() - start);
  return chance < least_chance ? start : array.rows();
}

}  // namespace

void set_aside_unwritten_rows(sluice::Dataset& dataset, const sluice::Context& context, const Array& array,
                              bool holds_inputs) {
  if (context.has("unwritten") && context.string("unwritten") == "fill") return;
  std::vector<Rows> unwritten = array.unwritten_rows();
  if (holds_inputs) {
    try {
      unwritten.push_back({start_of_empty_tail(array), array.rows() - 1});
    } catch (const sluice::BadInput&) {  // NOLINT(bugprone-empty-catch): a damaged row is named when its turn comes
    }
  }
  int64_t first = array.rows();
  for (const Rows& rows : unwritten) {
    first = std::min(first, rows.first);
    for (int64_t row = rows.first; row <= std::min(rows.last, array.rows() - 1); ++row)
      sluice::mark_unlabelled(dataset, row);
  }
  if (first == array.rows()) return;
  const bool is_predicting = context.run().predicting != 0;
  const std::string cause = sluice::text(array.place(), ": some values were never written, first in row ", first);
  if (!is_predicting && !context.has("unwritten")) {
    throw sluice::BadInput(cause, R"(; write the file again, or set "unwritten" to "skip" to leave such rows out, )",
                           R"(or to "fill" if they are meant to hold )", sluice::text(array.fill_value()));
  }
  if (is_predicting) {
    sluice::warn(cause, "; such rows count as having no label");
  } else if (std::ranges::count(dataset.unlabelled, 1) == dataset.count) {
    throw sluice::BadInput(cause, ", and no whole row is left; write the file again");
  }
}

}  // namespace h5
