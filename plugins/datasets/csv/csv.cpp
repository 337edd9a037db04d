#include <nlohmann/json.hpp>
#include <sluice/data.hpp>

#include "classes.hpp"
#include "features.hpp"
#include "labels/sample_classes.hpp"
#include "misfits.hpp"
#include "spelling.hpp"

namespace csv {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Feature, name, is_text, mean, deviation, has_blanks, categories)
}  // namespace csv

namespace {

using namespace sluice;
using csv::Reading;

csv::Source source_of(const Context& context) {
  return {.path = context.string("path"),
          .label = context.string("label"),
          .encoding = context.has("encoding") ? context.string("encoding") : "",
          .decimal = context.has("decimal") ? context.string("decimal")[0] : '\0',
          .ignored = IgnoredLabels(context.strings("ignore_label"))};
}

std::string cell_of(const csv::Column& column, int64_t row) {
  const double value = column.values[row];
  if (std::isnan(value)) return "";
  return column.is_text ? column.words[static_cast<size_t>(value)] : label_name(value);
}

class Csv : public Dataset {
 public:
  explicit Csv(const Context& context)
      : run_(context.run()),
        sheet_(source_of(context)),
        label_(column_to_train_with(context.string("label"))),
        asked_task_(context.string("task")) {
    for (const std::string& name : context.strings("categorical")) readings_[sheet_.require(name)] = Reading::text;
    for (const std::string& name : context.strings("ignore")) readings_[column_to_train_with(name)] = Reading::skip;
    if (context.has("id")) id_ = column_to_train_with(context.string("id"));
    if (!id_.empty()) readings_[id_] = Reading::label_text;
    if (label_ == id_ && !id_.empty()) throw BadInput(R"("label" and "id" name the same column; choose another id)");
    if (readings_.contains(label_) && !label_.empty()) readings_[label_] = Reading::label_text;
    if (asked_task_ == "regression" && !label_.empty()) readings_[label_] = Reading::number;
    parse();
    count = sheet_.rows();
    if (!id_.empty()) read_ids();
  }

  void fit(std::span<const int64_t> rows) {
    for (const csv::Column& column : sheet_.columns()) {
      if (column.name == label_ || column.name == id_ || column.values.empty()) continue;
      require_one_type(column, R"(, or list the column in "categorical" or "ignore")");
      features_.push_back(csv::learn(column, rows));
    }
    if (asked_task_ == "auto" && !label_.empty()) choose_task();
    bind(run_.data_rules > 0 ? csv::own_classes : csv::classes_by_value);
    if (task != SLUICE_CLASSIFICATION || run_.data_rules == 0) return;
    trained_classes_ = classes;
    check_that_classes_repeat();
  }

  std::string save() const {
    nlohmann::json learnt{{"format", 1}, {"task", asked_task_}, {"features", features_}};
    if (!trained_classes_.empty()) learnt["classes"] = trained_classes_;
    return learnt.dump();
  }

  void load(std::string_view bytes) {
    if (!inputs_.empty()) return;  // a checkpoint repeats what the run has stored
    const nlohmann::json learnt = nlohmann::json::parse(bytes);
    asked_task_ = learnt.at("task");
    features_ = learnt.at("features");
    trained_classes_ = learnt.value("classes", trained_classes_);
    bool differs = false;
    for (const csv::Feature& feature : features_) {
      const csv::Column& column = sheet_.column(sheet_.require(feature.name));
      readings_[column.name] = feature.is_text ? Reading::text : Reading::number;
      differs |= column.is_text != feature.is_text || column.values.empty();
    }
    if (asked_task_ == "regression" && !label_.empty()) {
      readings_[label_] = Reading::number;
      differs |= sheet_.column(label_).is_text;
    }
    if (differs) parse();
    for (const csv::Feature& feature : features_)
      csv::refuse_misfits(sheet_, sheet_.column(feature.name), ", since the column held numbers in training");
    bind([&](const csv::Sheet& sheet) {
      return trained_classes_.empty() ? csv::classes_by_value(sheet) : csv::matched_classes(sheet, trained_classes_);
    });
  }

