// A COCO file as instances with masks.
#pragma once

#include <sluice/text_file.hpp>

#include "annotations_copy.hpp"
#include "classes.hpp"
#include "copying/files.hpp"
#include "image_files.hpp"
#include "images/framing.hpp"
#include "images/reader.hpp"
#include "images/resizing.hpp"
#include "labels/integers.hpp"
#include "masks.hpp"

namespace coco {

using namespace sluice;
namespace fs = std::filesystem;

inline bool lies_within(const Annotation& annotation, images::Size size) {
  if (!annotation.runs.empty()) return annotation.runs_size == size;
  for (const std::vector<double>& polygon : annotation.polygons) {
    for (size_t i = 0; i < polygon.size(); ++i) {
      if (!images::is_about_within(polygon[i], i % 2 == 0 ? size.width : size.height)) return false;
    }
  }
  return true;
}

/// Adds the length too, so that different sequences of values never give the same bytes.
template <class Values>
void append_counted(std::vector<std::byte>& bytes, const Values& values) {
  const std::array count{std::size(values)};
  const auto append = [&](std::span<const std::byte> part) { bytes.insert(bytes.end(), part.begin(), part.end()); };
  append(std::as_bytes(std::span(count)));
  append(std::as_bytes(std::span(values)));
}

class MaskSet : public Dataset {
 public:
  explicit MaskSet(const Context& context)
      : path_(context.string("annotations")),
        encoding_(context.has("encoding") ? context.string("encoding") : ""),
        with_crowds_(context.flag("crowds")),
        reader_(context),
        framing_(context),
        files_(context) {
    const std::string contents = read_text_file(path_, max_file_bytes, encoding_);
    within(path_, [&] {
      Annotations all = parse_annotations(contents);
      categories_ = classes_of(all, path_, context.run().data_rules);
      list_images(all.images);
      list_annotations(std::move(all.annotations));
    });
    classes = categories_.names;
    list_instances();
    task = instance_ids.empty() && context.run().predicting != 0 ? SLUICE_UNLABELLED : SLUICE_SEGMENTATION;
  }

  /// Looks beyond the training samples, since those held out must be read as the same type.
  void fit(std::span<const int64_t> /*training*/) {
    reader_.fit(files_.names, [&](size_t index) { return files_.locate(index); });
  }
  std::string save() const { return reader_.save(); }
  void load(std::string_view saved) { reader_.load(saved); }

  void read(sluice_sample& sample) const {
    const std::span<const Annotation> annotations = annotations_[sample.index];
    const std::string file = files_.locate(sample.index);
    const images::Size full =
        reader_.read(file, sample, [&](images::Decoded& decoded) { review(decoded, file, sample.index); });
    const images::Size size{sample.input.shape[1], sample.input.shape[2]};
    const int64_t mask_count = std::ssize(annotations);
    auto* masks = allocate<uint8_t>(sample, sample.masks, {mask_count, size.height, size.width});
    auto* canvas = allocate<uint8_t>(sample, full.pixels());
    auto* mask_ids = allocate<int64_t>(sample, mask_count);
    auto* mask_classes = allocate<int64_t>(sample, mask_count);
    int64_t instance = instance_offsets[sample.index];
    for (int64_t i = 0; i < mask_count; ++i) {
      draw(annotations[i], full, canvas);
      images::resize_mask(canvas, full, masks + (i * size.pixels()), size);
      const bool counts = is_instance(annotations[i]);
      mask_ids[i] = counts ? instance_ids[instance] : -1;
      mask_classes[i] = counts ? instance_classes[instance] : int64_t{SLUICE_NO_LABEL};
      if (counts) ++instance;
    }
    sample.instance_ids = mask_ids;
    sample.instance_classes = mask_classes;
  }

  Identity identify(int64_t index) {
    std::vector<std::byte>& bytes = identified_target_;
    bytes.clear();
    // The stated size says how the annotations lie on the image.
    append_counted(bytes, std::array{stated_sizes_[index].height, stated_sizes_[index].width});
    for (const Annotation& annotation : annotations_[index]) {
      append_counted(bytes, annotation.id);
      append_counted(bytes, classes[categories_.by_category_id.at(annotation.category)]);
      append_counted(bytes, std::array<int64_t, 4>{is_instance(annotation) ? 1 : 0, annotation.runs_size.height,
                                                   annotation.runs_size.width, std::ssize(annotation.polygons)});
      for (const std::vector<double>& polygon : annotation.polygons) append_counted(bytes, polygon);
      append_counted(bytes, annotation.runs);
    }
    identified_file_ = files_.locate(index);
    return {.target = bytes, .file = identified_file_.c_str()};
  }

