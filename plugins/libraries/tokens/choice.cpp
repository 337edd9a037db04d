#include "choice.hpp"

#include <nlohmann/json.hpp>

namespace texts {

using namespace sluice;

TokenizerChoice::TokenizerChoice(const Context& context)
    : source_(context.has("tokenizer") ? context.string("tokenizer") : ""),
      max_length_(context.has("max_length") ? context.integer("max_length") : 0) {}

Tokenizer TokenizerChoice::open() {
  constexpr int64_t usual_limit = 512;
  if (source_.empty()) {
    throw BadInput(
        R"(the model brings no tokenizer; use a "pretrained" model for text, or set "tokenizer" to the folder )",
        R"(or Hugging Face name of the one that the model was made for, such as "google-bert/bert-base-uncased")");
  }
  Tokenizer tokenizer(source_);
  const bool has_other_tokens = !vocabulary_.empty() && vocabulary_ != tokenizer.vocabulary;
  if (has_other_tokens || (!rules_.empty() && rules_ != tokenizer.rules)) {
    throw BadInput("the tokenizer ", source_, has_other_tokens ? " has other tokens" : " splits texts otherwise",
                   " than the one that the run was trained with; ",
                   R"(set "tokenizer" to that one, or train into a new folder)");
  }
  vocabulary_ = tokenizer.vocabulary;
  rules_ = tokenizer.rules;
  if (max_length_ == 0) max_length_ = tokenizer.limit > 0 ? tokenizer.limit : usual_limit;
  return tokenizer;
}

void TokenizerChoice::save(nlohmann::json& learnt) const {
  learnt.update({{"tokenizer", source_}, {"vocabulary", vocabulary_}, {"rules", rules_}, {"max_length", max_length_}});
}

void TokenizerChoice::load(const nlohmann::json& learnt) {
  if (source_.empty()) source_ = learnt.at("tokenizer");
  if (max_length_ == 0) max_length_ = learnt.at("max_length");
  vocabulary_ = learnt.at("vocabulary");
  rules_ = learnt.value("rules", "");
}

}  // namespace texts
