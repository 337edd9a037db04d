#include <chrono>

#include "encoded.hpp"
#include "formats.hpp"
#include "proposal.hpp"
#include "python/cache.hpp"
#include "states/format.hpp"
#include "tables/table_copy.hpp"
#include "tables/table_dataset.hpp"

namespace {

using namespace sluice;
using chats::Fault;

std::string string_or_empty(const Context& context, const char* option) {
  return context.has(option) ? context.string(option) : "";
}

chats::FormatOptions format_options(const Context& context) {
  chats::FormatOptions options{.named = {.messages = string_or_empty(context, "messages"),
                                         .prompt = string_or_empty(context, "prompt"),
                                         .completion = string_or_empty(context, "completion"),
                                         .text = string_or_empty(context, "text")}};
  if (context.has("as_turns")) options.uses_template = context.flag("as_turns");
  if (!context.has("roles")) return options;
  const auto roles = nlohmann::json::parse(context.string("roles"));
  if (!roles.is_object() || !std::ranges::all_of(roles, &nlohmann::json::is_string))
    throw BadInput(R"(roles: must be an object such as {"customer": "user", "agent": "assistant"})");
  roles.get_to(options.roles);
  return options;
}

std::string today() {
  const std::chrono::year_month_day day(std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now()));
  return text(static_cast<int>(day.year()), '-', static_cast<unsigned>(day.month()), '-',
              static_cast<unsigned>(day.day()));
}

uint64_t hash_of(std::string_view bytes, uint64_t seed = 0) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string what_is_wrong(const chats::Chat& chat) {
  switch (chat.fault) {
    case Fault::unknown_role: return text("has the unknown role \"", chat.culprit, '"');
    case Fault::not_text:
      return text("has a part that is no text", chat.culprit.empty() ? "" : text(", but \"", chat.culprit, '"'));
    case Fault::no_answer: return "has no answer";
    default: return chat.culprit;
  }
}

/// The chats that have one thing in common.
struct Finding {
  std::vector<int64_t> rows;
  std::string outcome = "is left out";
  std::string remedy;
};

class Chats : public Dataset {
 public:
  static std::string propose(std::string_view request) { return chats::propose(request); }

  explicit Chats(const Context& context)
      : is_predicting_(context.run().predicting != 0),
        sheet_(tables::source_at(context)),
        reader_(sheet_, format_options(context)),
        tokenizer_(context) {
    task = SLUICE_CHAT;
    targets_vary = true;
    if (context.has("chat_template")) template_.own = read_text_file(context.string("chat_template"), 1 << 20);
    tables::Readings readings = sheet_.skipping_all();
    const std::string id = string_or_empty(context, "id");
    const std::string id_column = id.empty() ? "" : is_predicting_ ? sheet_.find(id) : sheet_.require(id);
    if (!id_column.empty()) readings[id_column] = tables::Reading::label_text;
    sheet_.parse(readings);
    count = sheet_.rows();
    if (!id_column.empty()) ids = tables::ids_in(sheet_, id_column);
    survey();
  }

  void fit(std::span<const int64_t> /*training*/) { tokenize(); }

  std::string save() const {
    nlohmann::json learnt{{"format", states::format},
                          {"own_template", template_.own},
                          {"date", template_.date},
                          {"template", template_digest_}};
    tokenizer_.save(learnt);
    return learnt.dump();
  }

  void load(std::string_view bytes) {
    if (!inputs.empty()) return;  // a checkpoint repeats what the run has stored
    const nlohmann::json learnt = nlohmann::json::parse(bytes);
    states::refuse_newer(learnt);
    tokenizer_.load(learnt);
    if (template_.own.empty()) template_.own = learnt.at("own_template");
    template_.date = learnt.at("date");
    template_digest_ = learnt.at("template");
    tokenize();
  }

  void read(sluice_sample& sample) const {
    const std::span<const int32_t> tokens = encoded_.ids(sample.index);
    const std::span<const uint8_t> trained = encoded_.trained(sample.index);
    const int64_t length = std::ssize(tokens);
    std::ranges::copy(tokens, allocate<int64_t>(sample, sample.input, {length}));
    std::fill_n(allocate<int64_t>(sample, input_of(sample, 1), {length}), length, 1);
    auto* target = allocate<int64_t>(sample, sample.target, {length});
    for (int64_t i = 0; i < length; ++i) target[i] = trained[i] != 0 ? tokens[i] : int32_t{SLUICE_NO_LABEL};
  }

