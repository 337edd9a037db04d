#include <nlohmann/json.hpp>

#include "images/extensions.hpp"
#include "images/reader.hpp"
#include "listed_photos.hpp"
#include "packed_photos.hpp"
#include "proposal.hpp"
#include "states/format.hpp"
#include "tables/dataset_folder.hpp"
#include "tables/table_dataset.hpp"

namespace {

using namespace sluice;
namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

/// A stray table among photos does not make their folder a dataset's.
bool is_folder_of_tables(const tables::Source& source) {
  if (!is_folder(source.path)) return false;
  const tables::DatasetFolder folder(source.path, source.subset);
  return !folder.splits.empty() && (folder.is_laid_out || (!source.split.empty() && folder.names_its_splits));
}

/// Prediction also takes a folder or one photo, as a table of images.
tables::Source source_of(const Context& context) {
  tables::Source source = tables::source_of(context, context.string("file"));
  const bool is_one_photo = context.run().predicting != 0 && images::is_photo_file(source.path);
  if ((!is_folder(source.path) && !is_one_photo) || is_folder_of_tables(source)) return source;
  if (context.run().predicting == 0) {
    throw BadInput(source.path, R"(: is a folder; name the table as "path" and the folder as "images", )",
                   R"(or use "image_folder" if there is a subfolder for each class)");
  }
  auto records = std::make_shared<tables::Records>();
  records->header = {context.string("file")};
  const images::LoosePhotos loose(source.path);
  source.path = loose.folder;
  for (const std::string& name : loose.names) records->add(std::vector{name}, records->rows() + 1);
  if (records->rows() == 0) throw BadInput(source.path, ": has no images; name a folder of images, or a table");
  source.records = std::move(records);
  return source;
}

/// Hugging Face's datasets need not name it. A table to predict on may have its photos in the other way.
std::string file_column(const tables::Sheet& sheet, const std::string& named) {
  if (!sheet.find(named).empty() || (named != "file" && !sheet.source().is_predicting)) return named;
  if (const std::vector<std::string> packed = sheet.columns_of("photos"); packed.size() == 1) return packed[0];
  return sheet.find("file_name").empty() ? named : "file_name";
}

class ImageList : public tables::TableDataset {
 public:
  static std::string propose(std::string_view request) { return image_list::propose(request); }

  explicit ImageList(const Context& context)
      : TableDataset(context, source_of(context)),
        reader_(context),
        column_(input_column("file", file_column(sheet_, context.string("file")), true)),
        named_folder_(context.has("images") ? context.string("images") : ""),
        folder_(named_folder_.empty() ? image_list::folder_of(sheet_) : fs::path(named_folder_)) {
    if (sheet_.source().records) folder_ = sheet_.source().path;
    if (!is_folder(folder_))
      throw BadInput(folder_, R"(: is not a folder; set "images" to the one that has the files)");
    skip_other_columns();
    const std::string id = context.has("id") ? column_to_train_with(context.string("id")) : "";
    if (!sheet_.content(column_).empty()) {
      read_rows(id);
      packed_.emplace(sheet_, column_, folder_);
      block_starts = packed_->block_starts();
      blocks_in_memory = packed_->blocks_in_memory();
      return;
    }
    const auto is_elsewhere = [&](const fs::path& file) { return file.parent_path() != folder_; };
    const bool has_several_folders =
        named_folder_.empty() && !sheet_.source().records && std::ranges::any_of(sheet_.location().files, is_elsewhere);
    read_rows(id.empty() && !has_several_folders ? column_ : id);
    if (ids.empty()) ids = image_list::listed_names(sheet_, column_, true);
  }

  /// Looks beyond the training samples, since those held out must be read as the same type.
  void fit(std::span<const int64_t> /*training*/) {
    targets_.fit(readings_);
    is_ready_ = true;
    if (packed_) {
      sheet_.forget_text();
      reader_.fit(packed_->examples());
      return;
    }
    listed_ = {sheet_, column_, folder_, listed_names(), run_.predicting != 0};
    training_ = image_list::TrainingPhotos::of(named_folder_, table(), listed_.files());
    reader_.fit(listed_.files(), [&](size_t row) { return listed_.path(static_cast<int64_t>(row)); });
  }

