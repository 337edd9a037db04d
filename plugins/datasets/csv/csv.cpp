#include <nlohmann/json.hpp>
#include <set>
#include <sluice/data.hpp>

#include "sheet.hpp"
#include "spelling.hpp"

namespace {

using namespace sluice;
using csv::Reading;

constexpr size_t max_categories = 10000;

/// What the training rows have taught about one column.
struct Feature {
  std::string name;
  bool is_text = false;
  double mean = 0;
  double deviation = 1;
  bool has_blanks = false;  ///< then a second input says whether the number was there
  std::vector<std::string> categories;

  int64_t width() const { return is_text ? std::ssize(categories) : has_blanks ? 2 : 1; }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Feature, name, is_text, mean, deviation, has_blanks, categories)

Feature learn(const csv::Column& column, std::span<const int64_t> rows) {
  Feature feature{.name = column.name, .is_text = column.is_text};
  std::vector<double> present;
  present.reserve(rows.size());
  for (const int64_t row : rows) {
    if (!std::isnan(column.values[row])) present.push_back(column.values[row]);
  }
  if (column.is_text) {
    std::vector<bool> used(column.words.size());
    for (const double code : present) used[static_cast<size_t>(code)] = true;
    for (size_t code = 0; code < used.size(); ++code) {
      if (used[code]) feature.categories.push_back(column.words[code]);
    }
    const std::string fix = R"(; name it as "id", or list it in "ignore")";
    if (feature.categories.size() > max_categories)
      throw BadInput("the column \"", column.name, "\" has more than the limit of ", max_categories, " categories",
                     fix);
    if (feature.categories.size() == rows.size() && rows.size() > 20)
      warn("the column \"", column.name, "\" differs in every row", fix);
    const auto is_amount = [](const std::string& word) { return word.find_first_of("0123456789") == 0; };
    if (feature.categories.size() > 10 && std::ranges::all_of(feature.categories, is_amount)) {
      warn("the column \"", column.name, "\" is taken as categories, such as \"", feature.categories[0],
           "\"; if it holds amounts, write them without units");
    }
    csv::warn_of_lookalikes(column.name, feature.categories);
    std::ranges::sort(feature.categories);
    return feature;
  }
  const double count = std::max(1.0, static_cast<double>(present.size()));
  feature.has_blanks = present.size() < rows.size();
  feature.mean = std::accumulate(present.begin(), present.end(), 0.0) / count;
  double squares = 0;
  for (const double value : present) squares += (value - feature.mean) * (value - feature.mean);
  if (!std::isfinite(squares))
    throw BadInput("the column \"", column.name, "\" holds numbers too large to scale; correct them");
  if (std::sqrt(squares / count) > std::abs(feature.mean) * 1e-12) feature.deviation = std::sqrt(squares / count);
  return feature;
}

/// Whole numbers are classes if they are few, or if they count up from 0 or 1 and repeat.
bool looks_like_classes(const csv::Column& column) {
  constexpr size_t few = 20;
  std::set<double> distinct;
  for (const double value : column.values) {
    if (std::isnan(value)) continue;
    if (value != std::floor(value) || distinct.size() > max_categories) return false;
    distinct.insert(value);
  }
  return distinct.size() <= few ||
         (*distinct.begin() >= 0 && *distinct.rbegin() <= static_cast<double>(distinct.size()) &&
          2 * distinct.size() <= column.values.size());
}

class Csv : public Dataset {
 public:
  explicit Csv(const Context& context)
      : sheet_(context.string("path"), context.string("label"),
               context.has("decimal") ? context.string("decimal")[0] : '\0'),
        label_(context.run().predicting != 0 ? sheet_.find(context.string("label"))
                                             : sheet_.require(context.string("label"))),
        asked_task_(context.string("task")) {
    for (const std::string& name : context.strings("categorical")) readings_[sheet_.require(name)] = Reading::text;
    for (const std::string& name : context.strings("ignore")) {
      readings_[context.run().predicting != 0 ? sheet_.find(name) : sheet_.require(name)] = Reading::skip;
    }
    const bool is_anonymous =
        !context.has("id") || (context.run().predicting != 0 && sheet_.find(context.string("id")).empty());
    if (!is_anonymous) readings_[id_ = sheet_.require(context.string("id"))] = Reading::label_text;
    if (label_ == id_ && !id_.empty()) throw BadInput(R"("label" and "id" name the same column; choose another id)");
    if (readings_.contains(label_) && !label_.empty()) readings_[label_] = Reading::label_text;
    if (asked_task_ == "regression" && !label_.empty()) readings_[label_] = Reading::number;
    sheet_.parse(readings_, label_);
    count = sheet_.rows();
    if (!id_.empty()) read_ids();
  }

