#include "proposal.hpp"

#include "audit/photo_giveaways.hpp"
#include "audit/recipes.hpp"
#include "image_files.hpp"
#include "photo_folder.hpp"
#include "tables/survey.hpp"

namespace image_list {
namespace {

std::vector<std::string> names_in(tables::Sheet& sheet, const tables::Column& column) {
  const int64_t count = std::min<int64_t>(sheet.rows(), 9);
  std::vector<std::string> names;
  names.reserve(count);
  for (int64_t i = 0; i < count; ++i)
    names.emplace_back(sheet.cells(i * sheet.rows() / count)[sheet.position(column.name)]);
  return names;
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

void find_giveaways(tables::Sheet& sheet, const Photos& photos, audit::Proposal& proposal) {
  const tables::Column& label = sheet.column(proposal.dataset["label"]);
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
  if (!proposal.val.empty()) {
    tables::Survey validation(proposal.val, request);
    const std::vector<std::string> names =
        names_in(validation.sheet(), validation.named(photos.column->name, "--file"));
    const Path nearest = places_near(proposal.val)[0];
    if (is_named_for(nearest, proposal.val) && holds(nearest, names)) {
      proposal.val_images = nearest;
    } else if (request.images.empty() || !holds(photos.folder, names)) {
      proposal.val_images = find_photos(validation, photos.column->name, "").folder;
    }
  }
  if (!proposal.is_regression) find_giveaways(survey->sheet(), photos, proposal);
  return audit::for_photos(request, proposal);
}

}  // namespace image_list
