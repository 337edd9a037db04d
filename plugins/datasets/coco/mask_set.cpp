#include "mask_set.hpp"

#include "images/resizing.hpp"
#include "labels/instance_ids.hpp"
#include "masks.hpp"

namespace coco {

using namespace sluice;

namespace {

bool lies_within(const Annotation& annotation, images::Size size) {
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

}  // namespace

MaskSet::MaskSet(const Context& context)
    : with_crowds_(context.flag("crowds")), reader_(context), framing_(context), names_(context), files_(context) {
  const std::string contents = files_.read_annotations();
  within(files_.path(), [&] {
    Annotations all = parse_annotations(contents);
    categories_ = classes_of(all, files_.path());
    list_images(all.images);
    list_annotations(std::move(all.annotations), files_.list(all.images));
  });
  classes = categories_.names;
  list_instances();
  task = instance_ids.empty() && context.run().predicting != 0 ? SLUICE_UNLABELLED : SLUICE_SEGMENTATION;
}

/// Looks beyond the training samples, since those held out must be read as the same type.
void MaskSet::fit(std::span<const int64_t> /*training*/) {
  if (!categories_.objection.empty()) throw BadInput(categories_.objection);
  unify_classes({});
  reader_.fit(files_.names(), [&](size_t index) { return files_.locate(index); });
}

void MaskSet::load(std::string_view saved) {
  const images::Fitted training = images::Fitted::parse(saved, classes);
  reader_.load(training.reader);
  unify_classes(training.classes);
}

void MaskSet::unify_classes(const std::vector<std::string>& trained) {
  const std::vector<int64_t> numbers = names_.unify(*this, trained);
  if (numbers.empty()) return;
  for (auto& [id, number] : categories_.by_category_id) number = numbers[number];
}

void MaskSet::read(sluice_sample& sample) const {
  const std::span<const Annotation> annotations = annotations_[sample.index];
  const std::string file = files_.locate(sample.index);
  const images::Size full =
      reader_.read(file, sample, [&](images::Decoded& decoded) { return review(decoded, file, sample.index); });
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

Identity MaskSet::identify(int64_t index) {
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

images::Framing::Photo MaskSet::annotated(int64_t index) const {
  const std::vector<Annotation>& annotations = annotations_[index];
  if (annotations.empty()) return {files_.locate(index), stated_sizes_[index], {}};
  return {files_.locate(index), stated_sizes_[index], [&annotations](images::Size size) {
            return std::ranges::all_of(annotations, [&](const Annotation& each) { return lies_within(each, size); });
          }};
}

std::string MaskSet::review(images::Decoded& decoded, const std::string& file, int64_t index) const {
  const std::vector<Annotation>& annotations = annotations_[index];
  std::string doubt = framing_.settle(decoded, index, count, [&](int64_t other) { return annotated(other); });
  const images::Size size = decoded.upright_size();
  for (const Annotation& annotation : annotations) {
    if (!annotation.runs.empty() || lies_within(annotation, size)) continue;
    overhang_.about(file, "annotation ", annotation.id, " reaches well outside its ", size,
                    " pixels, and is cut off there; check that it was drawn on this image");
  }
  return doubt;
}

void MaskSet::draw(const Annotation& annotation, images::Size size, uint8_t* canvas) const {
  std::fill_n(canvas, size.pixels(), 0);
  try {
    if (!annotation.runs.empty() && annotation.runs_size != size)
      throw BadInput("its RLE is for ", annotation.runs_size, " pixels, but its image has ", size);
    for (const std::vector<double>& polygon : annotation.polygons) draw_polygon(polygon, size, canvas);
    draw_runs(annotation.runs, size, canvas);
  } catch (const BadInput& error) {
    throw BadInput(files_.path(), ": annotation ", annotation.id, ": ", error.what());
  }
  if (std::memchr(canvas, 1, size.pixels()) != nullptr) return;
  const std::scoped_lock lock(mutex_);
  if (reported_.insert(&annotation).second)
    warn(files_.path(), ": annotation ", annotation.id, " covers no pixel of its image, and is left out");
}

void MaskSet::list_images(const std::vector<Image>& images) {
  for (const Image& image : images) {
    if (image.is_repeat) continue;
    ids.push_back(image.id);
    stated_sizes_.push_back(image.size);
  }
  count = std::ssize(ids);
}

void MaskSet::list_annotations(std::vector<Annotation> all, const Files::Places& places) {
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
  if (!empty.empty()) warn(files_.path(), ": leaving out the annotations that have no area: ", first_few(empty));
}

void MaskSet::list_instances() {
  instance_offsets = {0};
  for (int64_t index = 0; index < count; ++index) {
    std::set<std::string_view> seen;
    for (const Annotation& annotation : annotations_[index]) {
      if (!is_instance(annotation)) continue;
      if (!seen.insert(annotation.id).second) {
        throw BadInput(files_.path(), ": image ", ids[index], " has two annotations with the id ", annotation.id,
                       "; give each its own");
      }
      instance_classes.push_back(categories_.by_category_id.at(annotation.category));
      instance_names.push_back(annotation.id);
    }
    instance_offsets.push_back(std::ssize(instance_classes));
  }
  sluice::number_instances(*this);
}

}  // namespace coco
