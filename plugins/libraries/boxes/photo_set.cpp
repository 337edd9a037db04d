#include "photo_set.hpp"

#include <numbers>
#include <sluice/text_file.hpp>

#include "images/extensions.hpp"
#include "labels/instance_ids.hpp"

namespace boxes {

using namespace sluice;

namespace {

Rect area_of(images::Size size) { return {0, 0, static_cast<double>(size.width), static_cast<double>(size.height)}; }

Rect in_pixels(const Rect& fractions, images::Size size) {
  return Motion::scale(area_of(size).right, area_of(size).bottom)(fractions);
}

/// What is wrong with a box on a photo of that size, with its file and line; or "".
std::string oddity(const Photo& photo, const Box& box, const Rect& whole, double margin) {
  const Rect& place = box.place;
  const char* what = nullptr;
  if (place.area() == 0) {
    what = "has no area, and is not trained on";
  } else if (place.within(whole).area() == 0) {
    what = "lies outside its image, and is not trained on";
  } else if (place.within({-margin, -margin, whole.right + margin, whole.bottom + margin}) != place) {
    what = "reaches outside its image, and is cut off there";
  }
  return what != nullptr
             ? text(photo.labels_file, ", line ", box.line, ": the box ", box.id, " of ", photo.id, ' ', what)
             : "";
}

/// Tools that count from 1, or that round, overshoot an edge by this much.
constexpr double margin_in_pixels = 2;
constexpr double margin_in_fractions = 0.01;

/// A box may have been dragged from any corner.
Rect ordered(const Rect& box) { return Motion()(box); }

/// Whether a box has its corners in order, and lies about within a photo of that size.
bool is_plausible(const Rect& box, images::Size size) {
  return box.area() > 0 &&
         std::ranges::all_of(std::array{std::pair(box.left, size.width), std::pair(box.right, size.width),
                                        std::pair(box.top, size.height), std::pair(box.bottom, size.height)},
                             [](const auto& edge) { return images::is_about_within(edge.first, edge.second); });
}

void warn_of_all(const std::vector<std::string>& problems, const std::string& source, const char* kind) {
  constexpr size_t most = 20;
  for (const std::string& problem : std::span(problems).first(std::min(most, problems.size()))) warn(problem);
  if (problems.size() > most) warn(source, ": ", problems.size() - most, " more ", kind);
}

}  // namespace

std::string fault_in(const fs::path& labels_file, const BadInput& error) {
  const std::string problem = error.what();
  return problem.starts_with("line ") ? text(labels_file, ", ", problem) : problem;
}

Motion turning(const Rect& box, double degrees) {
  if (degrees == 0) return {};
  const double angle = degrees * std::numbers::pi / 180;
  const Motion to_centre = Motion::shift(-(box.left + box.right) / 2, -(box.top + box.bottom) / 2);
  const Motion turn{{std::cos(angle), -std::sin(angle), 0, std::sin(angle), std::cos(angle), 0}};
  return to_centre.then(turn).then(to_centre.inverse());
}

std::string spelt(double number, int decimals) {
  std::array<char, 400> digits{};
  std::string all(digits.data(),
                  std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed, decimals).ptr);
  all.erase(all.find_last_not_of('0') + 1);
  if (all.ends_with('.')) all.pop_back();
  return all;
}

PhotoSet::PhotoSet(const Context& context, Unit unit)
    : unit_(unit), is_predicting_(context.run().predicting != 0), reader_(context), names_(context) {
  task = SLUICE_DETECTION;
  if (unit == Unit::pixels) framing_.emplace(context);
}

void PhotoSet::adopt(std::vector<Photo> photos, const std::string& source) {
  photos_ = std::move(photos);
  count = std::ssize(photos_);
  written_classes_ = classes;
  check_layout(source);
  for (Photo& photo : photos_) {
    ids.push_back(photo.id);
    for (Box& box : photo.boxes) box.place = ordered(box.place);
    const auto is_fractions = [](const Box& box) {
      return box.place.area() > 0 && std::max(box.place.right, box.place.bottom) < 1.02;
    };
    if (unit_ == Unit::pixels && photo.fault.empty() && !photo.boxes.empty() &&
        std::ranges::all_of(photo.boxes, is_fractions)) {
      photo.fault = text(photo.labels_file, ", line ", photo.boxes[0].line, ": the boxes of ", photo.id,
                         " are in fractions of its size; give them in pixels");
    }
  }
  list_instances();
  report_faults(source);
  if (!instance_ids.empty() || count == 0) return;
  if (is_predicting_) task = SLUICE_UNLABELLED;
  if (objection_.empty())
    objection_ = text(source, ": none of its ", count, " photos has a box; check where their labels are");
}

