// Which columns an audit takes for the labels, and how.
#include "class_sets.hpp"
#include "classes.hpp"
#include "label_form.hpp"
#include "survey.hpp"

namespace tables {
namespace {

using Columns = std::vector<const Column*>;

bool holds_classes(const Column& column) {
  return column.is_text ? 2 * column.words.size() <= column.values.size() : looks_like_classes(column);
}

/// One extreme amount is a suspect like any other, which an audit is there to find.
std::vector<std::string> lone_extremes(const Column& amounts) {
  sluice::MarkerSearch search;
  for (const double value : amounts.values) search.note(value);
  std::vector<std::string> found;
  for (const sluice::Marker& marker : search.markers({})) {
    if (marker.count == 1) found.push_back(sluice::label_name(marker.value));
  }
  return found;
}

bool holds_flags(const Column* column) {
  if (column->is_text)
    return std::ranges::all_of(column->words, [](const auto& word) { return flag_in(word).has_value(); });
  return column->misfits.count == 0 && std::ranges::all_of(column->values, [](double value) {
           return value == 0 || value == 1 || std::isnan(value);
         });
}

bool is_marked(const Column& flags, int64_t row) {
  const double value = flags.values[row];
  return flags.is_text ? !std::isnan(value) && flag_in(flags.words[static_cast<size_t>(value)]) == true : value == 1;
}

bool marks_one_in_each_row(const Columns& columns, int64_t rows) {
  bool is_so = std::ranges::all_of(columns, holds_flags);
  for (int64_t row = 0; is_so && row < rows; ++row)
    is_so = std::ranges::count_if(columns, [&](const Column* column) { return is_marked(*column, row); }) == 1;
  return is_so;
}

}  // namespace

Columns Survey::choose_labels(const Columns& inputs) const {
  std::vector<std::string> asked = request_.labels;
  if (asked.empty() && !request_.label.empty())
    asked = sheet_.find(request_.label).empty() ? pieces_of(request_.label, ",") : std::vector{request_.label};
  Columns others;
  for (const std::string& name : asked) others.push_back(&named(name, "--label"));
  if (!others.empty()) return others;

  others = columns_;
  std::erase_if(others, [&, own_id = id(), names = photo_names()](const Column* column) {
    return column == own_id || column == names || std::ranges::count(inputs, column) > 0;
  });
  const auto those = [&](const auto& are_wanted) {
    Columns found;
    std::ranges::copy_if(others, std::back_inserter(found), [&](const Column* column) { return are_wanted(*column); });
    return found;
  };
  const auto called = [&](const std::set<std::string>& names) {
    return those([&](const Column& column) { return names.contains(sluice::lower_case(column.name)); });
  };
  for (const Columns& found :
       {called({"label"}), called({"labels", "class", "target"}),
        those([&](const Column& column) { return !sheet_.declared_classes(column.name).empty(); }),
        inputs.empty() ? Columns() : others}) {
    if (found.size() == 1) return found;
  }
  const std::string& path = sheet_.source().path;
  if (others.empty()) throw sluice::BadInput(path, ": has no column left for the labels; add one");
  if (!inputs.empty() && std::ranges::all_of(others, holds_flags)) return others;
  const Columns classes = those(holds_classes);
  const Columns amounts = those([](const Column& column) { return !column.is_text && !holds_classes(column); });
  using sluice::text;
  throw sluice::BadInput(
      path, ": the label column is ambiguous; name it with --label",
      std::ranges::count_if(others, holds_flags) > 1 ? ", or a column for each class with commas between them." : ".",
      classes.empty() ? "" : text(" These hold classes: ", names_of(classes), '.'),
      amounts.empty() ? "" : text(" These hold amounts: ", names_of(amounts), '.'),
      classes.empty() && amounts.empty() ? text(" The columns are ", names_of(others), '.') : "");
}

void Survey::describe_label(audit::Proposal& proposal) {
  const Column& label = *labels_[0];
  sheet_.take_as_label(label.name);
  if (request_.labels.empty()) proposal.dataset["label"] = label.name;
  if (request_.label.empty() && request_.labels.empty())
    proposal.note("taking the column \"", label.name, "\" as the label; --label names another");
  const LabelForm form = form_of(sheet_, label);
  const std::string task = proposal.dataset.value("task", request_.label_separator.empty() ? form.task : "multi_label");
  proposal.is_regression = task == "regression";
  if (label.is_text && label.words.size() == 1 && task != "multi_label") {
    throw sluice::BadInput(sheet_.source().path, ": every \"", label.name,
                           "\" is the same; name another column with --label");
  }
  if (proposal.is_regression && !label.is_text && !lone_extremes(label).empty())
    proposal.dataset["keep_label"] = lone_extremes(label);
  const std::string& separator =
      request_.label_separator.empty() && form.joining ? form.joining->separator : request_.label_separator;
  if (task == "multi_label" && !separator.empty()) {
    proposal.dataset["label_separator"] = separator;
    proposal.note(
        "taking ", audit::Json(separator).dump(),
        " to stand between several labels of a sample; --set data.train.task=classification keeps them whole");
  } else if (!proposal.val.empty() ||
             std::ranges::any_of(label.values, [](double value) { return std::isnan(value); })) {
    proposal.dataset["ignore_label"] = "";
  }
}

void Survey::describe_label_columns(audit::Proposal& proposal) {
  // Roboflow marks the rows without a label in a column of their own.
  const auto is_no_class = [&](const Column* column) { return column->name == "Unlabeled" && request_.labels.empty(); };
  const auto found = std::ranges::find_if(labels_, is_no_class);
  const Column* unlabelled = found != labels_.end() && labels_.size() > 2 ? *found : nullptr;
  Columns classes = labels_;
  std::erase(classes, unlabelled);
  for (const Column* column : classes) proposal.dataset["labels"].push_back(column->name);
  const auto holds_amounts = [](const Column* column) { return !column->is_text && !looks_like_classes(*column); };
  bool has_one_each = marks_one_in_each_row(labels_, sheet_.rows());
  if (has_one_each && !proposal.val.empty()) {
    const Survey validation({proposal.val, proposal.val_split}, request_);
    Columns own = validation.columns();
    std::erase_if(own,
                  [&](const Column* column) { return std::ranges::count(labels_, column->name, &Column::name) == 0; });
    has_one_each = marks_one_in_each_row(own, validation.sheet_.rows());
  }
  const char* own_task = has_one_each                                  ? "classification"
                         : std::ranges::any_of(labels_, holds_amounts) ? "regression"
                                                                       : "multi_label";
  const std::string task = proposal.dataset.value("task", own_task);
  proposal.dataset["task"] = task;
  proposal.is_regression = task == "regression";
  if (proposal.is_regression || (unlabelled != nullptr && task == "classification"))
    proposal.dataset["ignore_label"] = "";
  proposal.note("taking the columns ", names_of(classes), " as ",
                proposal.is_regression     ? "the amounts to predict"
                : task == "classification" ? "the classes, of which each row marks one"
                                           : "the classes, of which a row may mark several",
                "; --label names others, and --set data.train.task=TASK another kind");
}

audit::Proposal Survey::propose(const char* plugin, audit::Fit fit, const Columns& inputs) {
  labels_ = choose_labels(inputs);
  audit::Proposal proposal = locate(plugin, fit);
  if (!request_.task.empty() && request_.task != "auto") proposal.dataset["task"] = request_.task;
  if (labels_.size() > 1) {
    describe_label_columns(proposal);
    return proposal;
  }
  describe_label(proposal);
  const Column& label = *labels_[0];
  if (fit == audit::Fit::list_of_photos && request_.label.empty() && label.is_text && !holds_classes(label))
    proposal.fit = audit::Fit::list_without_classes;
  return proposal;
}

}  // namespace tables
