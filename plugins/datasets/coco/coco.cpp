#include <variant>

#include "box_set.hpp"
#include "mask_set.hpp"
#include "proposal.hpp"

namespace {

using namespace sluice;

/// Passes every call on to the set for its task.
class Coco : public Dataset {
 public:
  static std::string propose(std::string_view request) { return coco::propose(request); }

  explicit Coco(const Context& context)
      : set_(context.string("task") == "detection" ? Set(std::in_place_type<coco::BoxSet>, context)
                                                   : Set(std::in_place_type<coco::MaskSet>, context)) {
    describe_as_the_set();
  }

  void fit(std::span<const int64_t> training) {
    std::visit([&](auto& set) { set.fit(training); }, set_);
    describe_as_fitted();
  }
  std::string save() const {
    return std::visit([](const auto& set) { return set.save(); }, set_);
  }
  void load(std::string_view saved) {
    std::visit([&](auto& set) { set.load(saved); }, set_);
    describe_as_fitted();
  }
  void read(sluice_sample& sample) const {
    std::visit([&](const auto& set) { set.read(sample); }, set_);
  }
  Identity identify(int64_t index) {
    return std::visit([&](auto& set) { return set.identify(index); }, set_);
  }
  void write_copy(const Cleaning& cleaning) const { files().write_copy(cleaning, changes_for(cleaning)); }

  static void write_splits(std::span<const SplitCopy> splits) {
    const Coco& train = splits.front().as<Coco>();
    const Coco& val = splits.back().as<Coco>();
    const std::string& path = train.files().path();
    const bool is_one_file = std::filesystem::equivalent(path, val.files().path());
    std::vector<coco::Files::Split> all;
    for (const SplitCopy& split : splits) {
      const Coco& set = split.as<Coco>();
      const Cleaning cleaning =
          is_one_file ? copying::joined(splits.front().cleaning, splits.back().cleaning, path) : split.cleaning;
      all.push_back({&set.files(), &split.cleaning, set.changes_for(cleaning)});
    }
    coco::Files::write_splits(std::move(all));
  }

 private:
  using Set = std::variant<coco::MaskSet, coco::BoxSet>;

  const coco::Files& files() const {
    return std::visit([](const auto& set) -> const coco::Files& { return set.files(); }, set_);
  }
  coco::Changes changes_for(const Cleaning& cleaning) const {
    return std::visit([&](const auto& set) { return set.changes_for(cleaning); }, set_);
  }

  void describe_as_the_set() {
    std::visit([&](const Dataset& set) { Dataset::operator=(set); }, set_);
  }

  /// Only once, since the host borrows the description from then on.
  void describe_as_fitted() {
    if (!std::exchange(is_fitted_, true)) describe_as_the_set();
  }

  Set set_;
  bool is_fitted_ = false;
};

}  // namespace

SLUICE_PLUGIN(Coco, .name = "coco", .help = "Images with COCO instance annotations: polygons, RLE or boxes",
              .options = images::Reader::options(
                  {{"annotations", SLUICE_VALUE_PATH, nullptr, "The JSON file"},
                   {"images", SLUICE_VALUE_PATH, "null", "The folder of images; by default the JSON file's"},
                   {"task", SLUICE_VALUE_STRING, R"("segmentation")", "Whether to learn masks or boxes", 0, 0,
                    "segmentation|detection"},
                   {"encoding", SLUICE_VALUE_STRING, "null", "The JSON file's encoding, by any name that iconv knows"},
                   {"crowds", SLUICE_VALUE_BOOL, "true",
                    "Whether a crowd's mask counts as an instance, or as having no label"},
                   images::orientation_option,
                   spellings_option}))
