#include "targets.hpp"

#include <nlohmann/json.hpp>

#include "amounts.hpp"
#include "label_form.hpp"
#include "labels/sample_classes.hpp"
#include "misfits.hpp"

namespace tables {

using namespace sluice;

std::vector<std::string> label_columns(const Context& context) {
  if (context.strings("labels").empty()) return {context.string("label")};
  if (context.string("label") != "label") throw BadInput(R"("label" and "labels" are both set; remove one)");
  return context.strings("labels");
}

Targets::Targets(Dataset& dataset, const Context& context, const Sheet& sheet)
    : dataset_(dataset),
      run_(context.run()),
      sheet_(sheet),
      names_(label_columns(context)),
      task_(context.string("task")),
      separator_(context.has("label_separator") ? context.string("label_separator") : ""),
      is_task_given_(task_ != "auto" || !separator_.empty()),
      kept_(context.strings("keep_label")),
      spellings_(spellings_of(context)),
      blank_is_zero_(kept_.has("")) {
  if (context.has("label_separator") && separator_.empty())
    throw BadInput(R"("label_separator" is empty; set it to what stands between two labels, such as "|" or " ")");
  for (const std::string& name : names_) {
    const std::string column = sheet.find(name);
    if (column.empty() && run_.predicting == 0)
      throw BadInput(sheet.lacking(name), "; name one of those ",
                     has_one_column() ? R"(as "label")" : R"(in "labels")");
    if (has_column(column)) throw BadInput(R"("labels" names ")", column, "\" twice; remove one");
    if (!column.empty()) columns_.push_back(column);
  }
  if (!columns_.empty() && columns_.size() < names_.size()) {
    warn(sheet.source().path, ": has only ", columns_, " of the label columns ", names_,
         ", so it counts as unlabelled");
    columns_.clear();
  }
  if (!columns_.empty()) settle_form();
}

std::string Targets::place() const {
  return text(sheet_.source().path, has_one_column() ? text(", column \"", columns_[0], '"') : "");
}

void Targets::settle_form() {
  if (!has_one_column() && !separator_.empty())
    throw BadInput(R"("label_separator" is for one column that lists labels, but "labels" names several; remove it)");
  const bool has_lists = has_one_column() && sheet_.has_lists(columns_[0]);
  if (has_one_column() && !sheet_.content(columns_[0]).empty())
    throw BadInput(place(), ": holds ", sheet_.content(columns_[0]), R"(, and no labels; name another as "label")");
  if (task_ == "auto" && (has_lists || !separator_.empty() || !has_one_column())) task_ = "multi_label";
  if (has_declared_classes()) {  // which may differ only in case, or have commas in their names
    if (task_ == "auto") task_ = "classification";
    is_task_given_ = true;
    if (spellings_ == Spellings::merge_or_ask) spellings_ = Spellings::keep;
  }
  if (task_ != "multi_label" && (has_lists || !separator_.empty())) {
    throw BadInput(place(), ": lists several labels for a row, but \"task\" is \"", task_, "\"; remove \"task\"");
  }
}

bool Targets::choose(Readings& readings) const {
  bool is_news = false;
  for (const std::string& column : columns_) {
    // A declared name such as "NA" is no blank, even among numbers.
    const auto is_a_word = [&](const std::string& name) { return !sheet_.number(name); };
    const bool is_named = readings.contains(column) || std::ranges::any_of(sheet_.declared_classes(column), is_a_word);
    if (!is_named && task_ != "regression" && task_ != "multi_label" && has_one_column()) continue;
    const Reading reading = task_ == "regression" ? Reading::number : Reading::label_text;
    is_news = is_news || sheet_.rows() == 0 || sheet_.column(column).is_text != (reading == Reading::label_text);
    readings[column] = reading;
  }
  return is_news;
}

void Targets::fit(const Readings& readings) {
  if (columns_.empty()) {
    take(true);
    return;
  }
  if (task_ == "auto") choose_task(readings);
  if (task_ == "multi_label" && has_one_column() && !sheet_.has_lists(columns_[0])) choose_separator();
  take(true);
  if (!has_one_column()) return;
  trained_classes_ = dataset_.classes;
  if (!is_task_given_) require_classes_to_repeat();
}