  /// By its words and not its tokens, so that edits carry over to a run with another model.
  Identity identify(int64_t row) const {
    const Digests& own = digests_[row];
    return {.target = std::as_bytes(std::span(&own.answer, 1)), .input = std::as_bytes(std::span(&own.prompt, 1))};
  }

  Fields show(int64_t row) {
    const chats::Chat chat = reader_.read(row);
    Fields fields{{"prompt", chat.prompt}, {"answer", chat.answer}};
    if (!chat.system.empty()) fields.emplace_back("system", chat.system);
    const tables::Cells cells = sheet_.cells(row);
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string& name = sheet_.header()[i];
      if (!name.empty() && !reader_.reads_column(name) && name != "prompt" && name != "answer")
        fields.emplace_back(name, cells[i]);
    }
    return fields;
  }

  void write_copy(const Cleaning& cleaning) { tables::write_table_copy(sheet_, cleaning, {}); }

  static void write_splits(std::span<const SplitCopy> splits) {
    std::vector<tables::TableEdits> edits;
    for (const SplitCopy& split : splits) edits.push_back({&split.as<Chats>().sheet_, &split.cleaning, {}});
    tables::write_table_splits(edits);
  }

 private:
  struct Digests {
    uint64_t prompt;
    uint64_t answer;
  };

  void survey() {
    uint64_t of_all = 0;
    for (int64_t row = 0; row < count; ++row) {
      const chats::Chat chat = reader_.read(row);
      const uint64_t whole = hash_of(line_for(chat));
      const uint64_t prompt = hash_of(chat.prompt, hash_of(chat.system));
      // Texts without a prompt are copies only if they are the same.
      digests_.push_back({chat.prompt.empty() ? whole : prompt, whole});
      of_all = hash_of(text(whole), of_all);
      if (chat.fault != Fault::none) {
        Finding& finding = note(what_is_wrong(chat), row);
        finding.remedy = chat.fault == Fault::unknown_role
                             ? text(R"(say whose it is, as in "roles": {")", chat.culprit, R"(": "user"})")
                         : chat.fault == Fault::no_answer ? "add one, or remove such chats"
                                                          : "correct or remove such chats";
      } else if (trimmed(chat.answer).empty()) {
        findings_["has an empty answer"].outcome = "teaches the model to say nothing";
        note("has an empty answer", row).remedy = "if that is not meant, fill such answers in, or remove their chats";
      }
    }
    digest_ = text(count, ' ', of_all);
  }

  static std::string line_for(const chats::Chat& chat) {
    return chat.fault == Fault::none ? chat.parts.dump() : "null";
  }

  Finding& note(const std::string& what, int64_t row) {
    findings_[what].rows.push_back(row);
    return findings_[what];
  }

  void tokenize() {
    const texts::Tokenizer tokenizer = tokenizer_.open();
    const auto write = [&](std::ostream& lines) {
      for (int64_t row = 0; row < count; ++row) lines << line_for(reader_.read(row)) << '\n';
    };
    const chats::EncodedChats::Request request{tokenizer_.source(),     tokenizer, template_,
                                               tokenizer_.max_length(), digest_,   write};
    encoded_ = chats::EncodedChats(request);
    if (encoded_.uses_date && template_.date.empty()) {
      template_.date = today();
      encoded_ = chats::EncodedChats(request);
    }
    if (!template_digest_.empty() && template_digest_ != encoded_.template_digest) {
      throw BadInput("the chat template is not the one that the run was trained with; ",
                     R"(name that one's file as "chat_template", or train into a new folder)");
    }
    template_digest_ = encoded_.template_digest;
    classes = std::move(encoded_.vocabulary);
    const double padding = std::ranges::find(tokenizer.inputs, "input_ids", &Input::name)->padding;
    inputs = {{.name = "input_ids", .varies = true, .padding = padding}, {.name = "attention_mask", .varies = true}};
    sheet_.forget_text();
    note_what_is_not_trained();
    report();
  }

  void note_what_is_not_trained() {
    const int64_t limit = tokenizer_.max_length();
    int64_t longest = 0;
    for (int64_t row = 0; row < count; ++row) longest = std::max(longest, encoded_.needed_length(row));
    const std::string for_long_chats =
        text(R"(raise "max_length" to )", longest, " if the model takes that, or shorten such chats");
    for (int64_t row = 0; row < count; ++row) {
      const bool is_trained = std::ranges::count(encoded_.trained(row), 1) > 0;
      unlabelled.push_back(is_trained ? 0 : 1);
      if (encoded_.refusals.contains(row)) {
        note(text("does not suit the chat template (", encoded_.refusals.at(row), ')'), row).remedy =
            R"(correct such chats, or name another "chat_template")";
      } else if (encoded_.needed_length(row) > limit && is_trained) {
        Finding& cut = note(text("has its answer cut at ", limit, " tokens"), row);
        std::tie(cut.outcome, cut.remedy) = std::pair("is trained on without its end", for_long_chats);
      } else if (encoded_.needed_length(row) > limit) {
        note(text("has its whole answer cut off at ", limit, " tokens"), row).remedy = for_long_chats;
      }
    }
  }

  std::string describe(const std::string& what, const Finding& finding) const {
    constexpr size_t most_named = 5;
    std::string named;
    for (const int64_t row : std::span(finding.rows).first(std::min(finding.rows.size(), most_named)))
      named += text(named.empty() ? "" : ", ", ids.empty() ? text(row) : ids[row]);
    return text(sheet_.place(finding.rows[0]), ": the chat ", what, ", and ", finding.outcome, " (",
                finding.rows.size(), " of ", count, " chats: ", finding.rows.size() == 1 ? "sample " : "samples ",
                named, finding.rows.size() > most_named ? " and more" : "", "); ", finding.remedy);
  }

  void report() const {
    constexpr size_t most_kinds = 10;
    std::vector<std::pair<std::string, Finding>> commonest(findings_.begin(), findings_.end());
    std::ranges::stable_sort(commonest, std::greater(), [](const auto& each) { return each.second.rows.size(); });
    if (!commonest.empty() && std::ranges::count(unlabelled, 0) == 0)
      throw BadInput("no chat can be used. ", describe(commonest[0].first, commonest[0].second));
    for (const auto& [what, finding] : std::span(commonest).first(std::min(commonest.size(), most_kinds)))
      warn(describe(what, finding));
    if (commonest.size() > most_kinds)
      warn(sheet_.source().path, ": has ", commonest.size() - most_kinds, " more kinds of such chats");
    if (encoded_.has_plain_template) {
      info("the tokenizer ", tokenizer_.source(), R"( has no chat template, so turns are written as "User: ..." and )",
           R"("Assistant: ..."; "chat_template" names a file with another)");
    }
    for (const auto& [what, adapted] : encoded_.adaptations)
      info("the chat template ", what, " (", adapted, " of ", count, " chats)");
  }

  bool is_predicting_;
  tables::Sheet sheet_;
  chats::ChatReader reader_;
  texts::TokenizerChoice tokenizer_;
  chats::Template template_;
  std::string template_digest_;
  std::vector<Digests> digests_;
  std::string digest_;  ///< of all chats
  std::map<std::string, Finding> findings_;
  chats::EncodedChats encoded_;
};

}  // namespace

SLUICE_PLUGIN(
    Chats, .name = "chat", .help = "Chats or plain texts for a language model, which learns the answers",
    .options = tables::source_options(
        {texts::max_length_option("Chats are cut to this many tokens; by default to what the model takes"),
         tables::id_option,
         {"messages", SLUICE_VALUE_STRING, "null", "The column with a list of turns, if it has no usual name"},
         {"prompt", SLUICE_VALUE_STRING, "null", "Or else the column of prompts"},
         {"completion", SLUICE_VALUE_STRING, "null", "With that of their answers"},
         {"text", SLUICE_VALUE_STRING, "null", "Or else a column of plain texts, which are trained on whole"},
         {"as_turns", SLUICE_VALUE_BOOL, "null",
          R"(A pair of texts goes through the chat template; by default unless the answer is named "completion")"},
         {"roles", SLUICE_VALUE_JSON, "null", R"(What other roles stand for, such as {"customer": "user"})"},
         {"chat_template", SLUICE_VALUE_PATH, "null", "A Jinja file, in place of the tokenizer's own template"},
         texts::tokenizer_option}))
