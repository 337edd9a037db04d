#include "conll.hpp"

#include <sluice/tags.hpp>

#include "copying/edited_text.hpp"

namespace tags {
namespace {

using namespace sluice;

constexpr size_t columns_of_conllu = 10;

std::optional<size_t> whole_number_in(std::string_view cell) {
  size_t number = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), number);
  return error == std::errc() && end == cell.data() + cell.size() ? std::optional(number) : std::nullopt;
}

bool begins_document(const Conll::Cells& cells) { return std::ranges::count(cells, "-DOCSTART-") > 0; }
bool is_surely_word(const Conll::Cells& cells) {
  return !cells.empty() && !cells[0].starts_with('#') && !begins_document(cells);
}
bool is_of_entities(std::string_view tag) { return is_outside_tag(tag) || MarkedTag::parse(tag); }

bool share_a_type(const std::set<std::string_view>& some, const std::set<std::string_view>& others) {
  return std::ranges::any_of(some, [&](std::string_view tag) { return MarkedTag::parse(tag) && others.contains(tag); });
}

class ConllFile : public SentenceFile {
 public:
  ConllFile(std::string path, std::string encoding, Columns named)
      : path_(std::move(path)), encoding_(std::move(encoding)), named_(std::move(named)) {}

  Sentences read() override {
    const std::string contents = read_text_file(path_, SIZE_MAX, encoding_);
    const Conll file = parsed(contents);
    Sentences found{.has_tags = file.has_tags()};
    file.for_each_sentence([&](const Conll::Sentence& sentence) {
      for (const auto& [word, tag] : sentence.words) found.add_word(word, tag);
      found.end_sentence();
    });
    count_ = found.count();
    return found;
  }

  void write_copy(const Cleaning& cleaning, const NewTags& changes) override {
    copying::EditedText copy(path_, encoding_);
    int64_t index = 0;
    parsed(copy.contents()).for_each_sentence([&](const Conll::Sentence& sentence) {
      if (cleaning.discarded.contains(index)) {
        copy.replace(sentence.text, "");
      } else if (const auto own = changes.find(index); own != changes.end()) {
        for (const auto& [word, tag] : own->second) copy.replace(sentence.words.at(word).tag, tag.empty() ? "_" : tag);
      }
      ++index;
    });
    if (index != count_) throw Error(path_, ": changed while it was being read; try again");
    const std::filesystem::path name = std::filesystem::path(path_).filename();
    copy.write(cleaning.folder / name);
    cleaning.name_path("path", name);
  }

 private:
  Conll parsed(std::string_view contents) const {
    Conll file(contents, path_);
    file.choose_columns(named_);
    return file;
  }

  std::string path_;
  std::string encoding_;
  Columns named_;
  int64_t count_ = 0;
};

}  // namespace

Conll::Conll(std::string_view text, std::string path) : text_(text), path_(std::move(path)) {
  find_shape();
  survey_columns();
}

void Conll::for_each_line(const std::function<void(const Line&)>& visit) const {
  const char line_end = text_.find('\n') == std::string_view::npos ? '\r' : '\n';
  Line line{};
  for (std::string_view rest = text_; !rest.empty(); rest.remove_prefix(line.whole.size())) {
    line.whole = rest.substr(0, std::min(rest.find(line_end), rest.size()) + 1);
    ++line.number;
    split(line.whole.substr(0, line.whole.find_last_not_of(" \t\r\n") + 1), line.cells);
    visit(line);
  }
}

/// Between tabs, a word may hold spaces. A word that is itself a space leaves its line a cell short.
void Conll::split(std::string_view line, Cells& cells) const {
  cells.clear();
  for (size_t at = 0; has_tabs_ && at < line.size();) {
    const std::string_view cell = line.substr(at, line.find('\t', at) - at);
    cells.push_back(trimmed(cell));
    at += cell.size() + 1;
  }
  if (cells.size() > 1 && (width_ == 0 || cells.size() == width_)) return;
  cells = split_at_blanks(line);
  if (!cells.empty() && cells.size() + 1 == width_ && line[0] == ' ') cells.insert(cells.begin(), line.substr(0, 0));
}

