#include <nlohmann/json.hpp>

#include "features.hpp"
#include "inputs.hpp"
#include "proposal.hpp"
#include "states/format.hpp"
#include "tables/misfits.hpp"
#include "tables/table_dataset.hpp"

namespace csv {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Feature, name, is_text, mean, deviation, has_blanks, categories)
}  // namespace csv

namespace {

using namespace sluice;
using tables::Reading;

class Csv : public tables::TableDataset {
 public:
  static std::string propose(std::string_view request) { return csv::propose(request); }

  explicit Csv(const Context& context)
      : TableDataset(context, tables::source_of(context)), conversions_(context, sheet_) {
    for (const std::string& name : context.strings("categorical")) readings_[sheet_.require(name)] = Reading::text;
    for (const std::string& name : conversions_.numeric()) {
      if (targets_.has_column(name))
        throw BadInput(R"("numeric" names the label ")", name, R"("; set "task" to "regression" instead)");
      if (!readings_.emplace(name, Reading::text).second)
        throw BadInput(R"("numeric" and "categorical" both name ")", name, "\"; remove one");
    }
    for (const std::string& name : context.strings("ignore")) {
      const std::string column = column_to_train_with(name);
      readings_[column] = Reading::skip;
      if (!column.empty() && !targets_.has_column(column) && std::ranges::count(ignored_, column) == 0)
        ignored_.push_back(column);
    }
    if (context.has("id")) id_ = column_to_train_with(context.string("id"));
    read_rows(id_);
  }

  void fit(std::span<const int64_t> rows) {
    for (const std::string& name : sheet_.header()) pass_over_files(name);
    std::vector<const tables::Column*> columns;
    for (const tables::Column& column : sheet_.columns()) {
      if (!targets_.has_column(column.name) && column.name != id_ && !column.values.empty()) columns.push_back(&column);
    }
    for (const tables::Column* column : choose_inputs(sheet_, columns, readings_, conversions_))
      features_.push_back(csv::learn(*column, rows, targets_.spellings()));
    if (features_.empty()) refuse_lack_of_inputs();
    targets_.fit(readings_);
    bind();
  }

  std::string save() const {
    nlohmann::json learnt{{"format", states::format}, {"features", features_}};
    conversions_.save(learnt);
    targets_.save(learnt);
    return learnt.dump();
  }

  void load(std::string_view bytes) {
    if (!inputs_.empty()) return;  // a checkpoint repeats what the run has stored
    const nlohmann::json learnt = nlohmann::json::parse(bytes);
    states::refuse_newer(learnt);
    features_ = learnt.at("features");
    conversions_.load(learnt);
    bool differs = false;
    for (const csv::Feature& feature : features_) {
      const tables::Column& column = sheet_.column(sheet_.require(feature.name));
      if (!feature.is_text && !conversions_.converts(feature.name) && (column.is_text || column.misfits.count > 0))
        conversions_.expect_numbers(feature.name);
      const bool is_text = feature.is_text || conversions_.converts(feature.name);
      readings_[column.name] = is_text ? Reading::text : Reading::number;
      differs |= column.is_text != is_text || column.values.empty();
    }
    follow_training(learnt, differs);
    conversions_.apply(sheet_);
    for (const csv::Feature& feature : features_) {
      tables::refuse_misfits(sheet_, sheet_.column(feature.name), ", since the column held numbers in training");
      csv::refuse_other_categories(feature, sheet_, targets_.spellings());
    }
    bind();
  }

  void read(sluice_sample& sample) const {
    auto* out = allocate<float>(sample, sample.input, {width_});
    std::fill_n(out, width_, 0.0F);
    for (const csv::Input& input : inputs_) {
      input.encode(sample.index, out);
      out += input.feature->width();
    }
    targets_.read(sample);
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
    return {.target = targets_.identify(row), .input = std::as_bytes(std::span(row_bytes_.data(), out))};
  }

  /// Ignored columns come first, since a name or a note tells a person most about a row.
  Fields show(int64_t row) { return fields_of(row, ignored_); }

 private:
  [[noreturn]] static void refuse_lack_of_inputs() {
    throw BadInput("there is no column to learn from beside the label; check the file's separator and \"ignore\", ",
                   R"(or list an id in "numeric" or "categorical" if it is an input)");
  }

  void pass_over_files(const std::string& column) const {
    const std::string& content = sheet_.content(column);
    if (content.empty() || std::ranges::count(ignored_, column) > 0) return;
    if (content == "bytes") return info("leaving out the column \"", column, "\", which holds bytes");
    throw BadInput(sheet_.source().path, ": the column \"", column, "\" holds ", content, "; ",
                   content == "photos" ? R"(to learn from them, use the dataset "image_list", or )" : "",
                   R"(to learn from the other columns alone, list it in "ignore")");
  }

  void bind() {
    for (const csv::Feature& feature : features_) {
      const csv::Input& input = inputs_.emplace_back(feature, sheet_, targets_.spellings());
      size_t longest = sizeof(double);
      for (const std::string& word : input.column->words) longest = std::max(longest, word.size() + 1);
      row_bytes_.resize(row_bytes_.size() + longest);
      width_ += feature.width();
    }
    if (width_ == 0) refuse_lack_of_inputs();
    sheet_.forget_text();
  }

  csv::Conversions conversions_;
  std::string id_;
  std::vector<std::string> ignored_;
  std::vector<csv::Feature> features_;
  std::vector<csv::Input> inputs_;
  int64_t width_ = 0;
  std::vector<char> row_bytes_;  ///< room for the identity of the longest row
};

}  // namespace

SLUICE_PLUGIN(Csv, .name = "csv",
              .help = "A table with a header row. Numbers and dates are standardized, and words become categories",
              .options = tables::with_table_options(
                  {tables::id_option,
                   {"categorical", SLUICE_VALUE_STRINGS, "[]", "Columns whose numbers or dates are codes, not amounts"},
                   {"numeric", SLUICE_VALUE_STRINGS, "[]",
                    "Columns of amounts or dates, in which any other cell counts as blank"},
                   {"ignore", SLUICE_VALUE_STRINGS, "[]", "Columns to leave out"},
                   {"dates", SLUICE_VALUE_STRING, "null", "How to read 01/02/03, where the column does not tell", 0, 0,
                    "day_first|month_first|year_first"}}))