  void read(sluice_sample& sample) const {
    auto* out = allocate<float>(sample, sample.input, {width_});
    std::fill_n(out, width_, 0.0F);
    for (const csv::Input& input : inputs_) {
      input.encode(sample.index, out);
      out += input.feature->width();
    }
    if (task == SLUICE_UNLABELLED) return;
    if (lacks_label(sample.index) && !is_unlabelled(*this, sample.index)) {
      throw BadInput(sheet_.place(sample.index), ": \"", label_,
                     R"(" is empty; set "ignore_label" to "" to leave out such rows)");
    }
    if (task == SLUICE_CLASSIFICATION) {
      sample.target = make_array(&labels[sample.index], {});
      return;
    }
    const double amount = is_unlabelled(*this, sample.index) ? 0 : amounts_[sample.index];
    if (std::abs(amount) > std::numeric_limits<float>::max())
      throw BadInput(sheet_.place(sample.index), ": the label ", amount, " is too large for a 32-bit number");
    *allocate<float>(sample, sample.target, {1}) = static_cast<float>(amount);
  }

  Identity identify(int64_t row) {
    char* out = row_bytes_.data();
    for (const csv::Input& input : inputs_) {
      const double value = input.column->values[row];
      if (!input.column->is_text) {
        std::memcpy(out, &value, sizeof value);
        out += sizeof value;
        continue;
      }
      if (!std::isnan(value)) out = std::ranges::copy(input.column->words[static_cast<size_t>(value)], out).out;
      *out++ = '\0';
    }
    Identity identity{.target = class_identity(*this, row), .input = std::as_bytes(std::span(row_bytes_.data(), out))};
    if (task == SLUICE_REGRESSION && !lacks_label(row)) identity.target = std::as_bytes(amounts_.subspan(row, 1));
    return identity;
  }

  /// Ignored columns are shown too, since a name or a note tells a person most about a row.
  Fields show(int64_t row) {
    if (!ignored_columns_) ignored_columns_ = read_ignored_columns();
    Fields fields;
    for (const csv::Column& column : *ignored_columns_) fields.emplace_back(column.name, cell_of(column, row));
    for (const csv::Input& input : inputs_) fields.emplace_back(input.column->name, cell_of(*input.column, row));
    return fields;
  }

 private:
  /// The header's spelling of a column that prediction can do without, or "".
  std::string column_to_train_with(const std::string& name) const {
    return run_.predicting != 0 ? sheet_.find(name) : sheet_.require(name);
  }

  void parse() {
    try {
      sheet_.parse(readings_);
    } catch (const std::bad_alloc&) {
      throw Error(sheet_.source().path, ": ", out_of_memory);
    }
  }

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

  void require_one_type(const csv::Column& column, std::string_view fix) const {
    csv::refuse_misfits(sheet_, column, fix);
    if (column.is_text && !readings_.contains(column.name) && run_.data_rules > 0)
      csv::check_for_amounts(sheet_, column, fix);
  }

  void choose_task() {
    const csv::Column& column = sheet_.column(label_);
    require_one_type(column, R"(, name what means "no label" in "ignore_label", or set "task" to "classification")");
    asked_task_ = column.is_text || csv::looks_like_classes(column) ? "classification" : "regression";
    if (!column.is_text)
      info("taking the numbers in \"", label_, "\" as ", asked_task_, "; set \"task\" if that is wrong");
  }

  void check_that_classes_repeat() const {
    if (!classes_hardly_repeat(*this)) return;
    const std::string cause =
        text(sheet_.source().path, ": the label column \"", label_, "\" has ", classes.size(), " different values in ",
             count, " rows, such as \"", classes[0], "\", so many classes have one sample to learn from; ",
             R"(name another column as "label", or for amounts write plain numbers and set "task" to "regression")");
    if (classes.size() > csv::max_categories) throw BadInput(cause);
    warn(cause);
  }

  template <class FindClasses>
  void bind(const FindClasses& find_classes) {
    for (const csv::Feature& feature : features_) {
      const csv::Input& input = inputs_.emplace_back(feature, sheet_);
      size_t longest = sizeof(double);
      for (const std::string& word : input.column->words) longest = std::max(longest, word.size() + 1);
      row_bytes_.resize(row_bytes_.size() + longest);
      width_ += feature.width();
    }
    if (width_ == 0)
      throw BadInput("there is no column to learn from beside the label; check the file's separator and \"ignore\"");
    if (label_.empty()) {
      task = SLUICE_UNLABELLED;
    } else if (asked_task_ == "regression") {
      task = SLUICE_REGRESSION;
      take_amounts();
    } else {
      csv::Classes found = find_classes(sheet_);
      classes = std::move(found.names);
      labels = std::move(found.labels);
      csv::warn_of_lookalikes(label_, classes);
    }
    if (!label_.empty()) mark_rows_without_label();
    sheet_.forget_text();
  }

