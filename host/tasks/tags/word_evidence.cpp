#include "tasks/tags/word_evidence.hpp"

namespace sluice {

WordEvidence::WordEvidence(const Evidence& sentences) : sentences_(sentences) {
  const std::vector<bool> is_recorded = find_words();
  if (sentences.training) training_ = std::make_unique<WordEvidence>(*sentences.training);
  static const Curation no_edits;
  words_ = std::make_shared<Evidence>(Evidence{.rows = *this,
                                               .labelling = sentences.labelling,
                                               .split = sentences.split,
                                               .count = starts_.back(),
                                               .embeddings = [this] { return read_embeddings(); },
                                               .training = training_ ? training_->words_ : nullptr,
                                               .edits = &no_edits});
  for (const int64_t sentence : sentences.candidates) {
    for (int64_t word = starts_[sentence]; word < starts_[sentence + 1]; ++word) {
      if (is_recorded[word]) words_->candidates.push_back(word);
      if (sentences.edits->discards(sentence, word - starts_[sentence])) words_->discarded.insert(word);
    }
  }
  take_changes();
}

/// Returns which of them have rows since their sentence last changed.
std::vector<bool> WordEvidence::find_words() {
  std::vector<std::vector<bool>> by_sentence(sentences_.count);
  sentences_.rows.scan(sentences_.table("instances"), {"index", "instance"}, [&](const Table& rows) {
    constexpr int64_t most_words = int64_t{1} << 24U;
    const auto* index = rows.at("index").values<int64_t>();
    const auto* place = rows.at("instance").values<int64_t>();
    const auto* step = rows.at("step").values<int64_t>();
    for (int64_t i = 0; i < rows.rows; ++i) {
      if (place[i] < 0 || place[i] >= most_words) throw BadInput("a recorded word has the place ", place[i]);
      std::vector<bool>& own = by_sentence.at(index[i]);
      if (place[i] >= std::ssize(own)) own.resize(place[i] + 1);
      if (sentences_.is_current(index[i], step[i])) own[place[i]] = true;
    }
  });
  std::vector<bool> all;
  starts_ = {0};
  for (const std::vector<bool>& own : by_sentence) {
    all.insert(all.end(), own.begin(), own.end());
    starts_.push_back(std::ssize(all));
  }
  return all;
}

void WordEvidence::take_changes() {
  for (const auto& [sentence, step] : sentences_.changed_at) {
    for (int64_t word = starts_.at(sentence); word < starts_.at(sentence + 1); ++word) words_->changed_at[word] = step;
  }
  for (const auto& [key, edit] : sentences_.edits->parts) {
    const int64_t word = starts_.at(key.first) + key.second;
    if (key.second < 0 || word >= starts_.at(key.first + 1)) continue;
    words_->changed_at[word] = std::max(words_->changed_at[word], edit.since);
  }
}

TableLayout WordEvidence::layout(const std::string& /*table*/) const {
  return sentences_.rows.layout(sentences_.table("instances"));
}

void WordEvidence::scan(const std::string& /*table*/, const std::vector<std::string>& only, const Visit& visit) const {
  std::vector<std::string> columns = only;
  if (!columns.empty()) columns.emplace_back("instance");
  sentences_.rows.scan(sentences_.table("instances"), columns, [&](Table rows) {
    if (const auto index = std::ranges::find(rows.columns, "index", &Column::name); index != rows.columns.end()) {
      const auto* place = rows.at("instance").values<int64_t>();
      auto* number = reinterpret_cast<int64_t*>(index->bytes.data());
      for (int64_t i = 0; i < rows.rows; ++i) number[i] = starts_.at(number[i]) + place[i];
    }
    visit(rows);
  });
}

std::optional<Embeddings> WordEvidence::read_embeddings() const {
  const std::string table = sentences_.table("instance_embeddings");
  const Rows& all = sentences_.rows;
  if (!all.has_columns(table, {"embedding"})) return {};
  const auto for_each_row = [&](const char* column, const auto& visit) {
    all.scan(table, {"index", "instance", column}, [&](const Table& rows) {
      const auto* index = rows.at("index").values<int64_t>();
      const auto* place = rows.at("instance").values<int64_t>();
      const auto* step = rows.at("step").values<int64_t>();
      const Column& values = rows.at(column);
      for (int64_t i = 0; i < rows.rows; ++i) {
        const int64_t word = starts_.at(index[i]) + place[i];
        if (place[i] >= 0 && word < starts_.at(index[i] + 1) && sentences_.is_current(index[i], step[i]))
          visit(word, values, i);
      }
    });
  };
  std::vector<int64_t> rows_of_words(starts_.back(), -1);
  for_each_row("scale", [&](int64_t word, const Column& scale, int64_t i) {
    rows_of_words[word] = std::isfinite(scale.number(i)) ? 0 : -1;
  });
  Embeddings found;
  for (int64_t word = 0; word < starts_.back(); ++word) {
    if (rows_of_words[word] < 0) continue;
    rows_of_words[word] = std::ssize(found.indices);
    found.indices.push_back(word);
  }
  if (found.indices.empty()) return {};
  const std::vector<ColumnType> columns = all.layout(table).columns;
  const int64_t stored = element_count(std::ranges::find(columns, "embedding", &ColumnType::name)->row_shape);
  // So that millions of words fit into memory, their values are added up in fewer columns (a count sketch).
  constexpr int64_t most_values = int64_t{1} << 27U;
  constexpr int64_t least_width = 128;
  const int64_t words = (training_ ? training_->starts_ : starts_).back();
  const int64_t width = std::min(stored, std::max(least_width, most_values / std::max<int64_t>(words, 1)));
  found.values = Tensor::empty({std::ssize(found.indices), width});
  auto* values = found.values.data<float>();
  for_each_row("embedding", [&](int64_t word, const Column& steps, int64_t i) {
    if (rows_of_words[word] < 0) return;
    const int8_t* own = steps.values<int8_t>() + (i * stored);
    float* sums = values + (rows_of_words[word] * width);
    std::copy_n(own, width, sums);
    for (int64_t c = width; c < stored; ++c) sums[c % width] += Random(c).below(2) == 0 ? own[c] : -own[c];
  });
  return found;
}

}  // namespace sluice
