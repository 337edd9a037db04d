#include "tasks/chat/omissions.hpp"

#include <numeric>
#include <sluice/text_file.hpp>

#include "tasks/noise/flags.hpp"
#include "tasks/noise/matrices.hpp"

namespace sluice::chats {
namespace {

/// Tokens, or pairs of them, each once.
using Bag = std::vector<int64_t>;

/// For each token, the first with the same text but for case and spaces.
std::vector<int32_t> plain_spellings(const Labelling& labelling) {
  std::unordered_map<std::string, int32_t> firsts;
  std::vector<int32_t> plain;
  plain.reserve(labelling.classes.size());
  for (const std::string& name : labelling.classes)
    plain.push_back(firsts.try_emplace(lower_case(trimmed(name)), plain.size()).first->second);
  return plain;
}

/// Which of the commonest entries each bag has.
struct Presence {
  std::vector<int64_t> entries;
  Tensor flags;  ///< float32 [bags, entries]

  /// Only those that `least` bags have and as many lack.
  Presence(const std::vector<Bag>& bags, int64_t least, size_t most) {
    std::unordered_map<int64_t, int64_t> counts;
    for (const Bag& bag : bags) {
      for (const int64_t entry : bag) ++counts[entry];
    }
    for (const auto& [entry, count] : counts) {
      if (count >= least && count <= std::ssize(bags) - least) entries.push_back(entry);
    }
    std::ranges::sort(entries, {}, [&](int64_t entry) { return std::pair(-counts.at(entry), entry); });
    entries.resize(std::min(entries.size(), most));
    std::unordered_map<int64_t, size_t> columns;
    for (const int64_t entry : entries) columns.emplace(entry, columns.size());
    flags = zeros({std::ssize(bags), std::ssize(entries)});
    for (size_t row = 0; row < bags.size(); ++row) {
      for (const int64_t entry : bags[row]) {
        if (columns.contains(entry)) flags.data<float>()[(row * entries.size()) + columns.at(entry)] = 1;
      }
    }
  }
};

/// What ridge regression predicts for each row from all the others.
Tensor ridge_without_each_row(const Tensor& features, const Tensor& targets) {
  constexpr double penalty = 8;  // a word of so many answers is believed by half
  const Tensor x = features - mean(features, 0);
  const Tensor y = targets - mean(targets, 0);
  const Tensor gram = product(transposed(x), x) + (call<"aten::eye">(x.size(1)) * penalty);
  const Tensor spread = product(x, call<"aten::linalg_inv">(gram));
  const Tensor leverages = unsqueeze(sum(spread * x, 1), 1) + (1 / static_cast<double>(x.size(0)));
  const Tensor residuals = y - product(spread, product(transposed(x), y));
  return y + (residuals / (leverages - 1));
}

/// Platt's scaling, by Newton's method. Turns predictions into probabilities, and returns McFadden's R².
double calibrate(std::span<float> predictions, std::span<const float> flags) {
  constexpr int rounds = 15;
  constexpr double penalty = 0.02;  // keeps the slope finite where a word tells for certain
  const auto count = static_cast<double>(flags.size());
  const double share = std::accumulate(flags.begin(), flags.end(), 0.0) / count;
  double slope = 0;
  double offset = std::log(share / (1 - share));
  for (int round = 0; round < rounds; ++round) {
    std::array<double, 2> gradient{-penalty * slope, 0};
    std::array<double, 3> curvature{penalty, 0, 1e-6};
    for (size_t i = 0; i < flags.size(); ++i) {
      const double x = predictions[i];
      const double p = probability_at((slope * x) + offset);
      gradient = {gradient[0] + ((flags[i] - p) * x), gradient[1] + flags[i] - p};
      const double weight = p * (1 - p);
      curvature = {curvature[0] + (weight * x * x), curvature[1] + (weight * x), curvature[2] + weight};
    }
    const double determinant = (curvature[0] * curvature[2]) - (curvature[1] * curvature[1]);
    slope += std::clamp(((curvature[2] * gradient[0]) - (curvature[1] * gradient[1])) / determinant, -2.0, 2.0);
    offset += std::clamp(((curvature[0] * gradient[1]) - (curvature[1] * gradient[0])) / determinant, -1.0, 1.0);
  }
  double loss = 0;
  for (size_t i = 0; i < flags.size(); ++i) {
    const double p = std::clamp(probability_at((slope * predictions[i]) + offset), 1e-6, 1 - 1e-6);
    predictions[i] = static_cast<float>(p);
    loss -= std::log(flags[i] > 0 ? p : 1 - p) / count;
  }
  // Leaving a row out pushes its prediction away from its own flag, which a slope below 0 would only undo.
  return slope > 0 ? 1 + (loss / ((share * std::log(share)) + ((1 - share) * std::log(1 - share)))) : 0;
}

std::vector<Omission> omissions_among(std::span<const ChatHistory* const> chats, const std::vector<int32_t>& plain) {
  const auto spelt = [&](int32_t token) { return token >= 0 && token < std::ssize(plain) ? plain[token] : token; };
  std::vector<Bag> prompts(chats.size());
  std::vector<Bag> answers(chats.size());
  for (size_t row = 0; row < chats.size(); ++row) {
    for (const int32_t token : chats[row]->prompt) prompts[row].push_back(spelt(token));
    int64_t before = -1;
    for (const Token& token : chats[row]->tokens) {
      const int64_t own = spelt(token.label);
      answers[row].insert(answers[row].end(), {own, ((before + 1) * INT32_MAX) + own});
      before = own;
    }
    for (Bag* bag : {&prompts[row], &answers[row]}) {
      std::ranges::sort(*bag);
      bag->erase(std::ranges::unique(*bag).begin(), bag->end());
    }
  }
  const Presence asked(prompts, 10, 512);
  const Presence answered(answers, 3, 1024);
  std::vector<Omission> found(chats.size());
  if (asked.entries.empty() || answered.entries.empty()) return found;
  std::vector predictions = to_vector<float>(transposed(ridge_without_each_row(answered.flags, asked.flags)));
  const std::vector flags = to_vector<float>(transposed(asked.flags));
  for (size_t column = 0; column < asked.entries.size(); ++column) {
    const std::span own = std::span(predictions).subspan(column * chats.size(), chats.size());
    const std::span is_asked = std::span(flags).subspan(column * chats.size(), chats.size());
    const double reliability = calibrate(own, is_asked);
    for (size_t row = 0; row < chats.size(); ++row) {
      const auto score = static_cast<float>(is_asked[row] * (1 - own[row]) * reliability);
      if (score <= found[row].score) continue;
      found[row] = {score, *std::ranges::find(chats[row]->prompt, asked.entries[column], spelt)};
    }
  }
  return found;
}

}  // namespace

std::vector<Omission> find_omissions(std::span<const ChatHistory* const> chats,
                                     std::span<const ChatHistory* const> others, const Labelling& labelling) {
  constexpr size_t most_at_once = 4096;
  const std::vector<int32_t> plain = plain_spellings(labelling);
  const size_t groups = (chats.size() + most_at_once - 1) / most_at_once;
  std::vector<Omission> all;
  // Neighbours stay together, since a file of several sources has them one after another.
  for (size_t group = 0; group < groups; ++group) {
    const size_t count = ((group + 1) * chats.size() / groups) - all.size();
    std::vector<const ChatHistory*> together(chats.begin() + std::ssize(all), chats.begin() + (all.size() + count));
    const size_t helpers = std::min(others.size(), most_at_once - count);
    for (size_t i = 0; i < helpers; ++i) together.push_back(others[i * others.size() / helpers]);
    std::ranges::copy(std::span<const Omission>(omissions_among(together, plain)).first(count),
                      std::back_inserter(all));
  }
  return all;
}

}  // namespace sluice::chats
