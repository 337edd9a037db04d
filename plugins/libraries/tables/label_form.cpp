#include "label_form.hpp"

#include "classes.hpp"

namespace tables {

LabelForm form_of(const Sheet& sheet, const Column& labels) {
  if (sheet.has_lists(labels.name)) return {"multi_label"};
  if (!sheet.declared_classes(labels.name).empty()) return {"classification"};
  if (!labels.is_text) return {looks_like_classes(labels) ? "classification" : "regression"};
  const std::optional<Joining> joining = find_joining(labels, sheet.likely_decimal());
  return {joining && joining->is_sure ? "multi_label" : "classification", joining};
}

}  // namespace tables