  void take_amounts() {
    const csv::Column& column = sheet_.column(label_);
    amounts_ = column.values;
    if (run_.predicting == 0) {
      csv::refuse_misfits(sheet_, column, R"(, or name what means "no label" in "ignore_label")");
    } else if (column.misfits.count > 0) {
      warn(sheet_.place(column.misfits.row), ": the label \"", column.misfits.cell,
           "\" is not a number; such labels count as none");
    }
    const IgnoredLabels& ignored = sheet_.source().ignored;
    MarkerSearch search;
    for (int64_t row = 0; row < count; ++row) {
      if (ignored.has(amounts_[row])) {
        mark_unlabelled(*this, row);
      } else {
        search.note(amounts_[row]);
      }
    }
    search.warn_if_found(text(sheet_.source().path, ", column \"", label_, '"'));
  }

  bool lacks_label(int64_t row) const {
    return task == SLUICE_REGRESSION ? std::isnan(amounts_[row]) : labels[row] == no_class;
  }

  void mark_rows_without_label() {
    for (const int64_t row : sheet_.ignored_rows()) mark_unlabelled(*this, row);
    const IgnoredLabels& ignored = sheet_.source().ignored;
    const bool allows_blanks =
        run_.predicting != 0 || ignored.has("") || (!sheet_.column(label_).is_text && ignored.has("nan"));
    int64_t blanks = 0;
    for (int64_t row = 0; row < count; ++row) {
      if (!lacks_label(row)) continue;
      ++blanks;
      if (allows_blanks) mark_unlabelled(*this, row);
    }
    if (blanks == count && sheet_.ignored_rows().empty() && run_.predicting == 0) {
      throw BadInput(sheet_.source().path, ": the label column \"", label_,
                     R"(" is empty in every row; fill it in, or name another as "label")");
    }
    within(sheet_.source().path, [&] { require_a_label(*this, run_); });
  }

  /// Training has no use for them, so they cost a second reading, and only when they are shown.
  std::vector<csv::Column> read_ignored_columns() const {
    csv::Readings wanted;
    for (const std::string& name : sheet_.header()) {
      const bool is_ignored = !name.empty() && sheet_.column(name).values.empty();
      wanted[name] = is_ignored ? Reading::label_text : Reading::skip;
    }
    const auto is_wanted = [](const auto& entry) { return entry.second != Reading::skip; };
    if (std::ranges::none_of(wanted, is_wanted)) return {};
    if (!sheet_.header()[0].empty() && sheet_.column(sheet_.header()[0]).is_text)
      wanted[sheet_.header()[0]] = Reading::label_text;  // it tells a category "Total" from a row of totals
    csv::Sheet again(sheet_.source());
    again.parse(wanted);
    if (again.rows() != count || again.header() != sheet_.header())
      throw Error(sheet_.source().path, ": changed while it was being read; try again");
    std::vector<csv::Column> columns;
    for (const csv::Column& column : again.columns()) {
      if (!column.values.empty() && sheet_.column(column.name).values.empty()) columns.push_back(column);
    }
    return columns;
  }

  const sluice_run& run_;
  csv::Sheet sheet_;
  std::string label_;
  std::string id_;
  std::string asked_task_;
  csv::Readings readings_;
  std::vector<csv::Feature> features_;
  std::vector<std::string> trained_classes_;  ///< empty under data rules 0
  std::vector<csv::Input> inputs_;
  int64_t width_ = 0;
  std::span<const double> amounts_;  ///< a regression's labels
  std::vector<char> row_bytes_;      ///< room for the identity of the longest row
  std::optional<std::vector<csv::Column>> ignored_columns_;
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
                  {"decimal", SLUICE_VALUE_STRING, "null", "The decimal mark; inferred by default", 0, 0, ".|,"},
                  {"encoding", SLUICE_VALUE_STRING, "null",
                   "Any name that iconv knows; by default UTF-8, UTF-16 or else Windows-1252"},
                  ignore_label_option})
