// A table whose rows are sentences, with a list of words and a list of tags.
#pragma once

#include "sentences.hpp"
#include "tables/table_copy.hpp"

namespace tags {

/// Of a JSON array, of a list as Python prints it, or else of a text with spaces between them. A null is "".
std::vector<std::string> items_in(std::string_view cell);

/// Which columns hold what, going by the names and the first rows of a sheet that has been parsed.
struct ListColumns {
  ListColumns(tables::Sheet& sheet, const Columns& named);

  std::string words;              ///< or ""
  std::vector<std::string> tags;  ///< several if that is ambiguous
  bool are_aligned = false;       ///< those have an item for each word
};

class ListFile : public SentenceFile {
 public:
  ListFile(const tables::Source& source, Columns named) : sheet_(source), named_(std::move(named)) {}

  Sentences read() override;
  sluice::Fields other_fields(int64_t row) override;
  void write_copy(const sluice::Cleaning& cleaning, const NewTags& changes) override;
  tables::TableEdits edits(const sluice::Cleaning& cleaning, const NewTags& changes);

 private:
  std::string cell(int64_t row, const std::string& column);
  void choose_columns();
  /// In the form that the cell had.
  nlohmann::json edited_cell(int64_t row, const std::map<int64_t, std::string>& changes);

  tables::Sheet sheet_;
  Columns named_;
  std::string words_;
  std::string tags_;  ///< or ""
};

}  // namespace tags
