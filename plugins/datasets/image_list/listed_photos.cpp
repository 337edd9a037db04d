#include "listed_photos.hpp"

#include "copying/mirror.hpp"
#include "image_files.hpp"

namespace image_list {

Path folder_of(const tables::Sheet& sheet) {
  const std::vector<std::string>& files = sheet.location().files;
  Path folder = Path(files[0]).parent_path();
  for (const std::string& file : files) {
    while (!copying::lies_within(file, folder)) folder = folder.parent_path();
  }
  return folder;
}

std::vector<std::string> listed_names(tables::Sheet& sheet, const std::string& column, bool beside_table) {
  const Path common = folder_of(sheet);
  std::vector<std::string> prefixes;
  for (const Path file : sheet.location().files) {
    const bool is_below = beside_table && file.parent_path() != common;
    prefixes.push_back(is_below ? file.parent_path().lexically_relative(common).string() + '/' : "");
  }
  std::vector<std::string> names;
  names.reserve(sheet.rows());
  const int position = sheet.position(column);
  for (int64_t row = 0; row < sheet.rows(); ++row) {
    const std::string_view name = sheet.cells(row)[position];
    names.push_back(sluice::text(name.starts_with('/') ? "" : prefixes[sheet.file_of(row)], name));
  }
  sheet.forget_text();
  return names;
}

ListedPhotos::ListedPhotos(const tables::Sheet& sheet, const std::string& column, Path folder,
                           const std::vector<std::string>& names, bool is_predicting)
    : folder_(std::move(folder)) {
  Finder finder(folder_);
  for (int64_t row = 0; row < std::ssize(names); ++row) {
    const std::string& name = names[row];
    const std::vector<std::string> found = finder.candidates(name);
    if (found.size() > 1) {
      throw sluice::BadInput(sheet.place(row), ": \"", name, "\" may be ", found[0], " or ", found[1], " in ", folder_,
                             "; write its extension, or remove one of the files");
    }
    if (found.empty()) missing_.push_back(row);
    files_.push_back(found.empty() ? name : found[0]);
  }
  if (!missing_.empty()) report_missing(sheet, column, is_predicting);
}

void ListedPhotos::report_missing(const tables::Sheet& sheet, const std::string& column, bool is_predicting) const {
  constexpr size_t most_named = 100;
  if (missing_.size() == files_.size()) {
    throw sluice::BadInput(sheet.source().path, ": every file that \"", column, "\" names is missing from ", folder_,
                           ", such as \"", files_[0], "\"; ",
                           is_predicting ? "add --set images=FOLDER for" : R"(set "images" to)",
                           R"( the folder that has them, or name another column as "file")");
  }
  std::string list;
  for (const int64_t row : std::span(missing_).first(std::min(missing_.size(), most_named)))
    list += sluice::text("\n  ", files_[row]);
  if (missing_.size() > most_named) list += sluice::text("\n  and ", missing_.size() - most_named, " more");
  sluice::warn(sheet.source().path, ": ", missing_.size(), " of its ", files_.size(), " files ",
               missing_.size() == 1 ? "is" : "are", " missing from ", folder_, "; put them there, or ",
               is_predicting ? "add --skip-unreadable" : R"(set data.unreadable to "skip")", " to do without:", list);
}

std::vector<Path> photos_of_unused(const Path& table, const tables::Sheet& like, const std::string& column,
                                   const TrainingPhotos& training) {
  std::vector<Path> photos;
  if (is_directory(table)) return photos;  // it is copied whole
  try {
    tables::Source source = like.source();
    source.path = table;
    source.label.clear();
    tables::Sheet sheet(source);
    sheet.require(column);
    sheet.parse(sheet.skipping_all());
    const std::vector<std::string> names = listed_names(sheet, column, true);
    const Path folder = folder_for(table, names, training);
    Finder finder(folder);
    for (const std::string& name : names) {
      if (name.starts_with('/')) continue;
      for (const std::string& file : finder.candidates(name)) photos.push_back(copying::plain(folder / file));
    }
  } catch (const sluice::BadInput& error) {
    throw sluice::BadInput(table, ": its photos cannot be copied: ", error.what(), "; mend it, or move it away");
  }
  return photos;
}

}  // namespace image_list
