#include "tasks/detection/found_boxes.hpp"

namespace sluice {
namespace {

constexpr int64_t most_candidates = 3000;
/// Doubtful boxes only fill up a photo's list to this length. Likelier ones are all kept, for crowded photos.
constexpr size_t most_found = 300;
constexpr float doubtful_score = 0.1F;
constexpr float least_found_score = 0.001F;
constexpr double suppressing_overlap = 0.6;

std::vector<FoundBox> found_among(std::span<const float> candidates, int64_t classes) {
  std::vector<FoundBox> all;
  for (size_t at = 0; at < candidates.size(); at += 4 + classes) {
    const Rect place = Rect::at(&candidates[at]);
    for (int32_t label = 0; label < classes; ++label) {
      const float score = candidates[at + 4 + label];
      if (score < 0 || score > 1)
        throw BadInput("the model's \"scores\" must be from 0 to 1, but one is ", score, "; give it a last sigmoid");
      if (score >= least_found_score && place.area() > 0) all.push_back({place, label, score});
    }
  }
  std::ranges::stable_sort(all, std::greater(), &FoundBox::score);
  std::vector<FoundBox> found;
  for (const FoundBox& box : all) {
    if (found.size() >= (box.score < doubtful_score ? most_found : size_t{most_candidates})) break;
    const auto suppresses = [&](const FoundBox& likelier) {
      return likelier.label == box.label && iou(likelier.place, box.place) > suppressing_overlap;
    };
    if (std::ranges::none_of(found, suppresses)) found.push_back(box);
  }
  return found;
}

}  // namespace

Tensor candidates_in(const Batch& batch, const Outputs& outputs) {
  const auto [boxes, scores] = candidate_outputs(outputs["boxes"], outputs["scores"], batch.size());
  Tensor all = cat({boxes_in_photo(boxes, batch[SLUICE_TO_PHOTO]), scores}, 2);
  if (all.size(1) <= most_candidates) return all;
  return rows_at(all, call_all<"aten::topk">(call<"aten::amax">(scores, 2), most_candidates, 1)[1]);
}

std::vector<std::vector<FoundBox>> find_boxes(const Tensor& candidates, int64_t classes) {
  if (candidates.size(2) != 4 + classes) {
    throw BadInput("the model's \"scores\" are for ", candidates.size(2) - 4, " classes, but the data has ", classes,
                   "; change its last layer, and give the background no score");
  }
  const std::vector<float> values = to_vector<float>(candidates);
  const size_t each = values.size() / candidates.size(0);
  std::vector<std::vector<FoundBox>> found(candidates.size(0));
  for (size_t row = 0; row < found.size(); ++row)
    found[row] = found_among(std::span(values).subspan(row * each, each), classes);
  return found;
}

}  // namespace sluice