void Conll::find_shape() {
  int64_t lines = 0;
  int64_t with_tabs = 0;
  for_each_line([&](const Line& line) {
    if (!is_surely_word(line.cells)) return;
    ++lines;
    with_tabs += std::count(line.whole.begin(), line.cells.back().begin(), '\t') > 0 ? 1 : 0;
  });
  if (lines == 0) throw BadInput(path_, ": has no words; add the data");
  has_tabs_ = 2 * with_tabs > lines;
  std::map<size_t, int64_t> widths;
  for_each_line([&](const Line& line) {
    if (is_surely_word(line.cells)) ++widths[std::ranges::count_if(line.cells, std::not_fn(&std::string_view::empty))];
  });
  const auto usual = std::ranges::max_element(widths, {}, [](const auto& each) { return each.second; });
  width_ = usual->first;
  is_prose_ = !has_tabs_ && 10 * usual->second < 9 * lines;
}

void Conll::survey_columns() {
  constexpr size_t most_values = 5000;
  values_.resize(width_);
  std::vector<int64_t> of_entities(width_);
  int64_t lines = 0;
  int64_t counting = 0;
  std::optional<size_t> before;
  Line first{};
  for_each_line([&](const Line& line) {
    if (line.cells.empty()) before.reset();
    if (!is_surely_word(line.cells) || line.cells.size() != width_) return;
    if (lines++ == 0) first = line;
    const std::optional<size_t> number = whole_number_in(line.cells[0]);
    counting += number && (before ? *number == *before + 1 : *number <= 1) ? 1 : 0;
    if (number) before = number;
    for (size_t c = 0; c < width_; ++c) {
      of_entities[c] += is_of_entities(line.cells[c]) ? 1 : 0;
      if (values_[c].size() < most_values) values_[c].insert(line.cells[c]);
    }
  });
  is_numbered_ = width_ > 1 && 4 * counting > 3 * lines;
  for (size_t c = 0; c < width_ && width_ > 1; ++c) {
    const bool has_mark = std::ranges::any_of(values_[c], [](std::string_view tag) { return !!MarkedTag::parse(tag); });
    if (has_mark && 10 * (of_entities[c] + 1) > 9 * lines && 2 * of_entities[c] >= lines) marked_columns_.push_back(c);
  }
  const auto names_tags = [](std::string_view cell) {
    const std::string name = lower_case(cell);
    return name == "ner" || name.ends_with("tag") || name.ends_with("tags") || name.starts_with("label");
  };
  const auto is_no_tag = [&](size_t c) { return !is_of_entities(first.cells[c]); };
  if (first.number != 1 || width_ == 1) return;
  if (has_marked_tags() ? std::ranges::all_of(marked_columns_, is_no_tag) : names_tags(first.cells.back()))
    header_ = first;
}

std::optional<size_t> Conll::named_column(const char* option, const std::string& name, bool may_lack) const {
  if (name.empty()) return std::nullopt;
  if (const auto found = std::ranges::find(header_.cells, name); found != header_.cells.end())
    return found - header_.cells.begin();
  if (const size_t number = whole_number_in(name).value_or(0); number >= 1 && number <= width_) return number - 1;
  if (may_lack) return std::nullopt;
  throw BadInput(path_, ": has no column \"", name, "\"; set \"", option, "\" to a column's number, from 1 to ",
                 width_);
}

/// CoNLL-2003 has phrases before its entities. Two columns of the same entities are two layers, or two people's.
std::optional<size_t> Conll::usual_tag_column(bool may_lack) const {
  constexpr size_t parts_of_speech = 3;
  if (is_numbered_ && width_ == columns_of_conllu) return parts_of_speech;
  if (!has_marked_tags()) return width_ > (is_numbered_ ? 2 : 1) ? std::optional(width_ - 1) : std::nullopt;
  const size_t last = marked_columns_.back();
  for (const size_t other : marked_columns_) {
    if (other == last || !share_a_type(values_[other], values_[last])) continue;
    if (may_lack) return std::nullopt;
    throw BadInput(path_, ": the columns ", other + 1, " and ", last + 1,
                   R"( both hold entities; set "label" to the number of one, or give audit --label)");
  }
  return last;
}

