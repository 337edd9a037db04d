#include "proposal.hpp"

#include <unistd.h>

#include "audit/recipes.hpp"
#include "image_files.hpp"
#include "tables/survey.hpp"

namespace image_list {
namespace {

using Path = std::filesystem::path;

/// The table's own folder and those up to two levels below it, with any that is named as the table's part first.
std::vector<Path> places_near(const Path& table) {
  constexpr size_t most = 50;
  std::vector<Path> places{table.parent_path()};
  for (const Path& folder : sluice::subfolders_of(table.parent_path())) places.push_back(folder);
  for (size_t i = 1, first_level = places.size(); i < first_level && places.size() < most; ++i) {
    if (access(places[i].c_str(), R_OK | X_OK) != 0) continue;
    for (const Path& folder : sluice::subfolders_of(places[i])) places.push_back(folder);
  }
  const audit::Part part = audit::part_named(table);
  std::ranges::stable_partition(places, [&](const Path& folder) { return audit::part_named(folder) == part; });
  places.resize(std::min(places.size(), most));
  return places;
}

/// Whether most of some rows, spread over the table, name a photo in the finder's folder.
bool finds(Finder& finder, tables::Sheet& sheet, const tables::Column& column) {
  const int64_t tries = std::min<int64_t>(sheet.rows(), 9);
  int64_t found = 0;
  for (int64_t i = 0; i < tries; ++i) {
    const std::string name(sheet.cells(i * sheet.rows() / tries)[sheet.position(column.name)]);
    found += finder.candidates(name).empty() ? 0 : 1;
  }
  return 2 * found > tries;
}

struct Photos {
  const tables::Column* column = nullptr;
  Path folder;
};

Photos find_photos(tables::Survey& survey, const std::string& named_column, const std::string& named_folder) {
  const Path table = survey.sheet().source().path;
  const tables::Column* certain = named_column.empty() ? survey.photo_names() : &survey.named(named_column, "--file");
  // Names without an extension are known by their files alone. Any numbers might match some, so the column must be the
  // first one, or be named for it.
  std::vector<const tables::Column*> columns{certain};
  if (certain == nullptr) {
    columns = survey.columns();
    std::erase_if(columns, [&](const tables::Column* column) {
      const std::string name = sluice::lower_case(column->name);
      const bool is_so_named = name.starts_with("file") || name.starts_with("im") || name.starts_with("photo");
      return (!is_so_named && column != survey.columns()[0]) || !survey.differs_in_every_row(*column);
    });
  }
  for (const Path& folder : named_folder.empty() ? places_near(table) : std::vector<Path>{named_folder}) {
    Finder finder(folder);
    for (const tables::Column* column : columns) {
      if (finds(finder, survey.sheet(), *column)) return {column, folder};
    }
  }
  if (certain == nullptr && named_folder.empty()) return {};
  if (certain == nullptr)
    throw sluice::BadInput(table, ": no column names the files in ", named_folder, "; name it with --file");
  throw sluice::BadInput(table, ": the photos that \"", certain->name, "\" names are not in ",
                         named_folder.empty() ? "its folder, or just below" : named_folder,
                         "; name their folder with --images");
}

}  // namespace

std::string propose(std::string_view json) {
  const audit::Request request = audit::Request::parse(json);
  if (!request.text.empty()) return "";
  const std::unique_ptr<tables::Survey> survey = tables::Survey::of(request.path, request);
  if (!survey || !survey->texts().empty()) return "";
  const Photos photos = find_photos(*survey, request.file, request.images);
  if (photos.column == nullptr) return "";

  audit::Proposal proposal = survey->propose("image_list", audit::Fit::list_of_photos, {photos.column});
  proposal.dataset.update({{"file", photos.column->name}, {"images", photos.folder}});
  if (request.file.empty() || request.images.empty()) {
    proposal.note("taking \"", photos.column->name, "\" to name photos in ", photos.folder,
                  "; --file and --images change that");
  }
  if (!proposal.val.empty() && request.images.empty()) {
    tables::Survey validation(proposal.val, request);
    proposal.val_images = find_photos(validation, photos.column->name, "").folder;
  }
  return audit::for_photos(request, proposal);
}

}  // namespace image_list