  void write_copy(const Cleaning& cleaning) const {
    std::set<std::string> images;
    std::set<std::string> staying;
    for (int64_t index = 0; index < count; ++index) {
      if (cleaning.discarded.contains(index)) {
        images.insert(ids[index]);
      } else {
        staying.insert(files_.name_in_folder(index));
      }
    }
    std::set<std::pair<std::string, std::string>> instances;
    for (const auto& [index, instance] : cleaning.discarded_instances)
      instances.emplace(ids[index], instance_names.empty() ? text(instance) : instance_names.at(instance));
    const fs::path name = fs::path(path_).filename();
    write_annotations_copy(path_, encoding_, cleaning.folder / name, {.images = images, .instances = instances});
    cleaning.name_path("annotations", name);
    copying::copy_listed_images(cleaning, path_, files_.folder, staying);
  }

 private:
  /// A crowd that is no instance still holds objects, so it is unknown ground and not background.
  bool is_instance(const Annotation& annotation) const { return with_crowds_ || !annotation.is_crowd; }

  void review(images::Decoded& decoded, const std::string& file, int64_t index) const {
    const std::vector<Annotation>& annotations = annotations_[index];
    const auto fits = [&](images::Size size) {
      return std::ranges::all_of(annotations,
                                 [&](const Annotation& annotation) { return lies_within(annotation, size); });
    };
    framing_.settle(decoded, file, stated_sizes_[index], annotations.empty() ? images::Framing::Fits() : fits);
    const images::Size size = decoded.upright_size();
    for (const Annotation& annotation : annotations) {
      if (!annotation.runs.empty() || lies_within(annotation, size)) continue;
      overhang_.about(file, "annotation ", annotation.id, " reaches well outside its ", size,
                      " pixels, and is cut off there; check that it was drawn on this image");
    }
  }

  void draw(const Annotation& annotation, images::Size size, uint8_t* canvas) const {
    std::fill_n(canvas, size.pixels(), 0);
    try {
      if (!annotation.runs.empty() && annotation.runs_size != size)
        throw BadInput("its RLE is for ", annotation.runs_size, " pixels, but its image has ", size);
      for (const std::vector<double>& polygon : annotation.polygons) draw_polygon(polygon, size, canvas);
      draw_runs(annotation.runs, size, canvas);
    } catch (const BadInput& error) {
      throw BadInput(path_, ": annotation ", annotation.id, ": ", error.what());
    }
    if (std::memchr(canvas, 1, size.pixels()) != nullptr) return;
    const std::scoped_lock lock(mutex_);
    if (reported_.insert(&annotation).second)
      warn(path_, ": annotation ", annotation.id, " covers no pixel of its image, and is left out");
  }

  void list_images(const std::vector<Image>& images) {
    for (const Image& image : images) {
      ids.push_back(image.id);
      stated_sizes_.push_back(image.size);
    }
    warn_of_repeated_files(path_, files_.list(images));
    count = std::ssize(ids);
  }

  void list_annotations(std::vector<Annotation> all) {
    std::unordered_map<std::string_view, size_t> places;
    for (const std::string& id : ids) {
      if (!places.emplace(id, places.size()).second)
        throw BadInput("the image id ", id, " is used twice; give each its own");
    }
    annotations_.resize(ids.size());
    std::vector<std::string> empty;
    for (Annotation& annotation : all) {
      const auto refuse = [&](const auto&... problem) {
        throw BadInput("annotation ", annotation.id, ": ", problem..., "; correct or remove it");
      };
      const auto place = places.find(annotation.image);
      if (place == places.end()) refuse("there is no image with the id ", annotation.image);
      if (!categories_.by_category_id.contains(annotation.category))
        refuse("there is no category with the id ", annotation.category);
      if (annotation.has_area()) {
        annotations_[place->second].push_back(std::move(annotation));
      } else {
        empty.push_back(annotation.id);
      }
    }
    if (!empty.empty()) warn(path_, ": leaving out the annotations that have no area: ", first_few(empty));
  }

  void list_instances() {
    instance_offsets = {0};
    for (int64_t index = 0; index < count; ++index) {
      std::set<std::string_view> seen;
      for (const Annotation& annotation : annotations_[index]) {
        if (!is_instance(annotation)) continue;
        if (!seen.insert(annotation.id).second) {
          throw BadInput(path_, ": image ", ids[index], " has two annotations with the id ", annotation.id,
                         "; give each its own");
        }
        instance_classes.push_back(categories_.by_category_id.at(annotation.category));
        instance_names.push_back(annotation.id);
      }
      instance_offsets.push_back(std::ssize(instance_classes));
    }
    const bool numbered =
        std::ranges::all_of(instance_names, [](const std::string& id) { return as_integer(id).has_value(); });
    for (const std::string& id : instance_names)
      instance_ids.push_back(numbered ? as_integer(id).value_or(0) : std::ssize(instance_ids));
    if (numbered) instance_names = std::vector<std::string>();
  }

  std::string path_;
  std::string encoding_;
  bool with_crowds_;
  images::Reader reader_;
  images::Framing framing_;
  ImageFiles files_;
  images::Notice overhang_;
  Classes categories_;
  std::vector<images::Size> stated_sizes_;  ///< like the next, one for each image
  std::vector<std::vector<Annotation>> annotations_;
  std::vector<std::byte> identified_target_;
  std::string identified_file_;
  mutable std::mutex mutex_;
  mutable std::set<const Annotation*> reported_;
};

}  // namespace coco
