#include "proposal.hpp"

#include "audit/recipes.hpp"
#include "inputs.hpp"
#include "tables/identifiers.hpp"
#include "tables/survey.hpp"

namespace csv {
namespace {

/// Whether a column of mostly whole numbers has many different other cells, as tickets and postcodes do.
bool holds_codes(tables::Sheet& sheet, const tables::Column& column) {
  constexpr size_t few = 20;
  if (std::cmp_less_equal(column.misfits.count, few)) return false;
  std::set<std::string> others;
  for (int64_t row = 0; row < sheet.rows(); ++row) {
    const double value = column.values[row];
    if (std::isnan(value) && others.size() <= few) others.emplace(sheet.cells(row)[sheet.position(column.name)]);
    if (!std::isnan(value) && !sluice::is_whole(value)) return false;
  }
  return others.size() > few;
}

/// Why an audit does without a column that `train` would ask about, or take as very many categories; or "".
std::string reason_to_ignore(tables::Sheet& sheet, const tables::Column& column) {
  const size_t words = column.words.size();
  const bool hardly_repeats = words > 20 && (2 * words > column.values.size() || words > 1000);
  if (hardly_repeats && !may_hold_numbers(sheet, column))
    return sluice::text("whose ", words, " values are too many for categories");
  const tables::Identifier kind = identifier_in(sheet, column);
  const bool may_be_id = kind == tables::Identifier::doubtful_id || kind == tables::Identifier::rising_number;
  return may_be_id || holds_codes(sheet, column) ? "which looks like an id" : "";
}

}  // namespace

std::string propose(std::string_view json) {
  const audit::Request request = audit::Request::parse(json);
  if (!request.file.empty() || !request.images.empty()) return "";
  const std::unique_ptr<tables::Survey> survey = tables::Survey::of(request.path, request);
  if (!survey || survey->photo_names() != nullptr || !survey->texts().empty()) return "";

  audit::Proposal proposal = survey->propose("csv", audit::Fit::some_table, {});
  const tables::Column* id = survey->id();
  if (id != nullptr) {
    proposal.dataset["id"] = id->name;
    proposal.note("taking the column \"", id->name, "\" to name the rows");
  }
  if (!request.ignore.empty()) proposal.dataset["ignore"] = request.ignore;
  std::vector<std::string> inputs;
  for (const tables::Column* column : survey->columns()) {
    if (column == id || proposal.dataset["label"] == column->name) continue;
    if (const std::string reason = reason_to_ignore(survey->sheet(), *column); !reason.empty()) {
      proposal.dataset["ignore"].push_back(column->name);
      proposal.note("leaving out the column \"", column->name, "\", ", reason);
    } else if (identifier_in(survey->sheet(), *column) == tables::Identifier::none) {
      inputs.push_back(column->name);
    }
  }
  const std::string named = inputs.size() <= 20 ? sluice::text(inputs) : sluice::text(inputs.size(), " columns");
  proposal.note("learning from ", named, "; --set data.train.ignore='[\"NAME\"]' leaves one out");
  return audit::for_rows(request, proposal);
}

}  // namespace csv
