#include "table_dataset.hpp"

#include "label_cells.hpp"

namespace tables {

using namespace sluice;

std::vector<Option> source_options(const std::vector<Option>& own) {
  std::vector<Option> all{{"path", SLUICE_VALUE_PATH, nullptr,
                           "A CSV, JSON Lines, Parquet or .xlsx file, a pattern of shards, or a Hugging Face folder"}};
  all.insert(all.end(), own.begin(), own.end());
  all.insert(all.end(),
             {{"split", SLUICE_VALUE_STRING, "null", R"(Of a folder; by default "train", or "val" beside that)"},
              {"subset", SLUICE_VALUE_STRING, "null", "Of a folder whose README.md has several configs"},
              {"sheet", SLUICE_VALUE_STRING, "null", "Of a workbook that has several tables"},
              {"encoding", SLUICE_VALUE_STRING, "null",
               "Any name that iconv knows; by default UTF-8, or what a byte-order mark says"}});
  return all;
}

Source source_at(const Context& context) {
  const auto given = [&](const char* option) { return context.has(option) ? context.string(option) : std::string(); };
  return {.path = context.string("path"),
          .encoding = given("encoding"),
          .split = given("split"),
          .subset = given("subset"),
          .sheet = given("sheet"),
          .is_predicting = context.run().predicting != 0};
}

std::vector<Option> with_table_options(const std::vector<Option>& own) {
  std::vector<Option> all{
      {"label", SLUICE_VALUE_STRING, R"("label")", R"(The column to predict; "labels" takes several)"}};
  all.insert(all.end(), own.begin(), own.end());
  all.insert(all.end(),
             {{"labels", SLUICE_VALUE_STRINGS, "[]", R"(In place of "label": a column of 0 and 1 for each class)"},
              {"task", SLUICE_VALUE_STRING, R"("auto")", "auto takes text and small whole numbers as classes", 0, 0,
               "auto|classification|regression|multi_label"},
              {"label_separator", SLUICE_VALUE_STRING, "null",
               R"(What stands between a row's labels if it may have several, such as "|" or " ")"},
              ignore_label_option,
              keep_label_option,
              spellings_option,
              {"decimal", SLUICE_VALUE_STRING, "null", "The decimal mark; inferred by default", 0, 0, ".|,"},
              {"quotes", SLUICE_VALUE_BOOL, "true", "Quotes enclose a cell; with false they are just text"}});
  return source_options(all);
}

Source source_of(const Context& context, const std::string& known_column) {
  const std::vector<std::string> labels = label_columns(context);
  Source source = source_at(context);
  source.label = labels.size() == 1 ? labels[0] : "";
  source.known_column = known_column.empty() ? labels[0] : known_column;
  source.decimal = context.has("decimal") ? context.string("decimal")[0] : '\0';
  source.has_quotes = context.flag("quotes");
  source.ignored = IgnoredLabels(context.strings("ignore_label"));
  return source;
}

TableDataset::TableDataset(const Context& context, Source source)
    : run_(context.run()), sheet_(std::move(source)), targets_(*this, context, sheet_) {}

std::string TableDataset::column_to_train_with(const std::string& name) const {
  return run_.predicting != 0 ? sheet_.find(name) : sheet_.require(name);
}

std::string TableDataset::input_column(const char* option, const std::string& name, bool takes_photos) const {
  if (sheet_.find(name).empty()) throw BadInput(sheet_.lacking(name), "; name one of those as \"", option, '"');
  std::string column = sheet_.find(name);
  if (targets_.has_column(column)) throw BadInput(R"("label" and ")", option, "\" name the same column; change one");
  const std::string& content = sheet_.content(column);
  if (sheet_.has_lists(column) ||
      (!content.empty() && (!takes_photos || (content != "photos" && content != "bytes")))) {
    throw BadInput(sheet_.source().path, ": the column \"", column, "\" holds ", content.empty() ? "lists" : content,
                   "; name one of plain text ", takes_photos ? "or of photos " : "", "as \"", option, '"');
  }
  return column;
}

void TableDataset::skip_other_columns() {
  for (const std::string& name : sheet_.header()) {
    if (!targets_.has_column(name)) readings_[name] = Reading::skip;
  }
}

void TableDataset::read_rows(const std::string& id_column) {
  if (targets_.has_column(id_column)) throw BadInput(R"("label" and "id" name the same column; choose another id)");
  if (!id_column.empty()) readings_[id_column] = Reading::label_text;
  targets_.choose(readings_);
  parse();
  count = sheet_.rows();
  if (!id_column.empty()) ids = ids_in(sheet_, id_column);
}

void TableDataset::follow_training(const nlohmann::json& learnt, bool must_parse) {
  targets_.load(learnt);
  if (targets_.choose(readings_) || must_parse) parse();
  targets_.follow();
}

void TableDataset::parse() {
  try {
    sheet_.parse(readings_);
  } catch (const std::bad_alloc&) {
    throw Error(sheet_.source().path, ": ", out_of_memory);
  }
}

std::vector<std::string> ids_in(const Sheet& sheet, const std::string& name) {
  const Column& column = sheet.column(name);
  for (int64_t row = 0; row < sheet.rows(); ++row) {
    const double code = column.values[row];
    if (code == static_cast<double>(row)) continue;  // words are numbered as they first appear
    throw BadInput(
        sheet.place(row), ": the id ",
        std::isnan(code) ? "is empty" : text('"', column.words[static_cast<size_t>(code)], "\" is used twice"),
        "; give each row its own \"", column.name, '"');
  }
  return column.words;
}

void TableDataset::write_copy(const Cleaning& cleaning) {
  write_table_copy(sheet_, cleaning, cells_for(cleaning.labels, *this, targets_, sheet_));
}

std::vector<TableEdits> TableDataset::edits_of(std::span<const SplitCopy> splits) {
  std::vector<TableEdits> edits;
  for (const SplitCopy& split : splits) {
    const auto& own = split.as<TableDataset>();
    edits.push_back({&own.sheet_, &split.cleaning, cells_for(split.cleaning.labels, own, own.targets_, own.sheet_)});
  }
  return edits;
}

void TableDataset::write_splits(std::span<const SplitCopy> splits) { write_table_splits(edits_of(splits)); }

Fields TableDataset::fields_of(int64_t row, const std::vector<std::string>& first) {
  const Cells cells = sheet_.cells(row);
  const std::vector<std::string>& header = sheet_.header();
  Fields fields;
  fields.reserve(header.size());
  for (const std::string& name : first) fields.emplace_back(name, cells[sheet_.position(name)]);
  for (size_t i = 0; i < header.size(); ++i) {
    if (!header[i].empty() && std::ranges::count(first, header[i]) == 0 && !targets_.has_column(header[i]))
      fields.emplace_back(header[i], cells[i]);
  }
  return fields;
}

}  // namespace tables
