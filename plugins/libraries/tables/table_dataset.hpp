// What the datasets that read a table have in common: its rows, their ids and their labels.
#pragma once

#include "table_copy.hpp"
#include "targets.hpp"

namespace tables {

/// The options that source_at reads: "path" before `own`, and the others after.
std::vector<sluice::Option> source_options(const std::vector<sluice::Option>& own = {});
/// For a dataset that reads the table's labels by itself.
Source source_at(const sluice::Context& context);

/// Declares the options that TableDataset reads: "path" before `own`, and the others after.
std::vector<sluice::Option> with_table_options(const std::vector<sluice::Option>& own);

inline constexpr sluice::Option id_option{"id", SLUICE_VALUE_STRING, "null",
                                          "The column that names each row; by default rows go by position"};

/// Every file of the dataset has `known_column`; by default that is the label.
Source source_of(const sluice::Context& context, const std::string& known_column = "");

/// Each row's cell in a column that was parsed as label_text. Refuses one that is empty or used twice.
std::vector<std::string> ids_in(const Sheet& sheet, const std::string& name);

class TableDataset : public sluice::Dataset {
 public:
  void write_copy(const sluice::Cleaning& cleaning);
  static void write_splits(std::span<const sluice::SplitCopy> splits);

 protected:
  TableDataset(const sluice::Context& context, Source source);

  /// The header's spelling of a column that prediction can do without, or "".
  std::string column_to_train_with(const std::string& name) const;
  /// Refuses a column for the option `option` that holds the labels or lists, or that the header lacks. It may hold
  /// no files either, other than photos if it `takes_photos`.
  std::string input_column(const char* option, const std::string& name, bool takes_photos = false) const;
  /// Says that only the labels and the ids are wanted from the parse.
  void skip_other_columns();

  /// Parses the sheet as `readings_` say, counts the rows, and takes their ids from `id_column` unless that is "".
  void read_rows(const std::string& id_column);
  /// Takes over the labels that training saved. `must_parse` says that the readings of other columns have changed.
  void follow_training(const nlohmann::json& learnt, bool must_parse = false);

  /// A row's cells as they are written, without its labels: those of the columns `first`, then the others.
  sluice::Fields fields_of(int64_t row, const std::vector<std::string>& first);

  static std::vector<TableEdits> edits_of(std::span<const sluice::SplitCopy> splits);

  const sluice_run& run_;
  Sheet sheet_;
  Readings readings_;
  Targets targets_;

 private:
  void parse();
};

}  // namespace tables
