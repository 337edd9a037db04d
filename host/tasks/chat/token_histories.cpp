#include "tasks/chat/token_histories.hpp"

namespace sluice::chats {
namespace {

/// `seen` has the tokens of one visit. If they are others than before, the chat has changed and starts over.
void add_visit(ChatHistory& history, int64_t step, std::span<const Token> seen) {
  const auto is_same = [](const Token& a, const Token& b) { return a.place == b.place && a.label == b.label; };
  if (!std::ranges::equal(history.tokens, seen, is_same)) history = {.tokens = {seen.begin(), seen.end()}};
  Visit& visit = history.visits.emplace_back(step);
  const auto count = static_cast<float>(seen.size());
  const auto visits = static_cast<float>(history.visits.size());
  for (size_t i = 0; i < seen.size(); ++i) {
    const Token& now = seen[i];
    visit.mean_loss += now.loss / count;
    visit.most_surprise = std::max(visit.most_surprise, static_cast<float>(now.surprise()));
    Token& known = history.tokens[i];
    known.loss += (now.loss - known.loss) / visits;
    known.entropy += (now.entropy - known.entropy) / visits;
    const bool has_rival = known.expected >= 0 && known.expected != known.label;
    if ((now.expected >= 0 && now.expected != now.label) || !has_rival)
      std::tie(known.expected, known.expected_probability) = std::tie(now.expected, now.expected_probability);
  }
}

void read_prompts(const Evidence& evidence, std::vector<ChatHistory>& histories) {
  if (!evidence.rows.has_columns(evidence.table(), {"prompt"})) return;
  evidence.rows.scan(evidence.table(), {"index", "prompt"}, [&](const Table& rows) {
    const auto* index = rows.at("index").values<int64_t>();
    const Column& prompts = rows.at("prompt");
    const int64_t width = element_count(prompts.row_shape);
    for (int64_t i = 0; i < rows.rows; ++i) {
      const std::span own(prompts.values<int32_t>() + (i * width), width);
      if (own[0] >= 0)
        histories.at(index[i]).prompt.assign(own.begin(), std::ranges::find_if(own, [](int32_t id) { return id < 0; }));
    }
  });
}

}  // namespace

std::vector<ChatHistory> read_chat_histories(const Evidence& evidence) {
  const std::string table = evidence.table("instances");
  if (!evidence.rows.has_columns(table, {"label", "loss"})) return {};
  std::vector<ChatHistory> histories(evidence.count);
  std::vector<Token> seen;
  std::pair<int64_t, int64_t> visited;  // the chat and the step
  const auto end_visit = [&] {
    const bool is_finite = std::ranges::all_of(seen, [](const Token& token) { return std::isfinite(token.loss); });
    if (!seen.empty() && is_finite && evidence.is_current(visited.first, visited.second))
      add_visit(histories.at(visited.first), visited.second, seen);
    seen.clear();
  };
  const std::vector<std::string> columns{
      "index", "instance", "label", "loss", "entropy", "prediction", "prediction_confidence"};
  evidence.rows.scan(table, columns, [&](const Table& rows) {
    const auto* index = rows.at("index").values<int64_t>();
    const auto* step = rows.at("step").values<int64_t>();
    const auto* place = rows.at("instance").values<int64_t>();
    const auto* label = rows.at("label").values<int32_t>();
    const auto* loss = rows.at("loss").values<float>();
    const auto optional = [&]<class T>(const char* name, T /*type*/) {
      return rows.find(name) != nullptr ? rows.at(name).values<T>() : nullptr;
    };
    const float* entropy = optional("entropy", float());
    const int32_t* expected = optional("prediction", int32_t());
    const float* probability = optional("prediction_confidence", float());
    for (int64_t i = 0; i < rows.rows; ++i) {
      // A sampler may put a chat into one batch twice.
      if (visited != std::pair(index[i], step[i]) || (!seen.empty() && place[i] <= seen.back().place)) end_visit();
      visited = {index[i], step[i]};
      Token& token = seen.emplace_back(static_cast<int32_t>(place[i]), label[i], loss[i]);
      if (entropy != nullptr && std::isfinite(entropy[i])) token.entropy = entropy[i];
      if (expected != nullptr) token.expected = std::max(expected[i], -1);
      if (probability != nullptr) token.expected_probability = probability[i];
    }
  });
  end_visit();
  read_prompts(evidence, histories);
  return histories;
}

}  // namespace sluice::chats