  std::string save() const {
    nlohmann::json learnt{{"format", states::format}, {"reader", reader_.save()}};
    learnt.update(training_);
    targets_.save(learnt);
    return learnt.dump();
  }

  void load(std::string_view bytes) {
    if (std::exchange(is_ready_, true)) return;  // a checkpoint repeats what the run has stored
    const nlohmann::json learnt = nlohmann::json::parse(bytes);
    states::refuse_newer(learnt);
    reader_.load(learnt.at("reader").get<std::string>());
    follow_training(learnt);
    learnt.get_to(training_);
    if (packed_) return sheet_.forget_text();
    const std::vector<std::string> names = listed_names();
    // A training set that is opened again stays with its folder, and so does a split of a dataset's folder.
    const bool may_be_elsewhere =
        (run_.predicting != 0 || !training_.images.empty()) && sheet_.location().split.empty();
    if (named_folder_.empty() && !sheet_.source().records && may_be_elsewhere) {
      const fs::path own = std::exchange(folder_, image_list::folder_for(table(), names, training_));
      if (folder_ != own) info(sheet_.source().path, ": taking its files from ", folder_);
    }
    listed_ = {sheet_, column_, folder_, names, run_.predicting != 0};
  }

  void expect(std::span<const int64_t> indices, int64_t /*epoch*/) {
    if (packed_) packed_->expect(indices);
  }

  void read(sluice_sample& sample) const {
    if (packed_) {
      std::string file;
      reader_.read_packed(
          sheet_.place(sample.index), [&] { return std::string_view(file = contents(sample.index)); }, sample);
    } else if (listed_.is_missing(sample.index)) {
      throw BadInput(sheet_.place(sample.index), ": its file is missing from ", folder_);
    } else {
      reader_.read(listed_.path(sample.index), sample);
    }
    targets_.read(sample);
  }

  Identity identify(int64_t row) {
    if (!packed_) return {.target = targets_.identify(row), .file = (borrowed_ = listed_.path(row)).c_str()};
    const size_t file = sheet_.file_of(row);
    row_in_file_ = row - sheet_.first_row_of(file);
    return {.target = targets_.identify(row),
            .input = std::as_bytes(std::span(&row_in_file_, 1)),
            .file = sheet_.location().files[file].c_str()};
  }

  std::span<const std::byte> stored_input(int64_t row) { return std::as_bytes(std::span(borrowed_ = contents(row))); }

  Fields show(int64_t row) { return fields_of(row, {column_}); }

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the SDK calls them on this type
  template <class Plugin>
  static Table make_table(const ImageList& list) {
    Table table = Dataset::make_table<Plugin>(list);
    if (!list.packed_) table.stored_input = nullptr;  // the host takes it to mean that the files are shards
    return table;
  }

  void write_copy(const Cleaning& cleaning) {
    if (packed_ || !fs::is_regular_file(sheet_.source().path))
      return write_copies(std::array{SplitCopy{this, cleaning}}, false);
    TableDataset::write_copy(cleaning);
    std::set<std::string> staying;
    for (int64_t row = 0; row < count; ++row) {
      if (!cleaning.discarded.contains(row)) staying.insert(listed_.files()[row]);
    }
    copying::copy_listed_images(cleaning, sheet_.source().path, folder_, staying);
  }

  static void write_splits(std::span<const SplitCopy> splits) { write_copies(splits, true); }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  /// A file of the table, or a stand-in where it has several, in the folder that its names are relative to.
  fs::path table() const { return image_list::folder_of(sheet_) / fs::path(sheet_.location().files[0]).filename(); }

  std::vector<std::string> listed_names() { return image_list::listed_names(sheet_, column_, named_folder_.empty()); }

  std::string contents(int64_t row) const {
    try {
      return packed_->contents(row);
    } catch (const BadInput& error) {
      throw BadInput(sheet_.place(row), ": ", error.what());
    }
  }

