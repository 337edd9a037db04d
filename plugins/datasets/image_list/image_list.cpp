#include <nlohmann/json.hpp>

#include "copying/files.hpp"
#include "image_files.hpp"
#include "images/extensions.hpp"
#include "images/reader.hpp"
#include "photo_folder.hpp"
#include "proposal.hpp"
#include "states/format.hpp"
#include "tables/table_dataset.hpp"

namespace {

using namespace sluice;
namespace fs = std::filesystem;

bool is_folder(const fs::path& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

/// Prediction also takes a folder or one photo, as a table of images.
tables::Source source_of(const Context& context) {
  tables::Source source = tables::source_of(context, context.string("file"));
  const bool is_one_photo = context.run().predicting != 0 && images::is_photo_file(source.path);
  if (!is_folder(source.path) && !is_one_photo) return source;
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

class ImageList : public tables::TableDataset {
 public:
  static std::string propose(std::string_view request) { return image_list::propose(request); }

  explicit ImageList(const Context& context)
      : TableDataset(context, source_of(context)),
        reader_(context),
        column_(input_column("file", context.string("file"))),
        named_folder_(context.has("images") ? context.string("images") : "") {
    const fs::path table = sheet_.source().path;
    folder_ = table.parent_path();
    if (!named_folder_.empty()) folder_ = named_folder_;
    if (sheet_.source().records) folder_ = table;
    if (!is_folder(folder_))
      throw BadInput(folder_, R"(: is not a folder; set "images" to the one that has the files)");
    skip_other_columns();
    read_rows(column_);
  }

  /// Looks beyond the training samples, since those held out must be read as the same type.
  void fit(std::span<const int64_t> /*training*/) {
    targets_.fit(readings_);
    find_files(listed_names());
    report_missing_files();
    training_ = image_list::TrainingPhotos::of(named_folder_, sheet_.source().path, files_);
    reader_.fit(files_, [&](size_t row) { return folder_ / files_[row]; });
  }

  std::string save() const {
    nlohmann::json learnt{{"format", states::format}, {"reader", reader_.save()}};
    learnt.update(training_);
    targets_.save(learnt);
    return learnt.dump();
  }

  void load(std::string_view bytes) {
    if (!files_.empty()) return;  // a checkpoint repeats what the run has stored
    const nlohmann::json learnt = nlohmann::json::parse(bytes);
    states::refuse_newer(learnt);
    reader_.load(learnt.at("reader").get<std::string>());
    follow_training(learnt);
    learnt.get_to(training_);
    const std::vector<std::string> names = listed_names();
    // A training set that is opened again stays with its folder.
    const bool may_be_elsewhere = run_.predicting != 0 || !training_.images.empty();
    if (named_folder_.empty() && !sheet_.source().records && may_be_elsewhere) {
      const fs::path own = std::exchange(folder_, image_list::folder_for(sheet_.source().path, names, training_));
      if (folder_ != own) info(sheet_.source().path, ": taking its files from ", folder_);
    }
    find_files(names);
    report_missing_files();
  }

  void read(sluice_sample& sample) const {
    if (std::ranges::binary_search(missing_, sample.index))
      throw BadInput(sheet_.place(sample.index), ": its file is missing from ", folder_);
    reader_.read(folder_ / files_[sample.index], sample);
    targets_.read(sample);
  }

  Identity identify(int64_t row) {
    identified_file_ = folder_ / files_[row];
    return {.target = targets_.identify(row), .file = identified_file_.c_str()};
  }

  Fields show(int64_t row) { return fields_of(row, {column_}); }

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the SDK calls it on this type
  void write_copy(const Cleaning& cleaning) {
    TableDataset::write_copy(cleaning);
    std::set<std::string> staying;
    for (int64_t row = 0; row < count; ++row) {
      if (!cleaning.discarded.contains(row)) staying.insert(files_[row]);
    }
    copying::copy_listed_images(cleaning, sheet_.source().path, folder_, staying);
  }

 private:
  std::vector<std::string> listed_names() {
    std::vector<std::string> names;
    names.reserve(count);
    for (int64_t row = 0; row < count; ++row) names.emplace_back(sheet_.cells(row)[sheet_.position(column_)]);
    sheet_.forget_text();
    return names;
  }

  void find_files(const std::vector<std::string>& names) {
    image_list::Finder finder(folder_);
    files_.clear();
    missing_.clear();
    for (int64_t row = 0; row < count; ++row) {
      const std::string& name = names[row];
      const std::vector<std::string> found = finder.candidates(name);
      if (found.size() > 1) {
        throw BadInput(sheet_.place(row), ": \"", name, "\" may be ", found[0], " or ", found[1], " in ", folder_,
                       "; write its extension, or remove one of the files");
      }
      if (found.empty()) missing_.push_back(row);
      files_.push_back(found.empty() ? name : found[0]);
    }
  }

  void report_missing_files() const {
    constexpr size_t most_named = 100;
    if (missing_.empty()) return;
    if (std::ssize(missing_) == count) {
      throw BadInput(sheet_.source().path, ": every file that \"", column_, "\" names is missing from ", folder_,
                     ", such as \"", files_[0], "\"; ",
                     run_.predicting != 0 ? "add --set images=FOLDER for" : R"(set "images" to)",
                     R"( the folder that has them, or name another column as "file")");
    }
    std::string list;
    for (const int64_t row : std::span(missing_).first(std::min(missing_.size(), most_named)))
      list += text("\n  ", files_[row]);
    if (missing_.size() > most_named) list += text("\n  and ", missing_.size() - most_named, " more");
    warn(sheet_.source().path, ": ", missing_.size(), " of its ", count, " files ", missing_.size() == 1 ? "is" : "are",
         " missing from ", folder_, "; put them there, or ",
         run_.predicting != 0 ? "add --skip-unreadable" : R"(set data.unreadable to "skip")", " to do without:", list);
  }

  images::Reader reader_;
  std::string column_;
  std::string named_folder_;  ///< the option "images", or ""
  fs::path folder_;
  image_list::TrainingPhotos training_;
  std::vector<std::string> files_;  ///< each row's, relative to the folder
  std::vector<int64_t> missing_;
  fs::path identified_file_;
};

}  // namespace

SLUICE_PLUGIN(ImageList, .name = "image_list", .help = "Images that a table lists by file name, with their labels",
              .options = images::Reader::options(tables::with_table_options(
                  {{"images", SLUICE_VALUE_PATH, "null", "The folder that has the files; by default the table's own"},
                   {"file", SLUICE_VALUE_STRING, R"("file")",
                    "The column of file names, with or without extensions"}})))
