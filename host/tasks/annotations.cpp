#include "tasks/annotations.hpp"

#include "files/digest.hpp"
#include "tasks/detection/box_collator.hpp"
#include "tasks/tags/tags.hpp"

namespace sluice {
namespace {

using Regions = std::vector<Annotations::Region>;

/// Grows the region of `label` so that it holds that pixel of a plane `width` wide.
void cover_pixel(std::map<int64_t, Rect>& regions, int64_t label, int64_t pixel, int64_t width) {
  const int64_t line = pixel / width;
  const Rect own = Rect::sized(static_cast<double>(pixel % width), static_cast<double>(line), 1, 1);
  Rect& all = regions.try_emplace(label, own).first->second;
  all = {std::min(all.left, own.left), all.top, std::max(all.right, own.right), own.bottom};
}

Motion to_shares_of(int64_t width, int64_t height) {
  return Motion::scale(1 / static_cast<double>(width), 1 / static_cast<double>(height));
}

/// Whether each of `own`, once moved, has one of `theirs` to itself.
bool regions_pair_up(const Regions& own, const Motion& move, Regions theirs, double least_iou) {
  for (const auto& [label, unmoved] : own) {
    const Rect place = move(unmoved);
    const auto overlap = [&](const Annotations::Region& other) {
      if (other.label != label) return 0.0;
      return place.area() == 0 && other.place.area() == 0 ? 1.0 : iou(place, other.place);
    };
    const auto best = std::ranges::max_element(theirs, {}, overlap);
    if (best == theirs.end() || overlap(*best) < least_iou) return false;
    theirs.erase(best);
  }
  return theirs.empty();
}

}  // namespace

Annotations::Annotations(const sluice_sample& sample, const Curation& curation) {
  const Motion to_shares = Motion::scale(sample.frame.photo_width, sample.frame.photo_height).inverse();
  for (const sluice_box& box : edited_boxes(sample, curation))
    regions_.push_back({box.label, to_shares(Rect::of(box))});
  if (sample.masks.dtype != 0) add_masks(sample, curation);
  if (sample.target.dtype != SLUICE_INT64 || sample.target.rank == 0) return;
  if (sample.target.rank > 1) {
    add_class_map(sample.target);
  } else if (const std::vector<int64_t> tags = edited_tags(sample, curation); !tags.empty()) {
    add_class_map(make_array(tags.data(), {std::ssize(tags)}));
  }
}

void Annotations::add_masks(const sluice_sample& sample, const Curation& curation) {
  const int64_t height = sample.masks.shape[1];
  const int64_t width = sample.masks.shape[2];
  for (int64_t i = 0; i < sample.masks.shape[0]; ++i) {
    if (curation.discarded_instances.contains({sample.index, sample.instance_ids[i]})) continue;
    const std::string_view mask(static_cast<const char*>(sample.masks.data) + (i * height * width), height * width);
    digest_of_masks_ += hash_of(mask, sample.instance_classes[i]);  // a sum, since their order says nothing
    std::map<int64_t, Rect> covered;
    for (int64_t start = 0; start < height * width; start += width) {
      const std::string_view line = mask.substr(start, width);
      for (const size_t x : {line.find('\1'), line.rfind('\1')}) {
        if (x != std::string_view::npos)
          cover_pixel(covered, sample.instance_classes[i], start + static_cast<int64_t>(x), width);
      }
    }
    for (const auto& [label, place] : covered) regions_.push_back({label, to_shares_of(width, height)(place)});
  }
}

void Annotations::add_class_map(const sluice_array& target) {
  const std::span classes(static_cast<const int64_t*>(target.data), element_count(shape_of(target)));
  const int64_t width = shape_of(target).back();
  digest_of_masks_ = hash_of({static_cast<const char*>(target.data), classes.size_bytes()});
  std::map<int64_t, Rect> covered;
  for (int64_t pixel = 0; pixel < std::ssize(classes); ++pixel) {
    const int64_t x = pixel % width;
    const bool is_inside =
        x > 0 && x < width - 1 && classes[pixel - 1] == classes[pixel] && classes[pixel + 1] == classes[pixel];
    if (!is_inside) cover_pixel(covered, classes[pixel], pixel, width);
  }
  for (const auto& [label, place] : covered)
    regions_.push_back({label, to_shares_of(width, std::ssize(classes) / width)(place)});
}

bool Annotations::agree_with(const Annotations& other, bool is_exact_copy) const {
  if (is_exact_copy)
    return digest_of_masks_ == other.digest_of_masks_ && regions_pair_up(regions_, {}, other.regions_, 0.9);
  const Motion mirror = Motion::scale(-1, 1).then(Motion::shift(1, 0));
  return regions_pair_up(regions_, {}, other.regions_, 0.7) || regions_pair_up(regions_, mirror, other.regions_, 0.7);
}

}  // namespace sluice