  /// The photos that lie outside the table: each one's row, and its name.
  std::vector<std::pair<int64_t, std::string>> outer_photos() const {
    std::vector<std::pair<int64_t, std::string>> photos;
    photos.reserve(listed_.files().size());
    for (int64_t row = 0; row < std::ssize(listed_.files()); ++row) photos.emplace_back(row, listed_.files()[row]);
    for (const std::string& column : packed_ ? sheet_.header() : std::vector<std::string>()) {
      if (column == column_ || (sheet_.content(column) == "photos" && !sheet_.has_lists(column)))
        std::ranges::move(image_list::named_photos(sheet_, column), std::back_inserter(photos));
    }
    return photos;
  }

  /// Sorts those into the ones that a copy has, and the ones that it has not. Returns whether there are any.
  bool sort_photos(const Cleaning& cleaning, std::set<fs::path>& staying, std::set<fs::path>& gone) const {
    const std::vector<std::pair<int64_t, std::string>> photos = outer_photos();
    const auto is_absolute = [](const auto& photo) { return photo.second.starts_with('/'); };
    if (const auto outside = std::ranges::find_if(photos, is_absolute); outside != photos.end())
      warn(sheet_.source().path, ": names images by paths such as \"", outside->second,
           "\", so the copy reads them where they are");
    for (const auto& photo : photos) {
      if (std::error_code absent; !is_absolute(photo) && fs::exists(folder_ / photo.second, absent))
        (cleaning.discarded.contains(photo.first) ? gone : staying).insert(copying::plain(folder_ / photo.second));
    }
    return !photos.empty();
  }

  static void write_copies(std::span<const SplitCopy> splits, bool with_unused) {
    const std::vector<tables::TableEdits> edits = edits_of(splits);
    std::set<fs::path> staying;
    std::set<fs::path> gone;
    std::set<fs::path> folders;
    for (const SplitCopy& split : splits) {
      const ImageList& list = split.as<ImageList>();
      if (list.sort_photos(split.cleaning, staying, gone)) folders.insert(list.folder_);
    }
    const std::set<fs::path> read_from = folders;
    const ImageList& first = splits[0].as<ImageList>();
    for (const fs::path& table :
         with_unused && !read_from.empty() ? tables::unused_splits(edits) : std::set<fs::path>()) {
      for (const fs::path& photo : image_list::photos_of_unused(table, first.sheet_, first.column_, first.training_))
        staying.insert(photo);
    }
    for (const fs::path& photo : staying) folders.insert(photo.parent_path());
    const copying::Mirror mirror =
        (with_unused ? tables::write_table_splits : tables::write_tables)(edits, {folders.begin(), folders.end()});
    for (const fs::path& photo : staying) mirror.keep(photo);
    for (const fs::path& photo : gone) {  // a dataset's folder has been copied whole
      if (!staying.contains(photo) && copying::lies_within(photo, mirror.root()))
        fs::remove(splits[0].cleaning.folder / mirror.place_of(photo));
    }
    for (const SplitCopy& split : splits) {
      const ImageList& list = split.as<ImageList>();
      if (!read_from.contains(list.folder_) ||
          (list.named_folder_.empty() && list.folder_ == image_list::folder_of(list.sheet_)))
        continue;
      fs::create_directories(mirror.copy_of(list.folder_));
      split.cleaning.name_path("images", mirror.place_of(list.folder_));
    }
  }

  images::Reader reader_;
  std::string column_;
  std::string named_folder_;  ///< the option "images", or ""
  fs::path folder_;
  bool is_ready_ = false;
  image_list::TrainingPhotos training_;
  std::optional<image_list::PackedPhotos> packed_;
  image_list::ListedPhotos listed_;  ///< otherwise
  // What the host borrows until its next call.
  std::string borrowed_;
  int64_t row_in_file_ = 0;
};

}  // namespace

SLUICE_PLUGIN(
    ImageList, .name = "image_list", .help = "Images that a table lists by file name or holds, with their labels",
    .options = images::Reader::options(tables::with_table_options(
        {{"images", SLUICE_VALUE_PATH, "null", "The folder that has the files; by default the table's own"},
         {"file", SLUICE_VALUE_STRING, R"("file")",
          "The column of file names, with or without extensions, or of the photos themselves"},
         {"id", SLUICE_VALUE_STRING, "null",
          "The column that names each row; by default the file names, or positions for photos in the table"}})))