void Conll::choose_columns(const Columns& named) {
  if (!named.id.empty() && !named.may_lack) throw BadInput(path_, R"(: a CoNLL file has no ids; remove "id")");
  // Without marked tags, lines of equally many words could be either. But CoNLL has its blank lines, or tabs.
  const size_t end = text_.find_last_not_of(" \t\r\n");
  const bool has_gaps = text_.find("\n\n") < end || text_.find("\n\r\n") < end;
  is_prose_ = named.may_lack && !has_marked_tags() && (is_prose_ || (!has_tabs_ && !has_gaps && width_ > 2));
  if (is_prose_) return;
  tag_column_ = named_column("label", named.label, named.may_lack);
  if (!tag_column_ && !whole_number_in(named.label)) tag_column_ = usual_tag_column(named.may_lack);
  word_column_ = is_numbered_ ? 1 : 0;
  if (word_column_ == tag_column_ && word_column_ + 1 < width_) ++word_column_;
  word_column_ = named_column("tokens", named.tokens, named.may_lack).value_or(word_column_);
  if (word_column_ == tag_column_) throw BadInput(path_, R"(: "tokens" and "label" name the same column; change one)");
  if (!tag_column_ && !named.may_lack)
    throw BadInput(path_, ": has no tags; put each word on a line of its own, with its tag after it");
}

/// A word may begin with "#" too, but then it has a tag.
bool Conll::is_comment(const Line& line, bool is_in_sentence) const {
  if (!line.cells[0].starts_with('#')) return false;
  if (is_numbered_) return true;
  if (is_in_sentence) return false;
  if (line.cells.size() != width_) return true;
  if (!tag_column_) return false;
  const std::string_view tag = line.cells[*tag_column_];
  if (values_[*tag_column_].contains(tag) || is_of_entities(tag)) return false;
  return has_marked_tags() || line.cells[0].starts_with("# ") || (line.cells[0] == "#" && tag != "#");
}

void Conll::for_each_sentence(const std::function<void(const Sentence&)>& visit) const {
  Sentence sentence;
  bool has_ended = false;
  const auto begin_another = [&] {
    if (!sentence.words.empty()) visit(sentence);
    sentence = {};
    has_ended = false;
  };
  for_each_line([&](const Line& line) {
    const Cells& cells = line.cells;
    if (has_ended && !cells.empty()) begin_another();
    if (line.number == header_.number || begins_document(cells)) return begin_another();
    sentence.text = {sentence.text.empty() ? line.whole.begin() : sentence.text.begin(), line.whole.end()};
    has_ended = cells.empty() || is_prose_;
    if (is_prose_) {
      for (const std::string_view word : split_at_blanks(line.whole)) sentence.words.push_back({word, {}});
    }
    if (has_ended || is_comment(line, !sentence.words.empty())) return;
    if (cells.size() != width_) {
      throw BadInput(path_, ", line ", line.number, ": has ", cells.size(), cells.size() == 1 ? " column" : " columns",
                     ", but most lines have ", width_,
                     "; give the word all its tags, and join a word of several parts");
    }
    // CoNLL-U also lists contractions, as "1-2", and words that were left out, as "1.1".
    if (is_numbered_ && !whole_number_in(cells[0])) return;
    sentence.words.push_back({cells[word_column_], tag_column_ ? cells[*tag_column_] : std::string_view()});
  });
  begin_another();
}

bool is_conll_file(const std::string& path) {
  static const std::set<std::string> of_tables{".csv",     ".json", ".jsonl", ".ndjson",
                                               ".parquet", ".pq",   ".arrow", ".xlsx"};
  const std::string extension = lower_case(std::filesystem::path(path).extension().string());
  if (!std::filesystem::is_regular_file(path) || of_tables.contains(extension)) return false;
  if (extension != ".tsv") return true;
  // A table has whole sentences in its rows.
  std::ifstream file(path, std::ios::binary);
  int64_t with_spaces = 0;
  int64_t lines = 0;
  for (std::string line; lines < 100 && std::getline(file, line);) {
    if (line.starts_with('#')) continue;
    ++lines;
    with_spaces += std::ranges::count(line, ' ') > 1 && line.find('\t') != std::string::npos ? 1 : 0;
  }
  return 2 * with_spaces < lines;
}

std::unique_ptr<SentenceFile> open_conll(const std::string& path, const std::string& encoding, const Columns& named) {
  return std::make_unique<ConllFile>(path, encoding, named);
}

}  // namespace tags
