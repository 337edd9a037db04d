#include "windows.hpp"

namespace tags {
namespace {

using namespace sluice;

enum Probe : uint8_t { no_text, one_word, two_words, stand_in };
constexpr std::array probe_texts{"", "a", "a a", "?"};
constexpr int64_t longest_word = 1024;

texts::Tokens tokenized(const texts::Tokenizer& tokenizer, std::string_view before, const auto& all) {
  texts::Texts gathered(1);
  for (const std::string_view each : all) gathered.add(before, each);
  return {tokenizer, gathered, longest_word};
}

}  // namespace

WordEncoder::WordEncoder(const texts::Tokenizer& tokenizer, const std::vector<std::string>& words, int64_t max_length)
    : probes_(tokenized(tokenizer, "", probe_texts)) {
  const std::span special = probes_.ids(no_text).first(probes_.full_lengths()[no_text]);
  opening_ = std::ranges::mismatch(special, probes_.ids(one_word)).in1 - special.begin();
  closing_ = special.size() - opening_;
  room_ = max_length - std::ssize(special);
  if (room_ < 1) {
    throw BadInput(R"("max_length" is )", max_length, ", which leaves no room for text; use ", special.size() + 1,
                   " or more");
  }
  // GPT-2's and RoBERTa's tokens hold the space before their word.
  const std::span alone = inner(probes_, one_word);
  const std::span twice = inner(probes_, two_words);
  const bool needs_space = twice.size() != 2 * alone.size() || !std::ranges::equal(twice.last(alone.size()), alone);
  words_ = tokenized(tokenizer, needs_space ? " " : "", words);
}

std::span<const int32_t> WordEncoder::inner(const texts::Tokens& tokens, int64_t row) const {
  const std::span all = tokens.ids(row);
  if (tokens.full_lengths()[row] == 0 || all.size() <= opening_ + closing_) return {};
  return all.subspan(opening_, all.size() - opening_ - closing_);
}

/// A tokenizer makes nothing of a zero-width space, but each word needs a token.
std::span<const int32_t> WordEncoder::tokens_of(int32_t word) const {
  std::span own = inner(words_, word);
  if (own.empty()) own = inner(probes_, stand_in);
  if (own.empty()) own = probes_.ids(no_text).first(1);
  return own.first(std::min(std::ssize(own), room_));
}

Encoded WordEncoder::encode(std::span<const int32_t> sentence) const {
  const int64_t count = std::ssize(sentence);
  std::vector<int64_t> starts{0};
  for (const int32_t word : sentence) starts.push_back(starts.back() + std::ssize(tokens_of(word)));
  const auto length = [&](int64_t first, int64_t end) { return starts[end] - starts[first]; };
  const std::span frame = probes_.ids(one_word);
  const std::span frame_types = probes_.types(one_word);
  Encoded all;
  const auto add_special = [&](size_t first, size_t end) {
    all.ids.insert(all.ids.end(), frame.begin() + first, frame.begin() + end);
    all.types.insert(all.types.end(), frame_types.begin() + first, frame_types.begin() + end);
  };
  if (count == 0) {
    add_special(0, frame.size());
    all.windows = {std::ssize(frame)};
  }
  // A window has the words from `first` up to `end`, and answers for those from `next` up to `own_end`.
  const int64_t context = room_ / 4;
  for (int64_t next = 0, own_end = 0; next < count; next = own_end) {
    int64_t first = next;
    while (first > 0 && length(first - 1, next) <= context && length(first - 1, next + 1) <= room_) --first;
    int64_t end = next + 1;
    while (end < count && length(first, end + 1) <= room_) ++end;
    own_end = end;
    while (end < count && own_end > next + 1 && length(own_end - 1, end) <= context) --own_end;

    const int64_t before = std::ssize(all.ids);
    add_special(0, opening_);
    for (int64_t word = first; word < end; ++word) {
      if (word >= next && word < own_end) all.word_tokens.push_back(std::ssize(all.ids));
      std::ranges::copy(tokens_of(sentence[word]), std::back_inserter(all.ids));
    }
    all.types.resize(all.ids.size(), frame_types[std::min(opening_, frame.size() - 1)]);
    add_special(frame.size() - closing_, frame.size());
    all.windows.push_back(std::ssize(all.ids) - before);
  }
  return all;
}

}  // namespace tags
