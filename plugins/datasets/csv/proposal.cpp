#include "proposal.hpp"

#include "audit/recipes.hpp"
#include "giveaways.hpp"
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

/// Takes out of `inputs` those that give the label away, unless the user has said how to read them.
void set_giveaways_aside(const audit::Request& request, const tables::Sheet& sheet, const tables::Column& label,
                         std::vector<const tables::Column*>& inputs, const std::vector<const tables::Column*>& ids,
                         audit::Proposal& proposal) {
  const Giveaways found = find_giveaways(label, proposal.is_regression, inputs, ids);
  for (const tables::Column* column : found.copies) {
    const auto names_it = [&](const std::string& name) { return sheet.find(name) == column->name; };
    std::string done = "It was kept, as you asked, so wrong labels that it repeats go unseen";
    if (std::ranges::none_of(request.numeric, names_it) && std::ranges::none_of(request.categorical, names_it)) {
      std::erase(inputs, column);
      proposal.dataset["ignore"].push_back(column->name);
      done = sluice::text("The labels are judged without it; to keep it, list it in --set data.train.",
                          column->is_text ? "categorical" : "numeric", "='[\"NAME\"]'");
    }
    proposal.giveaways.push_back(sluice::text("the column \"", column->name, "\". ", done));
  }
  for (const tables::Column* column : found.ids) {
    proposal.giveaways.push_back(sluice::text("the column \"", column->name,
                                              "\", which numbers the rows by label. The labels are judged without it"));
  }
  if (found.lone != nullptr)
    proposal.note("the label follows from \"", found.lone->name, "\" alone, and no other column can check it");
}

}  // namespace

std::string propose(std::string_view json) {
  const audit::Request request = audit::Request::parse(json);
  if (!request.file.empty() || !request.images.empty()) return "";
  const std::unique_ptr<tables::Survey> survey = tables::Survey::of(request.path, request);
  if (!survey || survey->has_photos() || !survey->texts().empty()) return "";

  audit::Proposal proposal = survey->propose("csv", audit::Fit::some_table, {});
  const tables::Column* id = survey->id();
  if (id != nullptr) {
    proposal.dataset["id"] = id->name;
    proposal.note("taking the column \"", id->name, "\" to name the rows");
  }
  if (!request.ignore.empty()) proposal.dataset["ignore"] = request.ignore;
  std::vector<const tables::Column*> inputs;
  std::vector<const tables::Column*> ids;
  for (const tables::Column* column : survey->columns()) {
    if (std::ranges::count(survey->labels(), column) > 0) continue;
    const bool is_identifier = identifier_in(survey->sheet(), *column) != tables::Identifier::none;
    if (is_identifier && !column->is_text) ids.push_back(column);
    if (column == id) continue;
    if (const std::string reason = reason_to_ignore(survey->sheet(), *column); !reason.empty()) {
      proposal.dataset["ignore"].push_back(column->name);
      proposal.note("leaving out the column \"", column->name, "\", ", reason);
    } else if (!is_identifier) {
      inputs.push_back(column);
    }
  }
  if (survey->labels().size() == 1)
    set_giveaways_aside(request, survey->sheet(), *survey->labels()[0], inputs, ids, proposal);
  std::vector<std::string> names(inputs.size());
  std::ranges::transform(inputs, names.begin(), &tables::Column::name);
  const std::string named = names.size() <= 20 ? sluice::text(names) : sluice::text(names.size(), " columns");
  proposal.note("learning from ", named, "; --set data.train.ignore='[\"NAME\"]' leaves one out");
  return audit::for_rows(request, proposal);
}

}  // namespace csv
