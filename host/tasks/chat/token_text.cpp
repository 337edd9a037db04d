#include "tasks/chat/token_text.hpp"

#include <charconv>
#include <sluice/text_file.hpp>

namespace sluice::chats {
namespace {

/// A token's name has a byte that is only part of a character as <0xE2>.
std::string bytes_of_token(int64_t token, const Labelling& labelling) {
  if (token >= labelling.class_count()) return text('<', token, '>');
  constexpr std::string_view example = "<0xE2>";
  std::string bytes = labelling.class_name(token);
  for (size_t at = 0; (at = bytes.find("<0x", at)) != std::string::npos && at + example.size() <= bytes.size(); ++at) {
    uint8_t byte = 0;
    const char* end = &bytes[at + example.size() - 1];
    if (std::from_chars(end - 2, end, byte, 16).ptr == end && *end == '>')
      bytes.replace(at, example.size(), 1, static_cast<char>(byte));
  }
  return bytes;
}

/// Cutting tokens off may leave half a character.
std::string readable(std::string_view bytes) {
  std::string whole;
  while (!bytes.empty()) {
    const size_t valid = utf8_prefix(bytes);
    whole.append(bytes.substr(0, valid)).append(valid < bytes.size() ? "\uFFFD" : "");
    bytes.remove_prefix(std::min(valid + 1, bytes.size()));
  }
  return whole;
}

std::string text_of_tokens(std::span<const int64_t> tokens, const Labelling& labelling) {
  std::string bytes;
  for (const int64_t token : tokens) bytes += bytes_of_token(token, labelling);
  return readable(bytes);
}

double to_hundredths(double number) { return std::round(100 * number) / 100; }

class ChatCard {
 public:
  ChatCard(const Shading& shading, const Labelling& labelling) : shading_(shading), labelling_(labelling) {}

  /// A long one keeps its beginning and its end.
  void add_prompt(std::span<const int64_t> tokens) {
    constexpr size_t first = 40;
    constexpr size_t last = 256;
    if (tokens.size() > first + last + first) {
      add_plain(tokens.first(first));
      pieces.push_back({{"text", text(" … ", tokens.size() - first - last, " tokens … ")}});
      tokens = tokens.last(last);
    }
    while (!tokens.empty()) {
      const size_t plain = std::ranges::find(tokens, shading_.omitted) - tokens.begin();
      add_plain(tokens.first(plain));
      if (plain == tokens.size()) break;
      pieces.push_back({{"text", text_of_tokens(tokens.subspan(plain, 1), labelling_)}, {"is_omitted", true}});
      tokens = tokens.subspan(plain + 1);
    }
  }

  /// Adds the first, with any more that it takes to make whole characters. Returns how many those are.
  size_t add_answer(std::span<const Token> tokens) {
    constexpr size_t most_bytes_in_a_character = 4;
    std::string bytes = bytes_of_token(tokens[0].label, labelling_);
    size_t count = 1;
    for (; !is_utf8(bytes) && count < std::min(tokens.size(), most_bytes_in_a_character) &&
           tokens[count].place == tokens[count - 1].place + 1;
         ++count)
      bytes += bytes_of_token(tokens[count].label, labelling_);
    const Token& worst = *std::ranges::max_element(tokens.first(count), {}, &Token::surprise);
    Json piece{{"text", readable(bytes)}, {"loss", to_hundredths(worst.loss)}};
    if (worst.expected >= 0 && worst.expected != worst.label) {
      piece["expected"] = readable(bytes_of_token(worst.expected, labelling_));
      piece["surprise"] = to_hundredths(worst.surprise());
      if (std::isfinite(worst.expected_probability)) piece["probability"] = to_hundredths(worst.expected_probability);
    }
    pieces.push_back(std::move(piece));
    return count;
  }

  Json pieces = Json::array();

 private:
  void add_plain(std::span<const int64_t> tokens) {
    if (!tokens.empty()) pieces.push_back({{"text", text_of_tokens(tokens, labelling_)}});
  }

  const Shading& shading_;
  const Labelling& labelling_;
};

}  // namespace

std::span<const int64_t> tokens_in(const sluice_array& array) {
  if (array.dtype != SLUICE_INT64 || array.rank != 1) return {};
  return {static_cast<const int64_t*>(array.data), static_cast<size_t>(array.shape[0])};
}

std::string with_answers_marked(const sluice_sample& sample, const Labelling& labelling) {
  const std::span tokens = tokens_in(sample.input);
  const std::span targets = tokens_in(sample.target);
  std::string marked;
  size_t trained = 0;
  for (size_t first = 0, last = 0; first < tokens.size(); first = last) {
    const bool is_trained = targets[first] != SLUICE_NO_LABEL;
    while (last < tokens.size() && (targets[last] != SLUICE_NO_LABEL) == is_trained) ++last;
    const std::string own = text_of_tokens(tokens.subspan(first, last - first), labelling);
    marked += is_trained ? text("⟦", own, "⟧") : own;
    trained += is_trained ? last - first : 0;
  }
  return text("has ", tokens.size(), " tokens, of which the ", trained, " between ⟦ and ⟧ are trained on:\n", marked);
}

Json card_of(const sluice_sample& sample, const Shading& shading, const Labelling& labelling) {
  if (shading.answers.empty()) return Json::object();
  std::span tokens = tokens_in(sample.input);
  const auto is_there = [&](const Token& token) {
    return token.place >= 0 && token.place < std::ssize(tokens) && tokens[token.place] == token.label;
  };
  const bool is_whole = std::ranges::all_of(shading.answers, is_there);
  ChatCard card(shading, labelling);
  size_t shown = 0;
  for (size_t place = 0; is_whole && place < std::min<size_t>(shading.shared_start, shading.answers[0].place);
       ++place) {
    if (labelling.class_name(tokens[place]).ends_with('\n')) shown = place + 1;
  }
  for (std::span left = shading.answers; !left.empty();) {
    if (is_whole) card.add_prompt(tokens.subspan(shown, left[0].place - shown));
    const size_t count = card.add_answer(left);
    shown = left[count - 1].place + 1;
    left = left.subspan(count);
  }
  if (is_whole) card.add_prompt(tokens.subspan(shown));
  return {{"tokens", std::move(card.pieces)}, {"has_prompt", is_whole}};
}

}  // namespace sluice::chats