  void fit(std::span<const int64_t> rows) {
    for (const csv::Column& column : sheet_.columns()) {
      if (column.name != label_ && column.name != id_ && !column.values.empty())
        features_.push_back(learn(column, rows));
    }
    if (asked_task_ == "auto" && !label_.empty()) {
      const csv::Column& column = sheet_.column(label_);
      asked_task_ = column.is_text || looks_like_classes(column) ? "classification" : "regression";
      if (!column.is_text)
        info("taking the numbers in \"", label_, "\" as ", asked_task_, "; set \"task\" if that is wrong");
    }
    bind();
  }

  std::string save() const {
    return nlohmann::json{{"format", 1}, {"task", asked_task_}, {"features", features_}}.dump();
  }

  void load(std::string_view bytes) {
    if (!inputs_.empty()) return;  // a resumed run has fitted the same rows again
    const nlohmann::json learnt = nlohmann::json::parse(bytes);
    asked_task_ = learnt.at("task");
    features_ = learnt.at("features");
    bool differs = false;
    for (const Feature& feature : features_) {
      const csv::Column& column = sheet_.column(sheet_.require(feature.name));
      readings_[column.name] = feature.is_text ? Reading::text : Reading::number;
      differs |= column.is_text != feature.is_text || column.values.empty();
    }
    if (asked_task_ == "regression" && !label_.empty()) {
      readings_[label_] = Reading::number;
      differs |= sheet_.column(label_).is_text;
    }
    if (differs) sheet_.parse(readings_, label_);
    bind();
  }

  void read(sluice_sample& sample) const {
    auto* out = allocate<float>(sample, sample.input, {width_});
    std::fill_n(out, width_, 0.0F);
    for (const auto& [feature, column, places] : inputs_) {
      const double value = column->values[sample.index];
      if (std::isnan(value)) {
        if (feature->has_blanks) out[1] = 1;
      } else if (!feature->is_text) {
        out[0] = static_cast<float>((value - feature->mean) / feature->deviation);
      } else if (const int64_t place = places[static_cast<size_t>(value)]; place >= 0) {
        out[place] = 1;
      }
      out += feature->width();
    }
    if (task == SLUICE_UNLABELLED) return;
    const double label = label_column_->values[sample.index];
    if (std::isnan(label)) throw BadInput(sheet_.place(sample.index), ": \"", label_, "\" is empty");
    if (task == SLUICE_REGRESSION) *allocate<float>(sample, sample.target, {1}) = static_cast<float>(label);
    if (task == SLUICE_CLASSIFICATION) sample.target = make_array(&labels[sample.index], {});
  }

  Fields show(int64_t row) const {
    Fields fields;
    for (const Input& input : inputs_) {
      const double value = input.column->values[row];
      fields.emplace_back(input.column->name, std::isnan(value)       ? ""
                                              : input.column->is_text ? input.column->words[static_cast<size_t>(value)]
                                                                      : text(value));
    }
    return fields;
  }

 private:
  struct Input {
    const Feature* feature;
    const csv::Column* column;
    std::vector<int64_t> places;  ///< of this file's words among the categories; -1 for one that training never saw
  };

