#include "survey.hpp"

#include <ranges>
#include <unordered_set>

#include "audit/other_kinds.hpp"
#include "identifiers.hpp"
#include "images/extensions.hpp"

namespace tables {
namespace {

using sluice::BadInput;
using sluice::lower_case;

/// Of its different values. Scripts without spaces count a word for every six bytes.
double words_per_cell(const Column& column) {
  double words = 0;
  for (const std::string& cell : column.words) {
    const auto beyond_ascii = std::ranges::count_if(cell, [](uint8_t byte) { return byte >= 0x80; });
    words += static_cast<double>(std::max(1 + std::ranges::count(cell, ' '), beyond_ascii / 6));
  }
  return column.words.empty() ? 0 : words / static_cast<double>(column.words.size());
}

Source source_for(const TablePath& table, const audit::Request& request) {
  const std::string label = !request.labels.empty() ? request.labels[0]
                            : request.label.empty() ? "label"
                                                    : request.label;
  return {.path = table.path,
          .label = label,
          .known_column = label,
          .encoding = request.encoding,
          .decimal = request.decimal.empty() ? '\0' : request.decimal[0],
          .has_quotes = request.quotes,
          .split = table.split,
          .subset = request.subset,
          .sheet = request.sheet};
}

}  // namespace

std::vector<std::string> names_of(const std::vector<const Column*>& columns) {
  std::vector<std::string> names;
  for (const Column* column : columns | std::views::take(40)) names.push_back(column->name);
  return names;
}

Survey::Survey(const TablePath& table, audit::Request request)
    : request_(std::move(request)), sheet_(source_for(table, request_)) {
  sheet_.parse({});
  for (const std::string& name : request_.ignore) named(name, "data.train.ignore");
  for (const Column& column : sheet_.columns()) {
    if (!is_set_aside(column.name) &&
        std::ranges::any_of(column.values, [](double value) { return !std::isnan(value); }))
      columns_.push_back(&column);
  }
  if (request_.text.empty() && !has_photos()) refuse_other_kinds();
}

bool Survey::is_set_aside(const std::string& column) const {
  return std::ranges::any_of(request_.ignore, [&](const std::string& name) { return sheet_.find(name) == column; });
}

void Survey::refuse_other_kinds() const {
  if (sheet_.header() == std::vector<std::string>{"Pixel Value", "Class"}) {  // as Roboflow writes it
    throw BadInput(sheet_.source().path, ": lists the classes of masks, which audit does not read from a table; ",
                   "export them as COCO");
  }
  const auto refuse = [&](const std::string& column, const char* verb, const std::string& kind) {
    throw BadInput(sheet_.source().path, ": the column \"", column, "\" ", verb, ' ', audit::no_task_for(kind),
                   ". To audit the other columns alone, add --set data.train.ignore='[\"", column, "\"]'");
  };
  for (const std::string& name : sheet_.header()) {
    const std::string& content = sheet_.content(name);
    if (!content.empty() && content != "bytes" && content != "photos" && !is_set_aside(name))
      refuse(name, "holds", content);
  }
  // A table of many measures is one of features, which have been taken from the files.
  constexpr int64_t least_features = 10;
  const auto holds_measures = [](const Column* column) {
    return !column->is_text &&
           std::ranges::any_of(column->values, [](double value) { return value > std::floor(value); });
  };
  if (std::ranges::count_if(columns_, holds_measures) >= least_features) return;
  for (const Column* column : columns_) {
    const std::string kind = column->words.empty() ? "" : audit::other_kind_of(column->words[0]);
    const auto is_such = [&](const std::string& name) { return audit::other_kind_of(name) == kind; };
    // A table of texts may well say which document each is from.
    if (!kind.empty() && kind != "documents" && 2 * std::ranges::count_if(column->words, is_such) > sheet_.rows())
      refuse(column->name, "names files of", kind);
  }
}

std::vector<std::string> Survey::packed_photos() const {
  std::vector<std::string> found = sheet_.columns_of("photos");
  std::erase_if(found, [&](const std::string& name) { return is_set_aside(name); });
  return found;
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
  if (!request_.file.empty() || !request_.images.empty() || has_photos()) return {};
  // People's names and addresses have a few words too, but they stand among many other columns.
  const double least_words = columns_.size() <= 4 ? 3 : 8;
  std::vector<const Column*> found;
  for (const Column* column : columns_) {
    if (!column->is_text || sheet_.has_lists(column->name) || column->name == sheet_.find(request_.label)) continue;
    if (lower_case(column->name) == "text") return {column};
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

}  // namespace tables
