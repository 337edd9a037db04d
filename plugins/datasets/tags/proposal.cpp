#include "proposal.hpp"

#include "audit/recipes.hpp"
#include "conll.hpp"
#include "folders/splits.hpp"
#include "lists.hpp"
#include "tables/survey.hpp"

namespace tags {
namespace {

using namespace sluice;
namespace fs = std::filesystem;

/// Like chats, they go before a plain reading of the same table.
constexpr audit::Fit fit_of_tags = audit::Fit::chats;

/// What decides on the model, from the first words.
struct WordSurvey {
  double words = 0;
  double english = 0;
  double capitalized = 0;

  void add(std::string_view word) {
    static const std::set<std::string> common{"the", "and", "of", "to", "with", "you", "that", "this", "what", "from"};
    const std::string lower = lower_case(word);
    ++words;
    english += common.contains(lower) ? 1 : 0;
    capitalized += lower != word ? 1 : 0;
  }

  /// Capitals tell much about names, so a model that sees them is better wherever the text has any.
  const char* model() const {
    if (english < 0.025 * words) return "google-bert/bert-base-multilingual-cased";
    return capitalized < 0.005 * words ? "google-bert/bert-base-uncased" : "google-bert/bert-base-cased";
  }
};

/// One pass of a frozen model gives every word's embedding, and no wrong tag leaves a trace in those.
std::string answer_for(const audit::Request& request, const audit::Proposal& proposal, const WordSurvey& words) {
  constexpr int64_t batch_size = 16;
  if (request.model_is_plugin) return audit::answer(proposal, audit::from_scratch(request.model, proposal.count));
  return audit::answer(proposal, {audit::frozen(request.model.empty() ? words.model() : request.model),
                                  audit::epochs_for(60, proposal.count, batch_size, 1, 3), batch_size, 0.003});
}

void name_columns(audit::Proposal& proposal, const audit::Request& request) {
  if (!request.text.empty()) proposal.dataset["tokens"] = request.text;
  if (!request.label.empty()) proposal.dataset["label"] = request.label;
}

bool has_conll_extension(const fs::path& file) {
  const std::string extension = lower_case(file.extension().string());
  return std::ranges::any_of(std::array{".conll", ".iob", ".bio", ".bmes"},
                             [&](const char* start) { return extension.starts_with(start); });
}

/// `path` itself if it is a file, or else the only one in it whose name has one of those words for a split.
fs::path conll_at(const fs::path& path, const std::set<std::string>& words) {
  if (!fs::is_directory(path)) return is_conll_file(path) ? path : "";
  std::vector<fs::path> found = entries_of(path, [&](const fs::path& file) {
    return words.contains(SplitName(file.filename()).word) && is_conll_file(file);
  });
  if (found.size() != 1) std::erase_if(found, std::not_fn(has_conll_extension));
  if (found.empty() && words.contains("train")) found = entries_of(path, has_conll_extension);
  return found.size() == 1 ? found[0] : "";
}

std::string propose_conll(const audit::Request& request) {
  constexpr size_t most_unnamed_bytes = size_t{256} << 20U;
  constexpr size_t surveyed_bytes = size_t{256} << 10U;
  const fs::path file = conll_at(request.path, {"train", "training"});
  if (file.empty()) return "";
  const bool is_named = has_conll_extension(file);
  WordSurvey words;
  audit::Proposal proposal{.fit = fit_of_tags, .dataset = {{"plugin", "tags"}}, .train = file};
  guard([&] {
    const std::string contents = read_text_file(file, is_named ? SIZE_MAX : most_unnamed_bytes, request.encoding);
    const std::string_view start = std::string_view(contents).substr(0, contents.find('\n', surveyed_bytes));
    Conll conll(start, file);
    if (!is_named && !conll.has_marked_tags()) return;
    conll.choose_columns({.tokens = request.text, .label = request.label, .may_lack = true});
    conll.for_each_sentence([&](const Conll::Sentence& sentence) {
      ++proposal.count;
      for (const Conll::Word& word : sentence.words) words.add(word.word);
    });
    proposal.count = proposal.count * std::ssize(contents) / std::ssize(start);
  });
  // A table has no blank lines. What is wrong with a file that is surely CoNLL, the dataset will say.
  if (!is_named && proposal.count < 2) return "";
  proposal.count = std::max<int64_t>(proposal.count, 1);

  const std::set<std::string> of_validation{"val", "valid", "validation", "dev", "testa"};
  if (!request.val.empty()) {
    proposal.val = conll_at(request.val, of_validation);
    if (proposal.val.empty()) throw BadInput(request.val, ": is no CoNLL file; give --val one like ", file);
  } else if (fs::is_directory(request.path)) {
    proposal.val = conll_at(request.path, of_validation);
  }
  if (fs::is_directory(request.path))
    proposal.note("taking ", file.filename(), proposal.val.empty() ? "" : ", and for validation " + proposal.val);
  if (!request.encoding.empty()) proposal.dataset["encoding"] = request.encoding;
  name_columns(proposal, request);
  return answer_for(request, proposal, words);
}

std::string propose_lists(const audit::Request& request) {
  constexpr int64_t surveyed_rows = 1000;
  const std::unique_ptr<tables::Survey> survey = tables::Survey::of(request.path, request);
  if (!survey) return "";
  tables::Sheet& sheet = survey->sheet();
  const ListColumns columns(sheet, {.tokens = request.text, .label = request.label, .may_lack = true});
  if (!columns.are_aligned) return "";

  audit::Proposal proposal = survey->locate("tags", fit_of_tags);
  name_columns(proposal, request);
  proposal.dataset["tokens"] = columns.words;
  if (columns.tags.size() == 1) proposal.dataset["label"] = columns.tags[0];  // or else the dataset asks
  if (columns.tags.size() == 1 && request.label.empty())
    proposal.note("taking the column \"", columns.tags[0], "\" as the words' tags; --label names another");
  if (const tables::Column* id = survey->id(); id != nullptr && id->name != columns.words)
    proposal.dataset["id"] = id->name;
  WordSurvey words;
  for (int64_t row = 0; row < std::min(sheet.rows(), surveyed_rows); ++row) {
    for (const std::string& word : items_in(sheet.cells(row)[sheet.position(columns.words)])) words.add(word);
  }
  return answer_for(request, proposal, words);
}

}  // namespace

std::string propose(std::string_view json) {
  const audit::Request request = audit::Request::parse(json);
  if (!request.file.empty() || !request.images.empty() || !request.task.empty()) return "";
  const std::string of_conll = propose_conll(request);
  return of_conll.empty() ? propose_lists(request) : of_conll;
}

}  // namespace tags