  void read_ids() {
    const csv::Column& column = sheet_.column(id_);
    for (int64_t row = 0; row < count; ++row) {
      const double code = column.values[row];
      if (code == static_cast<double>(row)) continue;  // words are numbered as they first appear
      throw BadInput(
          sheet_.place(row), ": the id ",
          std::isnan(code) ? "is empty" : text('"', column.words[static_cast<size_t>(code)], "\" is used twice"),
          "; give each row its own");
    }
    ids = column.words;
  }

  void bind() {
    sheet_.forget_text();
    for (const Feature& feature : features_) {
      Input& input = inputs_.emplace_back(&feature, &sheet_.column(feature.name));
      for (const std::string& word : input.column->words) {
        const auto found = std::ranges::lower_bound(feature.categories, word);
        input.places.push_back(found != feature.categories.end() && *found == word ? found - feature.categories.begin()
                                                                                   : -1);
      }
      if (const auto unseen = std::ranges::find(input.places, -1); unseen != input.places.end()) {
        warn("the column \"", feature.name, "\" has categories that training did not, such as \"",
             input.column->words[unseen - input.places.begin()], "\"; they count as blank");
      }
      width_ += feature.width();
    }
    if (width_ == 0)
      throw BadInput("there is no column to learn from beside the label; check the file's separator and \"ignore\"");
    task = SLUICE_UNLABELLED;
    if (label_.empty()) return;
    label_column_ = &sheet_.column(label_);
    if (std::ranges::all_of(label_column_->values, [](double value) { return std::isnan(value); })) return;
    task = asked_task_ == "regression" ? SLUICE_REGRESSION : SLUICE_CLASSIFICATION;
    if (task == SLUICE_CLASSIFICATION) number_classes(*label_column_);
  }

  void number_classes(const csv::Column& column) {
    std::map<double, int64_t> numbers;
    for (const double value : column.values) {
      if (!std::isnan(value)) numbers.try_emplace(value);
    }
    std::vector<double> order;
    order.reserve(numbers.size());
    for (const auto& entry : numbers) order.push_back(entry.first);
    const auto name = [&](double value) {
      const bool whole = value == std::floor(value) && std::abs(value) < 0x1p53;
      return column.is_text ? column.words[static_cast<size_t>(value)]
             : whole        ? text(static_cast<int64_t>(value))
                            : text(value);
    };
    if (column.is_text) std::ranges::sort(order, {}, name);
    for (const double value : order) {
      numbers[value] = std::ssize(classes);
      classes.push_back(name(value));
    }
    csv::warn_of_lookalikes(column.name, classes);
    for (const double value : column.values) labels.push_back(std::isnan(value) ? -1 : numbers[value]);
  }

  csv::Sheet sheet_;
  std::string label_;
  std::string id_;
  std::string asked_task_;
  csv::Readings readings_;
  std::vector<Feature> features_;
  std::vector<Input> inputs_;
  const csv::Column* label_column_ = nullptr;
  int64_t width_ = 0;
};

}  // namespace

SLUICE_PLUGIN(Csv, .name = "csv",
              .help = "A table with a header row. Numbers are standardized and text becomes categories",
              .options = {
                  {"path", SLUICE_VALUE_PATH, nullptr, "The CSV file"},
                  {"label", SLUICE_VALUE_STRING, nullptr, "The column to predict"},
                  {"id", SLUICE_VALUE_STRING, "null", "The column that names each row; by default rows go by position"},
                  {"task", SLUICE_VALUE_STRING, R"("auto")", "auto takes text and small whole numbers as classes", 0, 0,
                   "auto|classification|regression"},
                  {"categorical", SLUICE_VALUE_STRINGS, "[]", "Columns whose numbers are codes, not amounts"},
                  {"ignore", SLUICE_VALUE_STRINGS, "[]", "Columns to leave out"},
                  {"decimal", SLUICE_VALUE_STRING, "null", "The decimal mark; inferred by default", 0, 0, ".|,"}})
