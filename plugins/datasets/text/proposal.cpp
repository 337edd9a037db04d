#include "proposal.hpp"

#include "audit/recipes.hpp"
#include "tables/survey.hpp"

namespace texts {

std::string propose(std::string_view json) {
  const audit::Request request = audit::Request::parse(json);
  const std::unique_ptr<tables::Survey> survey = tables::Survey::of(request.path, request);
  const std::vector<const tables::Column*> columns = survey ? survey->texts() : std::vector<const tables::Column*>();
  if (columns.empty()) return "";

  audit::Proposal proposal = survey->propose("text", audit::Fit::some_table, columns);
  std::vector<std::string> names;
  audit::TextSurvey texts;
  for (const tables::Column* column : columns) {
    names.push_back(column->name);
    double bytes = 0;
    double beyond_ascii = 0;
    for (const std::string& cell : column->words) {
      bytes += static_cast<double>(cell.size());
      beyond_ascii += static_cast<double>(std::ranges::count_if(cell, [](uint8_t byte) { return byte >= 0x80; }));
    }
    if (bytes == 0) continue;
    texts.share_beyond_ascii = std::max(texts.share_beyond_ascii, beyond_ascii / bytes);
  }
  proposal.dataset["text"] = names.size() == 1 ? audit::Json(names[0]) : audit::Json(names);
  if (request.text.empty())
    proposal.note("taking the text from \"", names.front(), names.size() > 1 ? "\" and \"" + names.back() : "",
                  "\", and no other column; --text names another, and --set data.train.ignore='[\"", names.front(),
                  "\"]' learns from the others instead");
  if (const tables::Column* id = survey->id(); id != nullptr && std::ranges::count(columns, id) == 0)
    proposal.dataset["id"] = id->name;
  return audit::for_texts(request, proposal, texts);
}

}  // namespace texts
