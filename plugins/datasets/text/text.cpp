#include <nlohmann/json.hpp>
#include <optional>

#include "proposal.hpp"
#include "states/format.hpp"
#include "tables/table_dataset.hpp"
#include "tokens/choice.hpp"

namespace {

using namespace sluice;

std::vector<std::string> text_columns(const Context& context) {
  std::vector<std::string> names = context.strings("text");
  if (names.empty() || names.size() > 2) {
    throw BadInput(R"("text" names )", names.size(),
                   R"( columns; name one, or a pair such as ["question", "answer"], and join any others to those)");
  }
  return names;
}

class Text : public tables::TableDataset {
 public:
  static std::string propose(std::string_view request) { return texts::propose(request); }

  explicit Text(const Context& context)
      : TableDataset(context, tables::source_of(context, text_columns(context)[0])), tokenizer_(context) {
    if (context.has("prompt")) prompt_ = context.string("prompt");
    for (const std::string& name : text_columns(context)) columns_.push_back(input_column("text", name));
    skip_other_columns();
    read_rows(context.has("id") ? column_to_train_with(context.string("id")) : "");
  }

  void fit(std::span<const int64_t> /*training*/) {
    targets_.fit(readings_);
    tokenize();
  }

  std::string save() const {
    nlohmann::json learnt{{"format", states::format}, {"texts", columns_.size()}};
    tokenizer_.save(learnt);
    learnt["prompt"] = prompt_.value_or("");
    targets_.save(learnt);
    return learnt.dump();
  }

  void load(std::string_view bytes) {
    if (!inputs.empty()) return;  // a checkpoint repeats what the run has stored
    const nlohmann::json learnt = nlohmann::json::parse(bytes);
    states::refuse_newer(learnt);
    if (learnt.at("texts") != columns_.size()) {
      throw BadInput(R"("text" names )", columns_, ", but the training set has ",
                     columns_.size() == 1 ? "a pair of texts" : "one text", " in a row; name as many columns");
    }
    tokenizer_.load(learnt);
    // A run that has stored none was trained without one, whatever its model suggests now.
    if (!prompt_ || !learnt.contains("prompt")) prompt_ = learnt.value("prompt", "");
    follow_training(learnt);
    tokenize();
  }

  void read(sluice_sample& sample) const {
    const std::span<const int32_t> tokens = tokens_.ids(sample.index);
    for (int64_t i = 0; i < std::ssize(inputs); ++i) {
      auto* out = allocate<int64_t>(sample, input_of(sample, i), {std::ssize(tokens)});
      if (inputs[i].name == "input_ids") {
        std::ranges::copy(tokens, out);
      } else if (inputs[i].name == "token_type_ids") {
        std::ranges::copy(tokens_.types(sample.index), out);
      } else {
        std::fill_n(out, tokens.size(), 1);
      }
    }
    targets_.read(sample);
  }

  Identity identify(int64_t row) {
    return {.target = targets_.identify(row), .input = std::as_bytes(tokens_.ids(row))};
  }

  Fields show(int64_t row) { return fields_of(row, columns_); }

 private:
  void tokenize() {
    const texts::Tokenizer tokenizer = tokenizer_.open();
    texts::Texts gathered(std::ssize(columns_));
    std::vector<tables::Sighting> empty(columns_.size());
    std::vector<int> positions(columns_.size());
    std::ranges::transform(columns_, positions.begin(), [&](const std::string& name) { return sheet_.position(name); });
    const std::string prompt = prompt_.value_or("");
    // The table goes through a part at a time, so neither memory nor the cache's folder needs room for all its texts.
    sheet_.scan(columns_, [&](int64_t row, const tables::Cells& cells) {
      if (gathered.bytes().size() > texts::Tokens::usual_bytes)
        tokens_.add(tokenizer, std::exchange(gathered, texts::Texts(gathered.per_row())), tokenizer_.max_length());
      for (size_t i = 0; i < columns_.size(); ++i) {
        const std::string_view cell = cells[positions[i]];
        if (trimmed(cell).find_first_not_of(" \t\r\n") == std::string_view::npos) empty[i].note(row, "");
        gathered.add(i == 0 ? std::string_view(prompt) : "", cell);
      }
    });
    sheet_.forget_text();
    report_empty_texts(empty);
    tokens_.add(tokenizer, gathered, tokenizer_.max_length());
    inputs = tokenizer.inputs;
    report_long_texts(tokenizer.limit);
  }

  void report_empty_texts(const std::vector<tables::Sighting>& empty) const {
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (empty[i].count == count && run_.predicting == 0) {
        throw BadInput(sheet_.source().path, ": the column \"", columns_[i],
                       R"(" is empty in every row; name another as "text")");
      }
      if (empty[i].count == 0) continue;
      warn(sheet_.place(empty[i].row), ": the text in \"", columns_[i], "\" is empty (", empty[i].count, " of ", count,
           " texts ", empty[i].count == 1 ? "is" : "are", "), and is used as it is; fill such rows in, or remove them");
    }
  }

  void report_long_texts(int64_t limit) const {
    const std::span<const int32_t> lengths = tokens_.full_lengths();
    const int64_t max_length = tokenizer_.max_length();
    const int64_t longest = std::ranges::max(lengths);
    if (limit > 0 && std::min(longest, max_length) > limit) {
      warn(sheet_.source().path, ": has texts of up to ", longest, " tokens, but the tokenizer's model was made for ",
           limit, R"(; lower "max_length" to that, unless this model takes more)");
    }
    if (longest <= max_length) return;
    const auto is_cut = [&](int64_t length) { return length > max_length; };
    const int64_t cut = std::ranges::count_if(lengths, is_cut);
    warn(sheet_.place(std::ranges::find_if(lengths, is_cut) - lengths.begin()),
         ": the text is too long, and is truncated to ", max_length, " tokens (", cut, " of ", count, " texts ",
         cut == 1 ? "is" : "are", "; the longest has ", longest, "); to keep more, ",
         limit == 0 || max_length < limit ? R"(train with a higher "max_length")" : "split such texts");
  }

  std::vector<std::string> columns_;
  texts::TokenizerChoice tokenizer_;
  std::optional<std::string> prompt_;
  texts::Tokens tokens_;
};

}  // namespace

SLUICE_PLUGIN(
    Text, .name = "text", .help = "Texts in a table, as the tokens of the model's own tokenizer",
    .options = tables::with_table_options(
        {{"text", SLUICE_VALUE_LABELS, R"(["text"])", "The column of texts, or a list of two for pairs"},
         tables::id_option,
         texts::max_length_option("Texts are cut to this many tokens; by default to what the tokenizer's model takes"),
         {"prompt", SLUICE_VALUE_STRING, "null",
          "Put before each text, or the first of a pair; with own_pooling, by default the model's own"},
         texts::tokenizer_option}))