void Targets::save(nlohmann::json& learnt) const {
  learnt["task"] = task_;
  if (spellings_ != Spellings::keep) learnt["spellings"] = spellings_ == Spellings::merge ? "merge" : "merge_if_sure";
  if (!trained_ranges_.empty()) learnt["ranges"] = trained_ranges_;
  if (!has_one_column()) learnt["blank_is_zero"] = blank_is_zero_;
  if (!trained_classes_.empty()) learnt["classes"] = trained_classes_;
  if (!separator_.empty()) learnt["label_separator"] = separator_;
  if (!has_one_column()) learnt["labels"] = names_;
  if (flag_count_ > 0) learnt["flags"] = flag_count_;
}

void Targets::load(const nlohmann::json& learnt) {
  const std::string trained = learnt.at("task");
  const bool has_lists =
      !columns_.empty() && has_one_column() && (!separator_.empty() || sheet_.has_lists(columns_[0]));
  if (has_lists && trained != "multi_label")
    throw BadInput(place(), ": lists several labels for a row, but the training set has one; give each row one");
  task_ = trained;
  trained_classes_ = learnt.value("classes", trained_classes_);
  const std::string merged = learnt.value("spellings", "");
  spellings_ = merged.empty() ? Spellings::keep : merged == "merge" ? Spellings::merge : Spellings::merge_if_sure;
  trained_ranges_ = learnt.value("ranges", trained_ranges_);
  blank_is_zero_ = blank_is_zero_ || learnt.value("blank_is_zero", true);
  if (separator_.empty()) separator_ = learnt.value("label_separator", "");
  flag_count_ = learnt.value("flags", size_t{0});
  // Classes are matched by name, but amounts only by their place.
  const std::vector<std::string> names = learnt.value("labels", names_);
  if (task_ == "regression" && names != names_ && std::ranges::is_permutation(names, names_))
    throw BadInput(R"("labels" has another order than in training; set it to )", nlohmann::json(names).dump());
}

void Targets::follow() { take(false); }

void Targets::choose_task(const Readings& readings) {
  const Column& column = sheet_.column(columns_[0]);
  const char* fix = R"(, name what means "no label" in "ignore_label", or set "task" to "classification")";
  refuse_misfits(sheet_, column, fix);
  const auto [task, joining] = form_of(sheet_, column);
  is_task_given_ = readings.contains(column.name);  // as "categorical"
  task_ = is_task_given_ && column.is_text ? "classification" : task;
  if (!column.is_text)
    info("taking the numbers in \"", column.name, "\" as ", task_, "; set \"task\" if that is wrong");
  if (!column.is_text || is_task_given_ || task_ == "multi_label") return;
  if (joining && joining->separator == "," && may_list_numbers(column.words[joining->example])) {
    throw BadInput(cite(sheet_, column, first_row_of_word(column, joining->example), column.words[joining->example]),
                   R"( may be several labels or an amount; set "label_separator" to ",", or "task" to "regression")");
  }
  if (const Amounts amounts(sheet_, column); amounts.are_many()) amounts.refuse(fix);
  if (!joining) return;
  throw BadInput(cite(sheet_, column, first_row_of_word(column, joining->example), column.words[joining->example]),
                 R"( may be several labels or one; set "label_separator" to ")", joining->separator,
                 R"(", or "task" to "classification")");
}

void Targets::choose_separator() {
  const Column& column = sheet_.column(columns_[0]);
  if (!separator_.empty() && ListedLabels(sheet_, column, separator_).has_several()) return;
  const std::optional<Joining> joining = find_joining(column, sheet_.likely_decimal());
  if (!joining) return;
  const std::string example =
      cite(sheet_, column, first_row_of_word(column, joining->example), column.words[joining->example]);
  if (separator_.empty()) {
    separator_ = joining->separator;
    info(example, R"( is taken as a list of labels; set "task" to "classification" if each cell is one class)");
  } else if (joining->is_sure && !joining->separator.empty()) {
    throw BadInput(example, " looks like several labels, and no cell has \"", separator_,
                   R"("; set "label_separator" to ")", joining->separator,
                   R"(", or remove it and set "task" to "classification")");
  }
}

void Targets::take(bool is_training) {
  if (columns_.empty()) {
    dataset_.task = SLUICE_UNLABELLED;
    return;
  }
  if (task_ == "regression") {
    take_amounts(is_training);
  } else if (task_ == "multi_label") {
    take_class_sets(is_training);
  } else if (has_one_column()) {
    take_classes(is_training);
  } else {
    take_marked_class();
  }
  mark_rows_without_label();
}

