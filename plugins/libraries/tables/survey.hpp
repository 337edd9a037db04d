// What the columns of an unknown table hold, for `sluice audit`.
#pragma once

#include "audit/proposal.hpp"
#include "sheet.hpp"

namespace tables {

class Survey {
 public:
  /// Of the table that `path` is, or that it holds as a folder. Null if there is none.
  static std::unique_ptr<Survey> of(const std::filesystem::path& path, const audit::Request& request);
  Survey(const std::filesystem::path& table, audit::Request request);

  Sheet& sheet() { return sheet_; }
  /// Those that have a name and a value, and that the user has not set aside.
  const std::vector<const Column*>& columns() const { return columns_; }
  /// Refuses a name that the header lacks, as the value of `flag`.
  const Column& named(const std::string& name, const char* flag) const;

  /// The first column of file names with a photo's extension, or null.
  const Column* photo_names() const;
  /// The one or two columns to read as text. None, if this is a table of values or of photos.
  std::vector<const Column*> texts() const;
  /// The first column that is named like an id or numbers the rows, and differs in every row, or null.
  const Column* id() const;
  bool differs_in_every_row(const Column& column) const;

  /// Begins a proposal for `plugin` with the tables and the label, which is none of `inputs`. Refuses to guess among
  /// several columns.
  audit::Proposal propose(const char* plugin, audit::Fit fit, const std::vector<const Column*>& inputs) const;

 private:
  const Column& choose_label(const std::vector<const Column*>& inputs) const;
  void describe_label(const Column& label, audit::Proposal& proposal) const;

  audit::Request request_;
  Sheet sheet_;
  std::vector<const Column*> columns_;
};

}  // namespace tables
