#include "survey.hpp"

#include <ranges>
#include <unordered_set>

#include "classes.hpp"
#include "identifiers.hpp"
#include "images/extensions.hpp"
#include "joined_labels.hpp"

namespace tables {
namespace {

namespace fs = std::filesystem;
using sluice::BadInput;
using sluice::lower_case;
using sluice::text;

bool is_called(const Column& column, const std::set<std::string>& names) {
  return names.contains(lower_case(column.name));
}

std::vector<std::string> names_of(const std::vector<const Column*>& columns) {
  std::vector<std::string> names;
  for (const Column* column : columns | std::views::take(40)) names.push_back(column->name);
  return names;
}

/// `path` itself, or the table in that folder that holds `part`; "" if it has no table.
fs::path table_at(const fs::path& path, audit::Part part) {
  if (!fs::is_directory(path)) return path;
  const std::vector<fs::path> found = audit::tables_in(path);
  if (found.size() <= 1) return found.empty() ? "" : found[0];
  if (std::string named = audit::only(found, part); !named.empty()) return named;
  throw BadInput(path, ": holds several tables, such as ", found[0].filename(), " and ", found[1].filename(),
                 "; name the one to audit");
}

/// Of its different values. Scripts without spaces count a word for every six bytes.
double words_per_cell(const Column& column) {
  double words = 0;
  for (const std::string& cell : column.words) {
    const auto beyond_ascii = std::ranges::count_if(cell, [](uint8_t byte) { return byte >= 0x80; });
    words += static_cast<double>(std::max(1 + std::ranges::count(cell, ' '), beyond_ascii / 6));
  }
  return column.words.empty() ? 0 : words / static_cast<double>(column.words.size());
}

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

}  // namespace

std::unique_ptr<Survey> Survey::of(const fs::path& path, const audit::Request& request) {
  const fs::path table = table_at(path, audit::Part::train);
  return table.empty() ? nullptr : std::make_unique<Survey>(table, request);
}

Survey::Survey(const fs::path& table, audit::Request request)
    : request_(std::move(request)),
      sheet_({.path = table,
              .label = request_.label.empty() ? "label" : request_.label,
              .known_column = request_.label.empty() ? "label" : request_.label,
              .encoding = request_.encoding,
              .decimal = request_.decimal.empty() ? '\0' : request_.decimal[0],
              .has_quotes = request_.quotes}) {
  sheet_.parse({});
  std::set<std::string> ignored;
  for (const std::string& name : request_.ignore) ignored.insert(named(name, "data.train.ignore").name);
  for (const Column& column : sheet_.columns()) {
    if (ignored.contains(column.name)) continue;
    if (std::ranges::any_of(column.values, [](double value) { return !std::isnan(value); }))
      columns_.push_back(&column);
  }
}

const Column& Survey::named(const std::string& name, const char* flag) const {
  if (sheet_.find(name).empty()) throw BadInput(sheet_.lacking(name), "; give one of those to ", flag);
  return sheet_.column(name);
}

const Column* Survey::photo_names() const {
  const auto is_photo = [](const std::string& name) {
    return images::readable_extensions.contains(lower_case(fs::path(name).extension().string()));
  };
  const auto found = std::ranges::find_if(columns_, [&](const Column* column) {
    return 2 * std::ranges::count_if(column->words, is_photo) > sheet_.rows();
  });
  return found != columns_.end() ? *found : nullptr;
}

std::vector<const Column*> Survey::texts() const {
  if (!request_.text.empty()) {
    const size_t comma = sheet_.find(request_.text).empty() ? request_.text.find(',') : std::string::npos;
    if (comma == std::string::npos) return {&named(request_.text, "--text")};
    return {&named(request_.text.substr(0, comma), "--text"), &named(request_.text.substr(comma + 1), "--text")};
  }
  if (!request_.file.empty() || !request_.images.empty() || photo_names() != nullptr) return {};
  // People's names and addresses have a few words too, but they stand among many other columns.
  const double least_words = columns_.size() <= 4 ? 3 : 8;
  std::vector<const Column*> found;
  for (const Column* column : columns_) {
    if (!column->is_text || sheet_.has_lists(column->name) || column->name == sheet_.find(request_.label)) continue;
    if (is_called(*column, {"text"})) return {column};
    const bool is_varied = 10 * std::ssize(column->words) > 3 * sheet_.rows() || column->words.size() > 1000;
    if (is_varied && words_per_cell(*column) >= least_words) found.push_back(column);
  }
  if (found.size() <= 2) return found;
  throw BadInput(sheet_.source().path, ": any of ", names_of(found),
                 " could be the text; name one with --text, or two with a comma between them");
}

bool Survey::differs_in_every_row(const Column& column) const {
  std::unordered_set<double> seen;
  return std::ranges::all_of(column.values,
                             [&](double value) { return value == std::floor(value) && seen.insert(value).second; });
}

const Column* Survey::id() const {
  const auto found = std::ranges::find_if(columns_, [&](const Column* column) {
    const Identifier kind = identifier_in(sheet_, *column);
    return (kind == Identifier::id || kind == Identifier::row_number) && column->name != sheet_.find(request_.label) &&
           column->misfits.count == 0 && differs_in_every_row(*column);
  });
  return found != columns_.end() ? *found : nullptr;
}

const Column& Survey::choose_label(const std::vector<const Column*>& inputs) const {
  if (!request_.label.empty()) return named(request_.label, "--label");
  std::vector<const Column*> others = columns_;
  std::erase_if(others, [&, own_id = id()](const Column* column) {
    return column == own_id || std::ranges::count(inputs, column) > 0;
  });
  const auto those = [&](const auto& are_wanted) {
    std::vector<const Column*> found;
    std::ranges::copy_if(others, std::back_inserter(found), [&](const Column* column) { return are_wanted(*column); });
    return found;
  };
  const std::vector classes = those(holds_classes);
  for (const std::vector<const Column*>& found :
       {those([](const Column& column) { return is_called(column, {"label"}); }),
        those([](const Column& column) { return is_called(column, {"labels", "class", "target"}); }),
        inputs.empty() ? std::vector<const Column*>() : others}) {
    if (found.size() == 1) return *found[0];
  }
  if (others.empty()) throw BadInput(sheet_.source().path, ": has no column left for the labels; add one");
  const std::vector amounts = those([](const Column& column) { return !column.is_text && !holds_classes(column); });
  throw BadInput(sheet_.source().path, ": the label column is ambiguous; name it with --label.",
                 classes.empty() ? "" : text(" These hold classes: ", names_of(classes), '.'),
                 amounts.empty() ? "" : text(" These hold amounts: ", names_of(amounts), '.'),
                 classes.empty() && amounts.empty() ? text(" The columns are ", names_of(others), '.') : "");
}

void Survey::describe_label(const Column& label, audit::Proposal& proposal) const {
  proposal.dataset["label"] = label.name;
  const bool has_task = !request_.task.empty() && request_.task != "auto";
  if (has_task) proposal.dataset["task"] = request_.task;
  proposal.is_regression = has_task ? request_.task == "regression" : !label.is_text && !looks_like_classes(label);
  if (label.is_text && label.words.size() == 1 && !sheet_.has_lists(label.name))
    throw BadInput(sheet_.source().path, ": every \"", label.name, "\" is the same; name another column with --label");
  if (request_.label.empty())
    proposal.note("taking the column \"", label.name, "\" as the label; --label names another");
  const bool may_join = !sheet_.has_lists(label.name) && (!has_task || request_.task == "multi_label");
  if (proposal.is_regression && !label.is_text && !lone_extremes(label).empty())
    proposal.dataset["keep_label"] = lone_extremes(label);
  if (const std::optional<Joining> joining = may_join ? find_joining(label) : std::nullopt;
      joining && joining->is_sure && !joining->separator.empty()) {
    const std::string& separator = joining->separator;
    proposal.dataset["label_separator"] = separator;
    proposal.note(
        "taking \"", separator,
        "\" to stand between several labels of a sample; --set data.train.task=classification keeps them whole");
  } else if (!proposal.val.empty() ||
             std::ranges::any_of(label.values, [](double value) { return std::isnan(value); })) {
    proposal.dataset["ignore_label"] = "";
  }
}

audit::Proposal Survey::propose(const char* plugin, audit::Fit fit, const std::vector<const Column*>& inputs) const {
  audit::Proposal proposal{
      .fit = fit, .count = sheet_.rows(), .dataset = {{"plugin", plugin}}, .train = sheet_.source().path};
  if (!request_.val.empty()) {
    proposal.val = table_at(request_.val, audit::Part::val);
    if (proposal.val.empty()) throw BadInput(request_.val, ": holds no table; give --val one like ", proposal.train);
  }
  if (fs::is_directory(request_.path)) {
    const std::vector<fs::path> found = audit::tables_in(request_.path);
    if (request_.val.empty() && found.size() > 1) proposal.val = audit::only(found, audit::Part::val);
    for (const fs::path& table : found) {
      if (table != proposal.train && table != proposal.val)
        proposal.note("leaving out ", table, "; --val takes a second table, if it has labels");
    }
  }
  if (!request_.encoding.empty()) proposal.dataset["encoding"] = request_.encoding;
  if (!request_.decimal.empty()) proposal.dataset["decimal"] = request_.decimal;
  if (!request_.quotes) proposal.dataset["quotes"] = false;
  const Column& label = choose_label(inputs);
  describe_label(label, proposal);
  if (fit == audit::Fit::list_of_photos && request_.label.empty() && label.is_text && !holds_classes(label))
    proposal.fit = audit::Fit::list_without_classes;
  return proposal;
}

}  // namespace tables