void Targets::take_classes(bool is_training) {
  Classes found = within(place(), [&] {
    return trained_classes_.empty() ? own_classes(sheet_, spellings_, is_task_given_ || !is_training)
                                    : matched_classes(sheet_, spellings_, trained_classes_);
  });
  dataset_.classes = std::move(found.names);
  dataset_.labels = std::move(found.labels);
}

ClassSets Targets::take_columns() const {
  return sets_from_columns(sheet_, names_, run_.predicting != 0, blank_is_zero_);
}

void Targets::take_marked_class() {
  const ClassSets sets = take_columns();
  for (const int64_t row : sets.rows_without_label) mark_unlabelled(dataset_, row);
  dataset_.classes = sets.names;
  for (int64_t row = 0; row < dataset_.count; ++row) {
    const std::span<const int32_t> marked = sets.of(row);
    if (marked.size() > 1 && !is_unlabelled(dataset_, row)) {
      throw BadInput(sheet_.place(row), ": has a 1 in both \"", names_[marked[0]], "\" and \"", names_[marked[1]],
                     R"("; correct it, or train with "task": "multi_label")");
    }
    dataset_.labels.push_back(marked.size() == 1 && !is_unlabelled(dataset_, row) ? marked[0] : no_class);
  }
}

void Targets::take_amounts(bool is_training) {
  dataset_.task = SLUICE_REGRESSION;
  const IgnoredLabels& ignored = sheet_.source().ignored;
  for (const std::string& name : columns_) {
    const Column& column = sheet_.column(name);
    const std::span<const double> amounts = amounts_.emplace_back(column.values);
    if (run_.predicting == 0) {
      refuse_misfits(sheet_, column, has_one_column() ? R"(, or name what means "no label" in "ignore_label")" : "");
    } else if (column.misfits.count > 0) {
      warn(sheet_.place(column.misfits.row), ": the label \"", column.misfits.cell,
           "\" is not a number; such labels count as none");
    }
    MarkerSearch search;
    for (int64_t row = 0; row < dataset_.count; ++row) {
      if (ignored.has(amounts[row])) {
        mark_unlabelled(dataset_, row);
      } else {
        search.note(amounts[row]);
      }
    }
    if (is_training) trained_ranges_.emplace_back(search.lowest(), search.highest());
    if (trained_ranges_.size() < amounts_.size()) continue;
    const auto [lowest, highest] = trained_ranges_[amounts_.size() - 1];
    for (const Marker& marker : search.markers(kept_)) {
      if (!is_training && marker.value >= lowest && marker.value <= highest) continue;
      marker.refuse(text(sheet_.source().path, ", column \"", name, '"'), run_.predicting != 0);
      for (int64_t row = 0; row < dataset_.count; ++row) {
        if (amounts[row] == marker.value) mark_unlabelled(dataset_, row);
      }
    }
  }
}

void Targets::take_class_sets(bool is_training) {
  dataset_.task = SLUICE_MULTI_LABEL;
  if (has_one_column()) {
    const ListedLabels listed(sheet_, sheet_.column(columns_[0]), separator_);
    if (is_training) flag_count_ = listed.flag_count();
    if (is_training && flag_count_ > 0)
      info(place(), ": each cell is ", flag_count_, " zeros and ones, so the classes are their positions, from 0");
    sets_ = flag_count_ > 0 ? listed.by_position(flag_count_)
                            : within(place(), [&] { return listed.by_name(spellings_, trained_classes_); });
  } else {
    sets_ = take_columns();
  }
  dataset_.classes = sets_.names;
  for (const int64_t row : sets_.rows_without_label) mark_unlabelled(dataset_, row);
}

void Targets::require_classes_to_repeat() const {
  constexpr size_t few = 20;
  const std::vector<std::string>& classes = dataset_.classes;
  const bool is_multi_label = dataset_.task == SLUICE_MULTI_LABEL;
  const bool hardly_repeat = is_multi_label
                                 ? flag_count_ == 0 && classes.size() > few && 2 * classes.size() > sets_.marks()
                                 : classes_hardly_repeat(dataset_);
  if (!hardly_repeat) return;
  throw BadInput(sheet_.source().path, ": the label column \"", columns_[0], "\" has ", classes.size(),
                 " different values in ", dataset_.count, " rows, such as \"", classes[0],
                 R"("; name another column as "label", write amounts as plain numbers, or set "task" to ")", task_,
                 "\" if these are the classes");
}

