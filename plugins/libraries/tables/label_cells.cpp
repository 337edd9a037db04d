#include "label_cells.hpp"

#include "labels/sample_classes.hpp"
#include "printed_lists.hpp"

namespace tables {
namespace {

using ClassNames = std::set<std::string>;
using Row = NewCells::mapped_type;

class LabelSpeller {
 public:
  LabelSpeller(const sluice::Dataset& dataset, const Targets& targets, const Sheet& sheet)
      : dataset_(dataset), targets_(targets), sheet_(sheet), columns_(targets.columns()) {
    if (dataset.task == SLUICE_REGRESSION) return;
    const Column* column = columns_.size() == 1 ? &sheet.column(columns_[0]) : nullptr;
    const bool is_spelt = column != nullptr && column->is_text;
    const std::vector<int64_t> uses = is_spelt ? rows_of_words(*column) : std::vector<int64_t>();
    // The class's own name is best, and else the commonest spelling.
    const auto merit = [&](int64_t row, const ClassNames& classes) {
      if (!is_spelt || std::isnan(column->values[row])) return int64_t{0};
      const auto word = static_cast<size_t>(column->values[row]);
      return classes.size() == 1 && classes.contains(column->words[word]) ? INT64_MAX : uses[word];
    };
    for (int64_t row = 0; row < dataset.count; ++row) {
      const std::optional<ClassNames> classes = classes_of(row);
      if (!classes) continue;
      int64_t& model = model_rows_.try_emplace(*classes, row).first->second;
      if (merit(row, *classes) > merit(model, *classes)) model = row;
    }
  }

  Row cells(int64_t row, const sluice::Cleaning::Label& label) const {
    if (dataset_.task == SLUICE_REGRESSION) return {{columns_[0], {.value = amount(label.values.at(0))}}};
    const ClassNames wanted(label.classes.begin(), label.classes.end());
    if (columns_.size() > 1) return flags(row, wanted);
    // Each shard may number the declared classes in its own way.
    if (model_rows_.contains(wanted) && sheet_.declared_classes(columns_[0]).empty())
      return {{columns_[0], {.like_row = model_rows_.at(wanted)}}};
    if (dataset_.task == SLUICE_CLASSIFICATION) return {{columns_[0], {.value = label.classes.at(0)}}};
    return {{columns_[0], {.value = listing(row, label.classes)}}};
  }

 private:
  /// Nothing for a row without a label.
  std::optional<ClassNames> classes_of(int64_t row) const {
    if (sluice::is_unlabelled(dataset_, row)) return std::nullopt;
    ClassNames names;
    if (dataset_.task == SLUICE_MULTI_LABEL) {
      for (const int32_t member : targets_.sets().of(row)) names.insert(dataset_.classes[member]);
      return names;
    }
    if (dataset_.labels[row] == sluice::no_class) return std::nullopt;
    return ClassNames{dataset_.classes[dataset_.labels[row]]};
  }

  static nlohmann::json amount(double value) {
    return sluice::is_whole(value) ? nlohmann::json(static_cast<int64_t>(value)) : nlohmann::json(value);
  }

  void require_known(int64_t row, const ClassNames& wanted) const {
    for (const std::string& name : wanted) {
      if (std::ranges::count(dataset_.classes, name) > 0) continue;
      throw sluice::BadInput(sheet_.place(row), ": its new class \"", name,
                             "\" has no place among this table's labels; add one, or restore the sample");
    }
  }

  /// With a column for each class, only those cells that must change.
  Row flags(int64_t row, const ClassNames& wanted) const {
    require_known(row, wanted);
    const std::optional<ClassNames> old = classes_of(row);
    Row changes;
    for (size_t i = 0; i < columns_.size(); ++i) {
      const std::string& name = dataset_.classes[i];
      const bool applies = wanted.contains(name);
      if (old && old->contains(name) == applies) continue;
      const auto alike =
          std::ranges::find_if(model_rows_, [&](const auto& known) { return known.first.contains(name) == applies; });
      changes[columns_[i]] =
          alike != model_rows_.end() ? NewCell{.like_row = alike->second} : NewCell{.value = applies ? 1 : 0};
    }
    return changes;
  }