/// A few odd boxes are slips of the hand. Many mean that all the numbers have another meaning.
void PhotoSet::check_layout(const std::string& source) {
  constexpr images::Size for_fractions{1000, 1000};
  constexpr int64_t least_odd = 6;
  int64_t all = 0;
  int64_t odd = 0;
  std::string first;
  for (const Photo& photo : photos_) {
    const images::Size size = unit_ == Unit::pixels ? photo.stated_size : for_fractions;
    if (size == images::Size{}) continue;
    all += std::ssize(photo.boxes);
    for (const Box& box : photo.boxes) {
      const Rect place = unit_ == Unit::pixels || box.place.area() == 0 ? box.place : in_pixels(box.place, size);
      if (is_plausible(place, size) || is_plausible(place, size.turned())) continue;
      if (odd++ == 0) first = text(photo.labels_file, ", line ", box.line);
    }
  }
  if (odd < least_odd || 3 * odd < all) return;
  objection_ =
      text(source, ": ", odd, " of its ", all, " boxes are inside out or reach well outside their photos, as in ",
           first, "; check the order and the unit of their numbers, or cut them off at the edges");
}

void PhotoSet::adopt_without_labels(const fs::path& path) {
  if (!is_predicting_) throw BadInput(path, ": has no labels that this plugin reads; name their file");
  const images::LoosePhotos loose(path);
  std::vector<Photo> photos;
  photos.reserve(loose.names.size());
  for (const std::string& name : loose.names) photos.push_back({.id = name, .file = loose.folder / name});
  adopt(std::move(photos), path);
}

void PhotoSet::list_instances() {
  instance_offsets = {0};
  for (const Photo& photo : photos_) {
    std::set<std::string_view> seen;
    for (const Box& box : photo.boxes) {
      if (!seen.insert(box.id).second) {
        throw BadInput(photo.labels_file, ", line ", box.line, ": ", photo.id, " has two boxes with the id ", box.id,
                       "; give each its own");
      }
      instance_names.push_back(box.id);
      instance_classes.push_back(box.label);
    }
    instance_offsets.push_back(std::ssize(instance_names));
  }
  number_instances(*this);
}

void PhotoSet::report_faults(const std::string& source) const {
  std::vector<std::string> faults;
  std::vector<std::string> oddities;
  bool has_usable_boxes = false;
  for (const Photo& photo : photos_) {
    if (!photo.fault.empty()) {
      faults.push_back(photo.fault);
      continue;
    }
    has_usable_boxes |= !photo.boxes.empty();
    if (unit_ == Unit::pixels && photo.stated_size == images::Size{}) continue;  // until it is read
    for (const Box& box : photo.boxes) {
      std::string odd = unit_ == Unit::pixels ? oddity(photo, box, area_of(photo.stated_size), margin_in_pixels)
                                              : oddity(photo, box, {0, 0, 1, 1}, margin_in_fractions);
      if (!odd.empty()) oddities.push_back(std::move(odd));
    }
  }
  if (!faults.empty() && !has_usable_boxes) throw BadInput(faults[0]);
  warn_of_all(faults, source, "photos have labels that cannot be used");
  warn_of_all(oddities, source,
              "boxes have no area or reach outside their images; check the order and the unit of their numbers");
}

/// Looks beyond the training samples, since those held out must be read as the same type.
void PhotoSet::fit(std::span<const int64_t> /*training*/) {
  if (!objection_.empty() && !is_predicting_) throw BadInput(objection_);
  unify_classes({});
  reader_.fit(ids, [&](size_t index) { return photos_[index].file; });
}

void PhotoSet::unify_classes(const std::vector<std::string>& trained) {
  std::vector<int64_t> numbers = names_.unify(*this, trained);
  if (numbers.empty()) return;
  for (Photo& photo : photos_) {
    for (Box& box : photo.boxes) box.label = numbers[box.label];
  }
  class_numbers_ = std::move(numbers);
}

std::string PhotoSet::save() const { return images::Fitted{reader_.save(), classes, class_keys}.dump(); }

