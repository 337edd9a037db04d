#include "copy.hpp"
#include "images/reader.hpp"
#include "proposal.hpp"
#include "samples.hpp"
#include "states/format.hpp"
#include "tables/dataset_folder.hpp"

namespace {

using namespace sluice;
namespace fs = std::filesystem;

webdataset::Choice choice_of(const Context& context) {
  const std::string image = context.has("image") ? lower_case(context.string("image")) : "";
  return {image.substr(image.starts_with('.') ? 1 : 0), context.has("label") ? context.string("label") : ""};
}

class WebDataset : public Dataset {
 public:
  static std::string propose(std::string_view request) { return webdataset::propose(request); }

  explicit WebDataset(const Context& context)
      : path_(context.string("path")),
        choice_(choice_of(context)),
        spellings_(spellings_of(context)),
        shards_(path_, choice_, context.run()),
        labels_(shards_.indices(), choice_, context.strings("classes")),
        reader_(context) {
    const bool is_predicting = context.run().predicting != 0;
    webdataset::require_photos(path_, shards_.indices(), choice_);
    if (!is_predicting) labels_.require_some(path_, shards_.indices());
    if (labels_.are_captions()) labels_ = {{}, choice_, {}};
    count = shards_.count();
    ids = shards_.take_ids();
    const std::map<std::string, int32_t> tasks{{"auto", labels_.likely_task()},
                                               {"classification", SLUICE_CLASSIFICATION},
                                               {"multi_label", SLUICE_MULTI_LABEL},
                                               {"regression", SLUICE_REGRESSION}};
    describe_labels(tasks.at(context.string("task")), Spellings::keep, {});
  }

  /// Looks beyond the training samples, since those held out must be read as the same type.
  void fit(std::span<const int64_t> /*training*/) {
    constexpr int64_t most_photos = 16;
    settle_labels(task, {});
    std::vector<std::string> photos;
    for (int64_t i = 0, spread = std::min(count, most_photos); i < spread; ++i)
      photos.push_back(shards_.read(i * count / spread, shards_.entry(i * count / spread).photo));
    reader_.fit(photos);
  }
  std::string save() const {
    return nlohmann::json{{"format", states::format}, {"depth", reader_.save()}, {"task", task}, {"classes", classes}}
        .dump();
  }
  void load(std::string_view saved) {
    const auto training = nlohmann::json::parse(saved);
    states::refuse_newer(training);
    reader_.load(training.at("depth").get<std::string>());
    settle_labels(training.at("task"), training.at("classes"));
  }

  void expect(std::span<const int64_t> indices, int64_t /*epoch*/) { shards_.expect(indices); }

  void read(sluice_sample& sample) const {
    const fs::path& shard = shards_.paths()[shards_.shard_of(sample.index)];
    within(shard.native(), [&] { labels_.set_target(*this, sample); });
    const auto contents = [&] {
      const int64_t size = shards_.entry(sample.index).photo.size;
      char* photo = allocate<char>(sample, size + 1);
      shards_.read_photo(sample.index, photo);
      return std::string_view(photo, size);
    };
    reader_.read_packed(shard.native(), contents, sample);
  }

  std::span<const std::byte> stored_input(int64_t index) {
    borrowed_.resize(shards_.entry(index).photo.size);
    shards_.read_photo(index, borrowed_.data());
    return std::as_bytes(std::span(borrowed_));
  }

  /// The shard stands for the photo's bytes, and the photo's place tells it from the others there.
  Identity identify(int64_t index) {
    return {.target = labels_.identity(index),
            .input = std::as_bytes(std::span(&shards_.entry(index).photo, 1)),
            .file = shards_.paths()[shards_.shard_of(index)].c_str()};
  }

  Fields show(int64_t index) const {
    const webdataset::Index::Entry& entry = shards_.entry(index);
    Fields fields;
    if (entry.json.size > 0)
      guard([&] { fields = webdataset::fields_of(webdataset::value_in(shards_.read(index, entry.json))); });
    if (entry.caption.size > 0) fields.emplace_back("txt", to_utf8(shards_.read(index, entry.caption)));
    fields.emplace_back("shard", to_utf8(shards_.paths()[shards_.shard_of(index)].filename()));
    return fields;
  }

  void write_copy(const Cleaning& cleaning) { write_all(std::array{SplitCopy{this, cleaning}}, false); }
  static void write_splits(std::span<const SplitCopy> splits) { write_all(splits, true); }

 private:
  static void write_all(std::span<const SplitCopy> splits, bool with_other_splits) {
    webdataset::Edits edits;
    std::vector<fs::path> originals;
    for (const SplitCopy& split : splits) {
      const auto& own = split.as<WebDataset>();
      webdataset::add_edits(edits, own.shards_, own.choice_, own.labels_, split.cleaning);
      std::ranges::copy(own.shards_.paths(), std::back_inserter(originals));
    }
    for (const fs::path& shard :
         with_other_splits ? webdataset::shards_of_other_splits(originals) : std::set<fs::path>()) {
      edits.try_emplace(shard);
      originals.push_back(shard);
    }
    for (const SplitCopy& split : splits) originals.push_back(split.as<WebDataset>().path_);
    if (with_other_splits) originals.push_back(tables::home_of({splits[0].cleaning.folder, originals}));
    const copying::Mirror mirror(splits[0].cleaning.folder, originals);
    webdataset::write_shards(edits, mirror);
    if (with_other_splits) webdataset::keep_side_files(edits, mirror);
    for (const SplitCopy& split : splits)
      split.cleaning.name_path("path", mirror.place_of(split.as<WebDataset>().path_));
  }

  void describe_labels(int32_t as_task, Spellings spellings, const std::vector<std::string>& trained) {
    within(path_.native(), [&] { labels_.describe(*this, as_task, spellings, trained); });
  }

  /// Only the first call changes anything, since the host borrows the classes from then on.
  void settle_labels(int32_t as_task, const std::vector<std::string>& trained) {
    if (!std::exchange(are_labels_settled_, true)) describe_labels(as_task, spellings_, trained);
  }

  fs::path path_;
  webdataset::Choice choice_;
  Spellings spellings_;
  webdataset::Shards shards_;
  webdataset::Labels labels_;
  images::Reader reader_;
  bool are_labels_settled_ = false;
  std::string borrowed_;
};

}  // namespace

SLUICE_PLUGIN(
    WebDataset, .name = "webdataset", .help = "Photos with their labels in WebDataset's tar shards",
    .options = images::Reader::options(
        {{"path", SLUICE_VALUE_PATH, nullptr,
          R"(A .tar file, a folder of them, or a pattern such as "train-{000..127}.tar")"},
         {"image", SLUICE_VALUE_STRING, "null", R"(The photo's suffix, such as "left.jpg", if a sample has several)"},
         {"label", SLUICE_VALUE_STRING, "null",
          R"(The label's suffix, or its field in the .json; by default "cls", or else a field such as "label")"},
         {"task", SLUICE_VALUE_STRING, R"("auto")", "auto takes lists as several labels, and fractions as a regression",
          0, 0, "auto|classification|multi_label|regression"},
         {"classes", SLUICE_VALUE_STRINGS, "null", "The names of labels 0, 1, 2 ...; by default their numbers"},
         spellings_option}))
