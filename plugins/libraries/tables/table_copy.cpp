#include "table_copy.hpp"

#include "dataset_folder.hpp"
#include "folders/patterns.hpp"
#include "python/python.hpp"
#include "text_copy.hpp"

namespace tables {
namespace {

/// By file, and then by the workbook's sheet or "". Training and validation may read the same one.
using EditedFiles = std::map<std::string, std::map<std::string, FileEdits>>;

void add_edits(const TableEdits& table, EditedFiles& files) {
  const Sheet& sheet = *table.sheet;
  const std::vector<std::string>& paths = sheet.location().files;
  std::vector<FileEdits*> of_file;
  for (size_t file = 0; file < paths.size(); ++file) {
    FileEdits* edits = of_file.emplace_back(&files[paths[file]][sheet.worksheet()]);
    edits->sheet = &sheet;
    edits->rows = sheet.first_row_of(file + 1) - sheet.first_row_of(file);
  }
  const auto in_file = [&](int64_t row) { return row - sheet.first_row_of(sheet.file_of(row)); };
  for (const int64_t row : table.cleaning->discarded) of_file[sheet.file_of(row)]->discarded.insert(in_file(row));
  for (const auto& [row, changes] : table.cells) {
    for (const auto& [column, cell] : changes) {
      FileEdits::Cell own{.value = cell.value};
      if (cell.like_row) own.like.emplace(paths[sheet.file_of(*cell.like_row)], in_file(*cell.like_row));
      const FileEdits::Cell& known =
          of_file[sheet.file_of(row)]->cells[in_file(row)].emplace(column, own).first->second;
      if (known.like == own.like && known.value == own.value) continue;
      throw sluice::BadInput(sheet.place(row), ": is read for both training and validation, whose edits of it differ; ",
                             "restore it in one of them with sluice curate");
    }
  }
}

/// As arrow_copy.py and workbook.py take them.
nlohmann::json listed(const FileEdits& edits) {
  nlohmann::json cells = nlohmann::json::array();
  for (const auto& [row, changes] : edits.cells) {
    for (const auto& [column, cell] : changes) {
      cells.push_back({{"row", row}, {"column", column}, {"value", cell.value}});
      if (cell.like) cells.back()["like"] = *cell.like;
    }
  }
  return {{"discarded", edits.discarded}, {"cells", cells}};
}

void copy_workbook(const std::string& path, const std::map<std::string, FileEdits>& sheets, const fs::path& output) {
  nlohmann::json tables = nlohmann::json::array();
  for (const auto& [name, edits] : sheets) {
    const Source& source = edits.sheet->source();
    tables.push_back(listed(edits));
    tables.back().update({{"sheet", source.sheet}, {"known_column", source.known_column}});
  }
  sluice::python::run("workbook", {{"step", "copy"}, {"path", path}, {"output", output}, {"tables", tables}});
}

void write_files(EditedFiles& files, const copying::Mirror& mirror) {
  std::map<DeclaredClasses, nlohmann::json> for_arrow;
  for (auto& [path, sheets] : files) {
    bool is_edited = false;
    for (auto& [name, edits] : sheets) {
      for (const int64_t row : edits.discarded) edits.cells.erase(row);
      is_edited = is_edited || !edits.discarded.empty() || !edits.cells.empty();
    }
    const FileEdits& edits = sheets.begin()->second;
    if (!is_edited) {
      mirror.keep(path);
    } else if (is_arrow(path)) {
      nlohmann::json file = listed(edits);
      file.update({{"path", path}, {"output", mirror.copy_of(path)}});
      for_arrow[edits.sheet->location().classes].push_back(std::move(file));
    } else if (format_of(path) == Format::workbook) {
      copy_workbook(path, sheets, mirror.copy_of(path));
    } else {
      copy_text_file(path, edits, mirror.copy_of(path));
    }
  }
  for (const auto& [classes, listing] : for_arrow)
    sluice::python::run("arrow_copy", {{"files", listing}, {"declared", classes}});
}

Discards discards_in(const EditedFiles& files) {
  Discards discards;
  for (const auto& [path, sheets] : files) {
    for (const auto& [name, edits] : sheets) discards[fs::path(path).lexically_normal()] += std::ssize(edits.discarded);
  }
  return discards;
}

void keep_rest_of_folder(const Sheet& sheet, const EditedFiles& files, const copying::Mirror& mirror) {
  const fs::path folder = sheet.source().path;
  mirror.require_outside(folder);
  const auto stays = [](const fs::directory_entry& entry) {
    // `datasets` keeps what a `map` has made of the original rows in such files.
    const bool is_cache =
        entry.path().filename().string().starts_with("cache-") && entry.path().extension() == ".arrow";
    return entry.is_regular_file() && !is_cache;
  };
  for (const fs::path& file : sluice::files_below(folder, stays)) mirror.keep(file);
  update_descriptions(folder, mirror.copy_of(folder), sheet.location(), sheet.rows(), discards_in(files));
}

bool is_in_folder(const TableEdits& table) { return !table.sheet->location().split.empty(); }

std::vector<fs::path> originals_of(std::span<const TableEdits> tables) {
  std::vector<fs::path> originals;
  for (const TableEdits& table : tables) {
    if (is_in_folder(table)) {
      originals.emplace_back(table.sheet->source().path);
    } else {
      std::ranges::copy(table.sheet->location().files, std::back_inserter(originals));
    }
  }
  return originals;
}

}  // namespace

copying::Mirror write_tables(std::span<const TableEdits> tables, std::vector<fs::path> also) {
  std::ranges::move(originals_of(tables), std::back_inserter(also));
  EditedFiles files;
  for (const TableEdits& table : tables) {
    add_edits(table, files);
    std::ranges::copy(table.sheet->location().files, std::back_inserter(also));
    fs::path fixed = table.sheet->source().path;
    while (sluice::is_pattern(fixed)) fixed = fixed.parent_path();
    also.push_back(fixed);
  }
  copying::Mirror mirror(tables[0].cleaning->folder, also);
  write_files(files, mirror);
  for (const TableEdits& table : tables) {
    if (is_in_folder(table)) keep_rest_of_folder(*table.sheet, files, mirror);
    table.cleaning->name_path("path", mirror.place_of(table.sheet->source().path));
  }
  return mirror;
}

void write_table_copy(const Sheet& sheet, const sluice::Cleaning& cleaning, const NewCells& cells) {
  write_tables(std::array{TableEdits{&sheet, &cleaning, cells}});
}

std::set<fs::path> unused_splits(std::span<const TableEdits> tables) {
  return sluice::other_splits(originals_of(tables));
}

copying::Mirror write_table_splits(std::span<const TableEdits> tables, std::vector<fs::path> also) {
  const std::set<fs::path> unused = unused_splits(tables);
  also.insert(also.end(), unused.begin(), unused.end());
  const bool are_named_files = std::ranges::none_of(tables, is_in_folder);
  if (are_named_files) {
    std::ranges::move(originals_of(tables), std::back_inserter(also));
    also.push_back(home_of(copying::Mirror(tables[0].cleaning->folder, also)));
  }
  copying::Mirror mirror = write_tables(tables, std::move(also));
  for (const fs::path& split : unused) mirror.keep(split);
  // The splits that `save_to_disk` wrote may have been named one by one.
  if (const fs::path listing = mirror.root() / "dataset_dict.json"; fs::exists(listing)) mirror.keep(listing);
  mirror.keep_papers();
  if (are_named_files) {
    EditedFiles files;
    for (const TableEdits& table : tables) add_edits(table, files);
    correct_counts(mirror.root(), tables[0].cleaning->folder, discards_in(files));
  }
  return mirror;
}

}  // namespace tables