bool Targets::lacks_label(int64_t row) const {
  if (dataset_.task == SLUICE_CLASSIFICATION) return dataset_.labels[row] == no_class;
  return std::ranges::any_of(amounts_, [&](std::span<const double> amounts) { return std::isnan(amounts[row]); });
}

void Targets::mark_rows_without_label() {
  for (const int64_t row : sheet_.ignored_rows()) mark_unlabelled(dataset_, row);
  const IgnoredLabels& ignored = sheet_.source().ignored;
  const bool allows_blanks = run_.predicting != 0 || ignored.has("") || has_declared_classes() ||
                             (!sheet_.column(columns_[0]).is_text && ignored.has("nan"));
  int64_t blanks = 0;
  for (int64_t row = 0; row < dataset_.count; ++row) {
    if (!lacks_label(row)) continue;
    ++blanks;
    if (allows_blanks) mark_unlabelled(dataset_, row);
  }
  const auto is_unfilled = [&](const std::string& name) { return sheet_.column(name).words.empty(); };
  const bool is_multi_label = dataset_.task == SLUICE_MULTI_LABEL;
  const bool is_empty = is_multi_label ? std::ranges::all_of(columns_, is_unfilled) : blanks == dataset_.count;
  if (is_empty && sheet_.ignored_rows().empty() && run_.predicting == 0) {
    if (has_declared_classes())
      throw BadInput(place(), ": is -1 or empty in every row, so its labels are withheld; use another split");
    throw BadInput(sheet_.source().path, ": the label column \"", columns_[0],
                   R"(" is empty in every row; fill it in, or name another as "label")");
  }
  if (is_empty || (is_multi_label && dataset_.classes.empty())) dataset_.unlabelled.assign(dataset_.count, 1);
  within(sheet_.source().path, [&] { require_a_label(dataset_, run_); });
}

void Targets::read(sluice_sample& sample) const {
  const int64_t row = sample.index;
  if (dataset_.task == SLUICE_UNLABELLED) return;
  if (lacks_label(row) && !is_unlabelled(dataset_, row)) {
    throw BadInput(sheet_.place(row), has_one_column() ? text(": \"", columns_[0], "\" is empty") : ": lacks a label",
                   R"(; set "ignore_label" to "" to leave out such rows)");
  }
  if (dataset_.task == SLUICE_CLASSIFICATION) {
    sample.target = make_array(&dataset_.labels[row], {});
  } else if (dataset_.task == SLUICE_MULTI_LABEL) {
    auto* flags = allocate<float>(sample, sample.target, {std::ssize(sets_.names)});
    std::fill_n(flags, sets_.names.size(), 0.0F);
    for (const int32_t member : sets_.of(row)) flags[member] = 1;
  } else {
    auto* out = allocate<float>(sample, sample.target, {std::ssize(amounts_)});
    for (const std::span<const double> amounts : amounts_) {
      const double amount = is_unlabelled(dataset_, row) ? 0 : amounts[row];
      if (std::abs(amount) > std::numeric_limits<float>::max())
        throw BadInput(sheet_.place(row), ": the label ", amount, " is too large for a 32-bit number");
      *out++ = static_cast<float>(amount);
    }
  }
}

std::span<const std::byte> Targets::identify(int64_t row) {
  if (dataset_.task == SLUICE_CLASSIFICATION) return class_identity(dataset_, row);
  if (dataset_.task == SLUICE_UNLABELLED || lacks_label(row)) return {};
  if (amounts_.size() == 1) return std::as_bytes(amounts_[0].subspan(row, 1));
  identity_.clear();
  for (const std::span<const double> amounts : amounts_)
    identity_.append(reinterpret_cast<const char*>(&amounts[row]), sizeof(double));
  if (dataset_.task == SLUICE_MULTI_LABEL && !is_unlabelled(dataset_, row)) {
    identity_ += '\0';  // "no class applies" is a label too
    for (const int32_t member : sets_.of(row)) identity_.append(sets_.names[member]).push_back('\0');
  }
  return std::as_bytes(std::span(identity_));
}

}  // namespace tables