/// A mere folder of photos takes over the training set's classes, so that its COCO results have their ids.
void PhotoSet::load(std::string_view saved) {
  images::Fitted training = images::Fitted::parse(saved, classes);
  reader_.load(training.reader);
  if (!objection_.empty() && !is_predicting_ && !reader_.is_of_earlier_release()) throw BadInput(objection_);
  unify_classes(training.classes);
  if (task != SLUICE_UNLABELLED || !classes.empty()) return;
  classes = std::move(training.classes);
  class_keys = std::move(training.class_keys);
}

images::Framing::Photo PhotoSet::annotated(int64_t index) const {
  const Photo& photo = photos_[index];
  if (photo.boxes.empty()) return {photo.file, photo.stated_size, {}};
  return {photo.file, photo.stated_size, [&photo](images::Size size) {
            return std::ranges::all_of(photo.boxes, [&](const Box& box) {
              return images::is_about_within(box.place.right, size.width) &&
                     images::is_about_within(box.place.bottom, size.height);
            });
          }};
}

void PhotoSet::read(sluice_sample& sample) const {
  const Photo& photo = photos_[sample.index];
  if (!photo.fault.empty()) throw BadInput(photo.fault);
  const images::Size size = reader_.read(photo.file, sample, [&](images::Decoded& decoded) -> std::string {
    if (!framing_) return "";
    std::string doubt = framing_->settle(decoded, sample.index, count, [&](int64_t index) { return annotated(index); });
    const auto is_outside = [&](const Box& box) {
      return box.place.area() > 0 && box.place.within(area_of(decoded.upright_size())).area() == 0;
    };
    if (photo.stated_size != images::Size{} ||
        2 * std::ranges::count_if(photo.boxes, is_outside) <= std::ssize(photo.boxes))
      return doubt;
    return text("most of its boxes in ", photo.labels_file, " lie outside its ", decoded.upright_size(),
                " pixels; put back the image that they were drawn on, or scale them");
  });
  auto* out = allocate<sluice_box>(sample, std::ssize(photo.boxes));
  sample.boxes = out;
  sample.box_count = std::ssize(photo.boxes);
  for (size_t i = 0; i < photo.boxes.size(); ++i) {
    const Box& box = photo.boxes[i];
    const Rect place = unit_ == Unit::pixels ? box.place : box.place.area() > 0 ? in_pixels(box.place, size) : Rect();
    out[i] = {place.left, place.top,           place.right, place.bottom, instance_of(sample.index, i),
              box.label,  box.is_crowd ? 1 : 0};
    if (unit_ != Unit::pixels || photo.stated_size != images::Size{}) continue;
    if (const std::string odd = oddity(photo, box, area_of(size), margin_in_pixels); !odd.empty())
      odd_boxes_.about(odd, "the image has ", size, " pixels");
  }
}

Identity PhotoSet::identify(int64_t index) {
  const Photo& photo = photos_[index];
  identified_ = text(photo.stated_size, photo.fault.empty() ? "" : " faulty");
  for (const Box& box : photo.boxes)
    identified_ += text('\n', box.id, '\n', classes[box.label], '\n', box.place.corners(), box.is_crowd ? "crowd" : "");
  return {.target = std::as_bytes(std::span(identified_)), .file = photo.file.c_str()};
}

bool PhotoSet::has_changes(const Cleaning& cleaning, int64_t index) const {
  for (size_t box = 0; box < photos_[index].boxes.size(); ++box) {
    const std::pair key(index, instance_of(index, box));
    if (cleaning.changed_instances.contains(key) || cleaning.discarded_instances.contains(key)) return true;
  }
  return cleaning.added_instances.contains(index);
}

int64_t PhotoSet::number_of(const std::string& name) const {
  const auto found = std::ranges::find(classes, name);
  if (found == classes.end())
    throw BadInput("an edit gives a box the class \"", name, "\", which this dataset does not list; add it there");
  return found - classes.begin();
}

int64_t PhotoSet::written_number_of(const std::string& name) const {
  const int64_t number = number_of(name);
  const auto exact = std::ranges::find(written_classes_, name);
  if (exact != written_classes_.end()) return exact - written_classes_.begin();
  return std::ranges::find(class_numbers_, number) - class_numbers_.begin();
}

images::Size PhotoSet::size_of(int64_t index) const {
  const std::string& file = photos_[index].file;
  return within(file, [&] { return images::decode(read_file(file)).upright_size(); });
}

}  // namespace boxes
