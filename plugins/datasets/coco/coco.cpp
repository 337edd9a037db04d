#include <map>
#include <set>
#include <sluice/text_file.hpp>

#include "annotations.hpp"
#include "images/image.hpp"
#include "masks.hpp"

namespace {

using namespace sluice;
namespace fs = std::filesystem;

constexpr size_t max_file_bytes = size_t{4} << 30U;

std::optional<int64_t> as_number(const std::string& id) {
  int64_t number = 0;
  std::from_chars(id.data(), id.data() + id.size(), number);
  return text(number) == id ? std::optional(number) : std::nullopt;
}

class Coco : public Dataset {
 public:
  explicit Coco(const Context& context) : path_(context.string("annotations")), reader_(context) {
    folder_ = context.has("images") ? fs::path(context.string("images")) : fs::path(path_).parent_path();
    if (!fs::is_directory(folder_))
      throw BadInput(folder_, ": is not a folder; \"images\" must name the one with the image files");
    const std::string contents = read_text_file(path_, max_file_bytes);
    within(path_, [&] { arrange(coco::parse_annotations(contents), context.flag("crowds")); });
    task = annotations_.empty() && context.run().predicting != 0 ? SLUICE_UNLABELLED : SLUICE_SEGMENTATION;
  }

  void read(sluice_sample& sample) const {
    const coco::Image& image = images_[sample.index];
    const images::Size full = reader_.read(locate(image.file), sample, image.size);
    const images::Size size{sample.input.shape[1], sample.input.shape[2]};
    const int64_t first = instance_offsets[sample.index];
    const int64_t instances = instance_offsets[sample.index + 1] - first;
    auto* masks = allocate<uint8_t>(sample, sample.masks, {instances, size.height, size.width});
    auto* canvas = allocate<uint8_t>(sample, full.height * full.width);
    for (int64_t i = 0; i < instances; ++i) {
      const coco::Annotation& annotation = annotations_[first + i];
      std::fill_n(canvas, full.height * full.width, 0);
      within(text(path_, ": annotation ", annotation.id), [&] {
        if (!annotation.runs.empty() && annotation.runs_size != full)
          throw BadInput("its RLE is for an image of another size");
        for (const std::vector<double>& polygon : annotation.polygons) coco::draw_polygon(polygon, full, canvas);
        coco::draw_runs(annotation.runs, full, canvas);
      });
      if (std::memchr(canvas, 1, full.height * full.width) == nullptr) report_once(annotation);
      images::resize_mask(canvas, full, masks + (i * size.height * size.width), size);
    }
    sample.instance_ids = instance_ids.data() + first;
    sample.instance_classes = instance_classes.data() + first;
  }

 private:
  /// Labelling tools often write a folder of their own into file_name.
  fs::path locate(const fs::path& name) const {
    std::error_code unreadable;
    return fs::exists(folder_ / name, unreadable) || !fs::exists(folder_ / name.filename(), unreadable)
               ? folder_ / name
               : folder_ / name.filename();
  }

  void report_once(const coco::Annotation& annotation) const {
    const std::scoped_lock lock(mutex_);
    if (reported_.insert(&annotation).second)
      warn(path_, ": annotation ", annotation.id, " covers no pixel of its image, and is left out");
  }

  std::map<std::string, int64_t> number_categories(const coco::Annotations& all) {
    std::map<std::string, int64_t> numbers;
    classes = {"background"};
    for (const auto& [id, name] : all.categories) {
      const bool is_background = name == "_background_" || name == "__background__";
      const int64_t number = is_background ? 0 : std::ranges::find(classes, name) - classes.begin();
      if (number == std::ssize(classes)) classes.push_back(name);
      if (!numbers.emplace(id, number).second)
        throw BadInput("the category id ", id, " is used twice; give each its own");
    }
    return numbers;
  }

  void arrange(coco::Annotations all, bool with_crowds) {
    const std::map<std::string, int64_t> categories = number_categories(all);
    std::unordered_map<std::string, std::vector<coco::Annotation*>> by_image;
    for (const coco::Image& image : all.images) {
      if (!by_image.try_emplace(image.id).second)
        throw BadInput("the image id ", image.id, " is used twice; give each its own");
      ids.push_back(image.id);
    }
    std::vector<std::string> empty;
    for (coco::Annotation& annotation : all.annotations) {
      const auto refuse = [&](const auto&... problem) {
        throw BadInput("annotation ", annotation.id, ": ", problem..., "; correct or remove it");
      };
      if (!by_image.contains(annotation.image)) refuse("there is no image with the id ", annotation.image);
      if (!categories.contains(annotation.category)) refuse("there is no category with the id ", annotation.category);
      if (!annotation.has_area()) empty.push_back(annotation.id);
      if (annotation.has_area() && (with_crowds || !annotation.is_crowd))
        by_image[annotation.image].push_back(&annotation);
    }
    if (!empty.empty()) warn(path_, ": leaving out the annotations that have no area: ", empty);
    instance_offsets = {0};
    for (const coco::Image& image : all.images) {
      std::set<std::string> seen;
      for (coco::Annotation* annotation : by_image[image.id]) {
        if (!seen.insert(annotation->id).second)
          throw BadInput("image ", image.id, " has two annotations with the id ", annotation->id,
                         "; give each its own");
        instance_classes.push_back(categories.at(annotation->category));
        annotations_.push_back(std::move(*annotation));
      }
      instance_offsets.push_back(std::ssize(annotations_));
    }
    const bool numbered =
        std::ranges::all_of(annotations_, [](const coco::Annotation& a) { return as_number(a.id).has_value(); });
    for (const coco::Annotation& annotation : annotations_) {
      instance_ids.push_back(numbered ? as_number(annotation.id).value_or(0) : std::ssize(instance_ids));
      if (!numbered) instance_names.push_back(annotation.id);
    }
    images_ = std::move(all.images);
    count = std::ssize(images_);
  }

  std::string path_;
  fs::path folder_;
  images::Reader reader_;
  std::vector<coco::Image> images_;
  std::vector<coco::Annotation> annotations_;
  mutable std::mutex mutex_;
  mutable std::set<const coco::Annotation*> reported_;
};

}  // namespace

SLUICE_PLUGIN(Coco, .name = "coco", .help = "Images with COCO instance annotations: polygons, RLE or boxes",
              .options = images::Reader::options(
                  {{"annotations", SLUICE_VALUE_PATH, nullptr, "The JSON file"},
                   {"images", SLUICE_VALUE_PATH, "null", "The folder of images; by default the JSON file's"},
                   {"crowds", SLUICE_VALUE_BOOL, "true", "Whether a crowd counts as an instance, or is left out"}}))
