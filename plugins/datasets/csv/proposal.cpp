#include "proposal.hpp"

#include "audit/recipes.hpp"
#include "dates.hpp"
#include "tables/survey.hpp"

namespace csv {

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
    const size_t words = column->words.size();
    const bool hardly_repeats = words > 20 && (2 * words > column->values.size() || words > 1000);
    if (hardly_repeats && !take_dates(survey->sheet(), column->name, DateOrder::day_first)) {
      proposal.dataset["ignore"].push_back(column->name);
      proposal.note("leaving out the column \"", column->name, "\", whose ", words,
                    " values are too many for categories");
    } else {
      inputs.push_back(column->name);
    }
  }
  const std::string named = inputs.size() <= 20 ? sluice::text(inputs) : sluice::text(inputs.size(), " columns");
  proposal.note("learning from ", named, "; --set data.train.ignore='[\"NAME\"]' leaves one out");
  return audit::for_rows(request, proposal);
}

}  // namespace csv
