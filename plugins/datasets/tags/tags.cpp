#include <nlohmann/json.hpp>
#include <sluice/tags.hpp>

#include "conll.hpp"
#include "copying/mirror.hpp"
#include "lists.hpp"
#include "proposal.hpp"
#include "states/format.hpp"
#include "tables/table_dataset.hpp"
#include "tag_set.hpp"
#include "tokens/choice.hpp"
#include "windows.hpp"

namespace {

using namespace sluice;

std::string column_in(const Context& context, const char* option) {
  const std::vector<std::string> names = context.has(option) ? context.strings(option) : std::vector<std::string>();
  if (names.size() > 1) throw BadInput('"', option, "\" names ", names.size(), " columns; name one");
  return names.empty() ? "" : names[0];
}

std::unique_ptr<tags::SentenceFile> open_file(const Context& context) {
  const tags::Columns named{.tokens = column_in(context, "tokens"),
                            .label = column_in(context, "label"),
                            .id = context.has("id") ? context.string("id") : "",
                            .may_lack = context.run().predicting != 0};
  const tables::Source source = tables::source_at(context);
  if (tags::is_conll_file(source.path)) return tags::open_conll(source.path, source.encoding, named);
  return std::make_unique<tags::ListFile>(source, named);
}

void put(const sluice_sample& sample, sluice_array& array, const std::vector<int64_t>& values) {
  std::ranges::copy(values, allocate<int64_t>(sample, array, {std::ssize(values)}));
}

class Tags : public Dataset {
 public:
  static std::string propose(std::string_view request) { return tags::propose(request); }

  explicit Tags(const Context& context)
      : path_(context.string("path")),
        file_(open_file(context)),
        sentences_(file_->read()),
        tag_set_(
            within(path_, [&] { return tags::TagSet(sentences_, context.strings("classes"), spellings_of(context)); })),
        tokenizer_(context) {
    count = sentences_.count();
    classes = tag_set_.classes;
    task = sentences_.has_tags && !classes.empty() ? SLUICE_TAGS : SLUICE_UNLABELLED;
    ids = std::move(sentences_.ids);
    targets_vary = true;
    for (const char* name : {SLUICE_WORD_TOKENS, SLUICE_WINDOWS})
      named_fields.push_back({.name = name, .shape = {SLUICE_VARIES}, .stays_on_cpu = true});
    instance_offsets = sentences_.offsets;
    for (int64_t index = 0; index < count; ++index) {
      bool has_tag = false;
      for (int64_t place = 0; const int32_t tag : sentences_.part(sentences_.tags, index)) {
        instance_ids.push_back(place++);
        has_tag |= instance_classes.emplace_back(tag_set_.of_tags[tag]) != SLUICE_NO_LABEL;
      }
      unlabelled.push_back(has_tag ? 0 : 1);
    }
  }

  void fit(std::span<const int64_t> /*training*/) {
    if (classes.size() == 1) throw BadInput(path_, ": every word has the tag \"", classes[0], R"("; check "label")");
    if (!classes.empty() && are_numbers(classes))
      info(path_, R"(: its tags are numbers; list their names as "classes", to have entities shown and measured)");
    tokenize();
  }

  std::string save() const {
    nlohmann::json learnt{{"format", states::format}};
    tokenizer_.save(learnt);
    return learnt.dump();
  }

  void load(std::string_view bytes) {
    if (!inputs.empty()) return;  // a checkpoint repeats what the run has stored
    const nlohmann::json learnt = nlohmann::json::parse(bytes);
    states::refuse_newer(learnt);
    tokenizer_.load(learnt);
    tokenize();
  }

