#include "proposal.hpp"

#include "audit/recipes.hpp"
#include "formats.hpp"
#include "tables/survey.hpp"

namespace chats {
namespace {

/// A question with one of a few answers is rather a text with a label, unless the keys are a trainer's own.
bool is_for_a_language_model(const Form& form, const tables::Sheet& sheet) {
  if (!form.text.empty() || (form.messages.empty() && sheet.position("label") >= 0)) return false;
  if (!form.messages.empty()) return sheet.column(form.messages).is_text;
  const tables::Column& answers = sheet.column(form.completion);
  if (!answers.is_text || !sheet.column(form.prompt).is_text) return false;
  return form.completion == "completion" || form.prompt == "instruction" ||
         2 * std::ssize(answers.words) > sheet.rows();
}

/// From a few chats of all over the table; 0 if none of them is one.
double estimate_tokens(tables::Sheet& sheet) {
  constexpr double of_template = 35;
  constexpr double bytes_in_a_token = 4;
  const ChatReader reader(sheet, {});
  double tokens = 0;
  const int64_t stride = 1 + (sheet.rows() / 500);
  for (int64_t row = 0; row < sheet.rows(); row += stride) {
    const Chat chat = reader.read(row);
    const size_t bytes = chat.system.size() + chat.prompt.size() + chat.answer.size();
    if (chat.fault != Fault::malformed) tokens += of_template + (static_cast<double>(bytes) / bytes_in_a_token);
  }
  return tokens * static_cast<double>(stride);
}

/// LoRA on a small model. The second epoch sees each chat by a model that knows the task, and is left out only where
/// it would take long.
audit::Recipe recipe_for(const audit::Request& request, audit::Proposal& proposal, double tokens) {
  constexpr double operations_for_a_token = 4 * 135e6;
  constexpr int64_t batch_size = 8;
  const double affordable_epochs = 10 * audit::budget(request) / (tokens * operations_for_a_token);
  if (affordable_epochs < 0.5) {
    proposal.note("a language model must read about ", std::llround(tokens / 1000),
                  " thousand tokens, which takes long here; --set max_steps=N audits only N times ", batch_size,
                  " chats");
  }
  const int64_t epochs = affordable_epochs < 2 ? 1 : audit::epochs_for(100, proposal.count, batch_size, 2, 4);
  if (request.model_is_plugin) return {request.model, epochs, batch_size, 0.002};
  const Json model{{"plugin", "pretrained"},
                   {"name", request.model.empty() ? "HuggingFaceTB/SmolLM2-135M-Instruct" : request.model},
                   {"lora", {{"rank", 16}, {"alpha", 32}}}};
  return {model, epochs, batch_size, request.model.empty() ? 0.001 : 0.0003};
}

}  // namespace

std::string propose(std::string_view json) {
  const audit::Request request = audit::Request::parse(json);
  const std::unique_ptr<tables::Survey> survey =
      request.asks_for_a_table() ? nullptr : tables::Survey::of(request.path, request);
  const std::vector<Form> forms = survey ? usual_forms_in(survey->sheet()) : std::vector<Form>();
  if (forms.empty() || !is_for_a_language_model(forms[0], survey->sheet())) return "";
  const double tokens = estimate_tokens(survey->sheet());
  if (tokens == 0) return "";

  audit::Proposal proposal = survey->locate("chat", audit::Fit::chats);
  proposal.note("taking the columns ", forms[0].columns(),
                " as chats; with --text and --label, they are texts to classify");
  if (const tables::Column* id = survey->id(); id != nullptr && id->name != forms[0].prompt)
    proposal.dataset["id"] = id->name;
  const audit::Recipe recipe = recipe_for(request, proposal, tokens);
  Json answer = Json::parse(audit::answer(proposal, recipe));
  answer["config"]["signals"] = {"loss", "tokens"};
  if (!request.model_is_plugin) answer["config"]["optimizations"] = {"all", "mixed_precision"};
  return answer.dump();
}

}  // namespace chats
