#include "run/without_repeats.hpp"

#include <set>

namespace sluice {
namespace {

class RepeatFinder {
 public:
  explicit RepeatFinder(bool has_pass_at_each_step) : has_pass_at_each_step_(has_pass_at_each_step) {}

  void add(int64_t epoch, int64_t step, int64_t index, const int64_t* instance) {
    if (epoch != epoch_ || (has_pass_at_each_step_ && step != step_)) end_pass();
    is_by_design_ |= step != step_ && !in_pass_.empty();
    epoch_ = epoch;
    step_ = step;
    if (index >= std::ssize(seen_)) seen_.resize(index + 1);
    const bool is_new =
        instance == nullptr ? std::exchange(seen_[index], pass_) != pass_ : instances_.emplace(index, *instance).second;
    if (!is_new && !is_by_design_) in_pass_.push_back(row_);
    ++row_;
  }

  std::vector<int64_t> finish() {
    end_pass();
    return std::move(repeats_);
  }

 private:
  void end_pass() {
    if (!is_by_design_) repeats_.insert(repeats_.end(), in_pass_.begin(), in_pass_.end());
    in_pass_.clear();
    instances_.clear();
    is_by_design_ = false;
    ++pass_;
  }

  bool has_pass_at_each_step_;
  int64_t row_ = 0;
  int64_t epoch_ = -1;
  int64_t step_ = -1;
  int32_t pass_ = 1;
  std::vector<int32_t> seen_;  ///< by index: the last pass that had it
  std::set<std::pair<int64_t, int64_t>> instances_;
  bool is_by_design_ = false;
  std::vector<int64_t> in_pass_;
  std::vector<int64_t> repeats_;
};

}  // namespace

const std::vector<int64_t>& WithoutRepeats::repeats_in(const std::string& table) const {
  const auto [known, is_new] = repeats_.try_emplace(table);
  if (!is_new || !all_.has_columns(table, {"index"})) return known->second;
  RepeatFinder finder(!table.ends_with("/train"));
  all_.scan(table, {"index", "instance"}, [&](const Table& rows) {
    const auto* epoch = rows.at("epoch").values<int64_t>();
    const auto* step = rows.at("step").values<int64_t>();
    const auto* index = rows.at("index").values<int64_t>();
    const int64_t* instance = rows.find("instance") != nullptr ? rows.at("instance").values<int64_t>() : nullptr;
    for (int64_t i = 0; i < rows.rows; ++i)
      finder.add(epoch[i], step[i], index[i], instance != nullptr ? instance + i : nullptr);
  });
  return known->second = finder.finish();
}

TableLayout WithoutRepeats::layout(const std::string& table) const {
  TableLayout layout = all_.layout(table);
  layout.rows -= std::ssize(repeats_in(table));
  return layout;
}

void WithoutRepeats::scan(const std::string& table, const std::vector<std::string>& only, const Visit& visit) const {
  std::span<const int64_t> repeats = repeats_in(table);
  int64_t first = 0;
  all_.scan(table, only, [&](const Table& rows) {
    Table kept(rows.types());
    for (int64_t row = 0; row < rows.rows;) {
      const int64_t end = repeats.empty() ? rows.rows : std::min(rows.rows, repeats.front() - first);
      for (size_t c = 0; c < kept.columns.size(); ++c)
        kept.columns[c].append(rows.columns[c].bytes.data() + (row * kept.columns[c].row_bytes()), end - row);
      kept.rows += end - row;
      if (end < rows.rows) repeats = repeats.subspan(1);
      row = end + 1;
    }
    first += rows.rows;
    if (kept.rows > 0) visit(kept);
  });
}

}  // namespace sluice