  void read(sluice_sample& sample) const {
    const tags::Encoded encoded = encoder_.encode(sentences_.part(sentences_.words, sample.index));
    const std::vector<int64_t> mask(encoded.ids.size(), 1);
    for (int64_t i = 0; i < std::ssize(inputs); ++i) {
      const std::string& name = inputs[i].name;
      put(sample, input_of(sample, i),
          name == "input_ids"        ? encoded.ids
          : name == "token_type_ids" ? encoded.types
                                     : mask);
    }
    put(sample, sample.fields[0], encoded.word_tokens);
    put(sample, sample.fields[1], encoded.windows);
    const std::span own = sentences_.part(instance_classes, sample.index);
    sample.target = make_array(own.data(), {std::ssize(own)});
  }

  Identity identify(int64_t index) {
    identified_ = {text_of(index), ""};
    for (const int64_t tag : sentences_.part(instance_classes, index))
      identified_[1] += (tag >= 0 ? classes[tag] : "") + '\n';
    return {.target = std::as_bytes(std::span(identified_[1])), .input = std::as_bytes(std::span(identified_[0]))};
  }

  Fields show(int64_t index) {
    Fields fields = file_->other_fields(index);
    fields.emplace(fields.begin(), "words", text_of(index));
    return fields;
  }

  void write_copy(const Cleaning& cleaning) { file_->write_copy(cleaning, new_tags(cleaning)); }

  static void write_splits(std::span<const SplitCopy> splits) {
    std::vector<tables::TableEdits> edits;
    for (const SplitCopy& split : splits) {
      const Tags& own = split.as<Tags>();
      if (auto* table = dynamic_cast<tags::ListFile*>(own.file_.get()))
        edits.push_back(table->edits(split.cleaning, own.new_tags(split.cleaning)));
    }
    if (edits.size() == splits.size()) {
      tables::write_table_splits(edits);
    } else {
      copying::write_split_files<Tags>(splits, &Tags::path_);
    }
  }

 private:
  tags::NewTags new_tags(const Cleaning& cleaning) const {
    tags::NewTags changes;
    for (const auto& [word, edit] : cleaning.changed_instances)
      changes[word.first][word.second] = tag_set_.spelling_of(edit.label.value());
    for (const auto& [index, word] : cleaning.discarded_instances) changes[index][word] = "";
    return changes;
  }

  void tokenize() {
    const texts::Tokenizer tokenizer = tokenizer_.open();
    encoder_ = tags::WordEncoder(tokenizer, sentences_.word_names.all(), tokenizer_.max_length());
    inputs = tokenizer.inputs;
  }

  /// A space within a word becomes a no-break one, so that the text can be split again.
  std::string text_of(int64_t index) const {
    std::string all;
    for (const int32_t word : sentences_.part(sentences_.words, index)) {
      for (const char byte : sentences_.word_names.all()[word])
        all += byte == ' ' || byte == '\0' ? std::string_view("\u00a0") : std::string_view(&byte, 1);
      all += ' ';
    }
    if (!all.empty()) all.pop_back();
    return all;
  }

  std::string path_;
  std::unique_ptr<tags::SentenceFile> file_;
  tags::Sentences sentences_;
  tags::TagSet tag_set_;
  texts::TokenizerChoice tokenizer_;
  tags::WordEncoder encoder_;
  std::array<std::string, 2> identified_;
};

}  // namespace

SLUICE_PLUGIN(Tags, .name = "tags", .help = "Sentences with a tag for each word, from a CoNLL file or a table of lists",
              .options = tables::source_options(
                  {{"tokens", SLUICE_VALUE_LABELS, "null",
                    "The column of words, or in a CoNLL file its number from 1; inferred by default"},
                   {"label", SLUICE_VALUE_LABELS, "null", "The column of tags, likewise"},
                   {"classes", SLUICE_VALUE_STRINGS, "[]",
                    "The names of all tags, for which tags that are numbers stand"},
                   tables::id_option,
                   spellings_option,
                   texts::max_length_option("A longer sentence is read in windows of this many tokens; by default what "
                                            "the tokenizer's model takes"),
                   texts::tokenizer_option}))
