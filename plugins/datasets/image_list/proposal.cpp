#include "proposal.hpp"

#include "audit/photo_giveaways.hpp"
#include "audit/recipes.hpp"
#include "image_files.hpp"
#include "listed_photos.hpp"
#include "tables/survey.hpp"

namespace image_list {
namespace {

std::vector<std::string> names_in(tables::Sheet& sheet, const tables::Column& column) {
  const int64_t rows = sheet.first_row_of(1);  // other files may lie elsewhere
  const int64_t count = std::min<int64_t>(rows, 9);
  std::vector<std::string> names;
  names.reserve(count);
  for (int64_t i = 0; i < count; ++i) names.emplace_back(sheet.cells(i * rows / count)[sheet.position(column.name)]);
  return names;
}

struct Photos {
  const tables::Column* column = nullptr;
  Path folder;
};

Photos find_photos(tables::Survey& survey, const std::string& named_column, const std::string& named_folder) {
  const Path table = survey.sheet().location().files[0];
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
    for (const tables::Column* column : columns) {
      if (holds(folder, names_in(survey.sheet(), *column))) return {column, folder};
    }
  }
  if (certain == nullptr && named_folder.empty()) return {};
  if (certain == nullptr)
    throw sluice::BadInput(table, ": no column names the files in ", named_folder, "; name it with --file");
  throw sluice::BadInput(table, ": the photos that \"", certain->name, "\" names are not in ",
                         named_folder.empty() ? "its folder, or just below" : named_folder,
                         "; name their folder with --images");
}

void find_giveaways(tables::Sheet& sheet, const tables::Column& label, const Photos& photos,
                    audit::Proposal& proposal) {
  audit::PhotosByClass rows;
  for (size_t row = 0; row < label.values.size(); ++row) {
    const double value = label.values[row];
    if (!std::isnan(value))
      rows[label.is_text ? label.words[static_cast<size_t>(value)] : sluice::label_name(value)].push_back(row);
  }
  Finder finder(photos.folder);
  const auto path_of = [&](size_t row) {
    const std::vector<std::string> files =
        finder.candidates(std::string(sheet.cells(static_cast<int64_t>(row))[sheet.position(photos.column->name)]));
    return files.empty() ? std::string() : (photos.folder / files[0]).string();
  };
  audit::find_giveaways(rows, path_of, proposal);
}

/// Roboflow and others export boxes as tables too.
void refuse_annotations(const tables::Sheet& sheet) {
  const auto has = [&](const char* column) { return !sheet.find(column).empty(); };
  if (std::ranges::all_of(std::array{"xmin", "ymin", "xmax", "ymax"}, has)) {
    throw sluice::BadInput(sheet.source().path,
                           ": lists boxes, which Sluice does not read from a table; export them as ",
                           "COCO, YOLO or Pascal VOC");
  }
}

std::string propose_packed(const audit::Request& request, tables::Survey& survey, const std::string& column) {
  audit::Proposal proposal = survey.propose("image_list", audit::Fit::list_of_photos, {&survey.sheet().column(column)});
  proposal.dataset["file"] = column;
  if (request.file.empty()) proposal.note("taking the photos in the column \"", column, "\"; --file names another");
  if (const tables::Column* id = survey.id(); id != nullptr && std::ranges::count(survey.labels(), id) == 0)
    proposal.dataset["id"] = id->name;
  return audit::for_photos(request, proposal);
}

/// The column of the photos themselves, or "".
std::string packed_column(const audit::Request& request, tables::Survey& survey) {
  if (!request.file.empty()) {
    const std::string& name = survey.named(request.file, "--file").name;
    return survey.sheet().content(name).empty() ? "" : name;
  }
  const std::vector<std::string> packed = survey.packed_photos();
  if (packed.size() <= 1) return packed.empty() ? "" : packed[0];
  throw sluice::BadInput(survey.sheet().source().path, ": has photos in each of ", packed,
                         ", and a sample is one photo with its classes or amounts; name its column with --file");
}

Path validation_folder(const audit::Request& request, const audit::Proposal& proposal, const Photos& photos) {
  tables::Survey validation({proposal.val, proposal.val_split}, request);
  const std::vector<std::string> names = names_in(validation.sheet(), validation.named(photos.column->name, "--file"));
  const Path table = validation.sheet().location().files[0];
  if (const Path nearest = places_near(table)[0]; is_named_for(nearest, table) && holds(nearest, names)) return nearest;
  if (!request.images.empty() && holds(photos.folder, names)) return photos.folder;
  const Path found = find_photos(validation, photos.column->name, "").folder;
  return found == table.parent_path() && !proposal.dataset.contains("images") ? "" : found;
}

}  // namespace

std::string propose(std::string_view json) {
  const audit::Request request = audit::Request::parse(json);
  if (!request.text.empty()) return "";
  const std::unique_ptr<tables::Survey> survey = tables::Survey::of(request.path, request);
  if (!survey || !survey->texts().empty()) return "";
  if (const std::string column = packed_column(request, *survey); !column.empty())
    return propose_packed(request, *survey, column);
  const Photos photos = find_photos(*survey, request.file, request.images);
  if (photos.column == nullptr) return "";
  if (!survey->differs_in_every_row(*photos.column)) refuse_annotations(survey->sheet());

  audit::Proposal proposal = survey->propose("image_list", audit::Fit::list_of_photos, {photos.column});
  proposal.dataset["file"] = photos.column->name;
  // In a dataset's folder, each table has its photos beside it.
  const tables::Location& tables = survey->sheet().location();
  if (tables.split.empty() || photos.folder != Path(tables.files[0]).parent_path())
    proposal.dataset["images"] = photos.folder;
  if (request.file.empty() || request.images.empty()) {
    proposal.note("taking \"", photos.column->name, "\" to name photos in ", photos.folder,
                  "; --file and --images change that");
  }
  if (!proposal.val.empty()) proposal.val_images = validation_folder(request, proposal, photos);
  if (!proposal.is_regression && survey->labels().size() == 1)
    find_giveaways(survey->sheet(), *survey->labels()[0], photos, proposal);
  return audit::for_photos(request, proposal);
}

}  // namespace image_list
