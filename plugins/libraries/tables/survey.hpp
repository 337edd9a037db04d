// What the columns of an unknown table hold, for `sluice audit`.
#pragma once

#include "audit/proposal.hpp"
#include "sheet.hpp"

namespace tables {

/// A file, a pattern, or a folder with one of its splits.
struct TablePath {
  std::string path;
  std::string split;
};

class Survey {
 public:
  /// Of the table that `path` is, or that it holds as a folder. Null if there is none.
  static std::unique_ptr<Survey> of(const std::filesystem::path& path, const audit::Request& request);
  Survey(const TablePath& table, audit::Request request);

  Sheet& sheet() { return sheet_; }
  /// Those that have a name and a value, and that the user has not set aside. Columns of files are not among them.
  const std::vector<const Column*>& columns() const { return columns_; }
  /// Refuses a name that the header lacks, as the value of `flag`.
  const Column& named(const std::string& name, const char* flag) const;

  /// The first column of file names with a photo's extension, or null.
  const Column* photo_names() const;
  /// The columns that hold the photos themselves.
  std::vector<std::string> packed_photos() const;
  bool has_photos() const { return photo_names() != nullptr || !packed_photos().empty(); }
  /// The one or two columns to read as text. None, if this is a table of values or of photos.
  std::vector<const Column*> texts() const;
  /// The first column that is named like an id or numbers the rows, and differs in every row, or null.
  const Column* id() const;
  bool differs_in_every_row(const Column& column) const;

  /// Begins a proposal for `plugin` with the tables, and how to read them.
  audit::Proposal locate(const char* plugin, audit::Fit fit) const;
  /// The same with the label, which is none of `inputs`. Refuses to guess among several columns.
  audit::Proposal propose(const char* plugin, audit::Fit fit, const std::vector<const Column*>& inputs);
  /// Once there is a proposal.
  const std::vector<const Column*>& labels() const { return labels_; }

 private:
  bool is_set_aside(const std::string& column) const;
  void refuse_other_kinds() const;
  /// Whether a split of the same folder has the columns that this one has, and labels in them.
  bool can_validate(const std::string& split) const;
  void add_splits(audit::Proposal& proposal) const;
  std::vector<const Column*> choose_labels(const std::vector<const Column*>& inputs) const;
  void describe_label(audit::Proposal& proposal);
  void describe_label_columns(audit::Proposal& proposal);

  audit::Request request_;
  Sheet sheet_;
  std::vector<const Column*> columns_;
  std::vector<const Column*> labels_;
};

/// The first of them, for a message.
std::vector<std::string> names_of(const std::vector<const Column*>& columns);

}  // namespace tables
