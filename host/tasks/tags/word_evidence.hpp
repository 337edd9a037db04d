// A split's words as if each were a sample with one class, so that the judges of classes can judge them.
#pragma once

#include "tasks/ranking.hpp"

namespace sluice {

/// Words are numbered through all sentences, up to each one's last recorded word.
class WordEvidence : Rows {
 public:
  explicit WordEvidence(const Evidence& sentences);
  WordEvidence(const WordEvidence&) = delete;
  WordEvidence& operator=(const WordEvidence&) = delete;

  /// Its candidates are the recorded words of the sentences that are candidates. It lasts as long as this does.
  const Evidence& words() const { return *words_; }
  /// Each sentence's first word, and then the number of all.
  const std::vector<int64_t>& starts() const { return starts_; }
  /// For a validation set; else null.
  const WordEvidence* training() const { return training_.get(); }

 private:
  TableLayout layout(const std::string& table) const override;
  void scan(const std::string& table, const std::vector<std::string>& only, const Visit& visit) const override;
  std::vector<bool> find_words();
  void take_changes();
  std::optional<Embeddings> read_embeddings() const;

  const Evidence& sentences_;
  std::vector<int64_t> starts_;
  std::unique_ptr<WordEvidence> training_;
  std::shared_ptr<Evidence> words_;
};

}  // namespace sluice