  /// Several labels in one cell.
  nlohmann::json listing(int64_t row, std::vector<std::string> items) const {
    if (targets_.lists_flags()) {
      const ClassNames wanted(items.begin(), items.end());
      require_known(row, wanted);
      items.clear();
      for (const std::string& name : dataset_.classes) items.emplace_back(wanted.contains(name) ? "1" : "0");
    }
    const std::vector<std::string>& cells = sheet_.column(columns_[0]).words;
    const std::string& separator = targets_.separator();
    const auto telling = [&](const std::string& cell) {
      const bool is_a_list = enclosure_of(cell) && (cell[0] == '[' || separator.empty() || is_surely_a_list(cell));
      return is_a_list ? std::min<size_t>(items_of_printed_list(cell).size(), 2) : 0;
    };
    auto example = std::ranges::max_element(cells, {}, telling);
    if (example != cells.end() && telling(*example) == 0) example = cells.end();
    const bool can_join = items.empty() ? !sheet_.source().ignored.has("") : items.size() == 1 || !separator.empty();
    const bool is_bracketed =
        example != cells.end() && (separator.empty() || example->find(']' + separator) == std::string::npos);
    if (can_join && !is_bracketed && !sheet_.has_lists(columns_[0])) {
      std::string joined;
      for (const std::string& item : items) joined += (joined.empty() ? "" : separator) + item;
      return joined;
    }
    const nlohmann::json list = typed_like(items, is_bracketed ? *example : "");
    return sheet_.has_lists(columns_[0]) ? list : nlohmann::json(printed_like(list, is_bracketed ? *example : "[]"));
  }

  /// Numbers stay numbers where the file's lists have no quotes.
  static nlohmann::json typed_like(const std::vector<std::string>& items, const std::string& example) {
    const bool has_numbers = !example.empty() && example.find_first_of("\"'") == std::string::npos;
    nlohmann::json list = nlohmann::json::array();
    for (const std::string& item : items) {
      const nlohmann::json number = nlohmann::json::parse(has_numbers ? item : "", nullptr, false);
      list.push_back(number.is_number() ? number : nlohmann::json(item));
    }
    return list;
  }

  /// With the example's brackets, quotes and commas.
  static std::string printed_like(const nlohmann::json& list, const std::string& example) {
    const Enclosure around = enclosure_of(example).value();
    const size_t quote = example.find_first_of("\"'", around.opener.size());
    const bool is_bare = quote == std::string::npos && around.opener == "{";
    const bool is_numpys = example.find(',') == std::string::npos && items_of_printed_list(example).size() > 1;
    const char* comma = is_numpys ? " " : is_bare && example.find(", ") == std::string::npos ? "," : ", ";
    std::string printed;
    for (const nlohmann::json& item : list) {
      std::string word = item.dump();
      if (quote != std::string::npos && example[quote] == '\'' && word.find_first_of("'\\") == std::string::npos)
        std::ranges::replace(word, '"', '\'');
      if (is_bare && word.find_first_of(" ,\\") == std::string::npos) std::erase(word, '"');
      printed += (printed.empty() ? "" : comma) + word;
    }
    return sluice::text(around.opener, printed, around.opener == "(" && list.size() == 1 ? "," : "", around.closer);
  }

  const sluice::Dataset& dataset_;
  const Targets& targets_;
  const Sheet& sheet_;
  const std::vector<std::string>& columns_;
  std::map<ClassNames, int64_t> model_rows_;  ///< one for each label that the table has
};

}  // namespace

NewCells cells_for(const std::map<int64_t, sluice::Cleaning::Label>& labels, const sluice::Dataset& dataset,
                   const Targets& targets, const Sheet& sheet) {
  const LabelSpeller speller(dataset, targets, sheet);
  NewCells cells;
  for (const auto& [row, label] : labels) cells[row] = speller.cells(row, label);
  return cells;
}

}  // namespace tables
