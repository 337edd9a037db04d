#include "photo_set.hpp"

#include <nlohmann/json.hpp>
#include <sluice/text_file.hpp>

#include "images/extensions.hpp"
#include "labels/instance_ids.hpp"
#include "states/format.hpp"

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

std::string spelt(double number, int decimals) {
  std::array<char, 400> digits{};
  std::string all(digits.data(),
                  std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed, decimals).ptr);
  all.erase(all.find_last_not_of('0') + 1);
  if (all.ends_with('.')) all.pop_back();
  return all;
}

PhotoSet::PhotoSet(const Context& context, Unit unit)
    : unit_(unit), is_predicting_(context.run().predicting != 0), reader_(context) {
  task = SLUICE_DETECTION;
  if (unit == Unit::pixels) framing_.emplace(context);
}

void PhotoSet::adopt(std::vector<Photo> photos, const std::string& source) {
  photos_ = std::move(photos);
  count = std::ssize(photos_);
  for (Photo& photo : photos_) {
    ids.push_back(photo.id);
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
  if (!is_predicting_) warn(source, ": none of its ", count, " photos has a box; check where their labels are");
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
  reader_.fit(ids, [&](size_t index) { return photos_[index].file; });
}

std::string PhotoSet::save() const {
  const nlohmann::json state{
      {"format", states::format}, {"depth", reader_.save()}, {"classes", classes}, {"class_keys", class_keys}};
  return state.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// A mere folder of photos takes over the training set's classes, so that its COCO results have their ids.
void PhotoSet::load(std::string_view saved) {
  const auto state = nlohmann::json::parse(saved, nullptr, false);
  if (!state.is_object()) throw BadInput("this is detection data, but the training set is not; give both one \"task\"");
  states::refuse_newer(state);
  reader_.load(state.at("depth").get<std::string>());
  if (task != SLUICE_UNLABELLED || !classes.empty()) return;
  state.at("classes").get_to(classes);
  state.at("class_keys").get_to(class_keys);
}

void PhotoSet::read(sluice_sample& sample) const {
  const Photo& photo = photos_[sample.index];
  if (!photo.fault.empty()) throw BadInput(photo.fault);
  const auto fits = [&](images::Size size) {
    return std::ranges::all_of(photo.boxes, [&](const Box& box) {
      return images::is_about_within(box.place.right, size.width) &&
             images::is_about_within(box.place.bottom, size.height);
    });
  };
  const images::Size size = reader_.read(photo.file, sample, [&](images::Decoded& decoded) {
    if (framing_)
      framing_->settle(decoded, photo.file, photo.stated_size, photo.boxes.empty() ? images::Framing::Fits() : fits);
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
    if (cleaning.changed_boxes.contains(key) || cleaning.discarded_instances.contains(key)) return true;
  }
  return cleaning.added_boxes.contains(index);
}

int64_t PhotoSet::number_of(const std::string& name) const {
  const auto found = std::ranges::find(classes, name);
  if (found == classes.end())
    throw BadInput("an edit gives a box the class \"", name, "\", which this dataset does not list; add it there");
  return found - classes.begin();
}

images::Size PhotoSet::size_of(int64_t index) const {
  const std::string& file = photos_[index].file;
  return within(file, [&] { return images::decode(read_file(file)).upright_size(); });
}

}  // namespace boxes
