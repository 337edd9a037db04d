#include "one_hot.hpp"

#include "labels/numbered_classes.hpp"

namespace h5 {
namespace {

bool is_one_hot(std::span<const double> row) {
  return std::ranges::count(row, 1) == 1 && std::ranges::count(row, 0) + 1 == std::ssize(row);
}

bool may_be_one_hot(const sluice::Context& context) { return !context.has("one_hot") || context.flag("one_hot"); }

void tell_of_inference(const Array& array) {
  sluice::info(array.place(), ": is one-hot, for ", array.shape().back(),
               R"( classes; set "one_hot" to false if it is not)");
}

}  // namespace

std::optional<int64_t> hot_class(std::span<const double> row, const sluice::IgnoredLabels& ignored,
                                 bool is_predicting) {
  if (is_one_hot(row)) {
    const int64_t label = std::ranges::find(row, 1) - row.begin();
    return ignored.has(static_cast<double>(label)) ? int64_t{SLUICE_NO_LABEL} : label;
  }
  const auto is_marker = [&](double value) {
    if (value == 0) return false;
    return (value != 1 && ignored.has(value)) ||
           (is_predicting && (std::isnan(value) || (value < 0 && value == row[0])));
  };
  const bool is_empty = std::ranges::count(row, 0) == std::ssize(row);
  if (is_empty ? is_predicting || ignored.has("") : std::ranges::all_of(row, is_marker)) return SLUICE_NO_LABEL;
  return std::nullopt;
}

std::vector<std::string> hot_class_names(const sluice::Context& context, const Array& array) {
  const int64_t count = array.shape().back();
  std::vector<std::string> names = context.strings("classes");
  if (!names.empty() && std::ssize(names) != count) {
    throw sluice::BadInput(array.place(), ": is one-hot for ", count, " classes, but \"classes\" has ", names.size(),
                           R"( names; give one for each column, or set "one_hot" to false)");
  }
  while (std::ssize(names) < count) names.push_back(sluice::text(names.size()));
  return names;
}

bool has_one_hot_positions(const sluice::Context& context, const Array& array) {
  const sluice::Shape& shape = array.shape();
  if (!may_be_one_hot(context) || shape.size() < 3) return false;
  if (context.has("one_hot")) return true;
  if (shape.size() == 3 || shape.back() < 2) return false;  // [samples, height, width] is a plain mask
  std::vector<double> first(array.width());
  array.read(0, 1, SLUICE_FLOAT64, first.data());
  int64_t hot = 0;
  for (int64_t at = 0; at < array.width(); at += shape.back())
    hot += is_one_hot(std::span(first).subspan(at, shape.back())) ? 1 : 0;
  const bool is_mostly_hot = 10 * hot * shape.back() > 9 * array.width();
  if (is_mostly_hot) tell_of_inference(array);
  return is_mostly_hot;
}

bool read_one_hot(sluice::Dataset& dataset, const sluice::Context& context, const Array& array) {
  constexpr int64_t rows_to_judge = 100;
  const bool is_asked = context.has("one_hot");
  if (!may_be_one_hot(context) || array.shape().size() > 2) return false;
  if (array.width() < 2) {
    if (!is_asked) return false;
    throw sluice::BadInput(array.place(), ": one-hot labels have the shape [samples, classes], not ", array.shape(),
                           R"(; remove "one_hot")");
  }
  const bool is_predicting = context.run().predicting != 0;
  const sluice::NumberedClasses numbered(context);
  std::vector<int64_t> labels;
  std::vector<int64_t> other_rows;
  int64_t hot = 0;
  array.scan([&](int64_t row, std::span<const double> values) {
    const std::optional<int64_t> label = sluice::is_unlabelled(dataset, row)
                                             ? int64_t{SLUICE_NO_LABEL}
                                             : hot_class(values, numbered.ignored(), is_predicting);
    if (!label) other_rows.push_back(row);
    labels.push_back(label && *label >= 0 ? *label : sluice::no_class);
    hot += labels.back() != sluice::no_class ? 1 : 0;
    return is_asked || row < rows_to_judge || std::ssize(other_rows) <= hot;
  });
  if (!other_rows.empty()) {
    const std::string cause = sluice::text(array.place(), ": row ", other_rows[0], " is not one-hot");
    if (!is_asked && !is_predicting && hot > std::ssize(other_rows)) {
      throw sluice::BadInput(cause, ", though ", hot, " rows are; ", one_hot_fix,
                             R"(. If a sample may have several labels, set "task" to "multi_label", )",
                             R"(and if the columns are separate targets, "one_hot" to false)");
    }
    if (!is_asked) return false;
    if (!is_predicting) throw sluice::BadInput(cause, "; ", one_hot_fix);
    sluice::warn(cause, "; such rows count as having no label");
  }
  if (!is_asked && hot > 0) tell_of_inference(array);
  dataset.labels = std::move(labels);
  for (int64_t i = 0; i < dataset.count; ++i) {
    if (dataset.labels[i] == sluice::no_class) sluice::mark_unlabelled(dataset, i);
  }
  if (hot > 0) dataset.classes = hot_class_names(context, array);
  sluice::within(array.place(), [&] { sluice::require_a_label(dataset, context.run()); });
  return true;
}

}  // namespace h5
