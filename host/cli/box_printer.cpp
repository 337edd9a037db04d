#include "cli/box_printer.hpp"

#include "files/json.hpp"
#include "terminal/messages.hpp"

namespace sluice {

BoxPrinter::BoxPrinter(const Split& split, const Labelling& labelling, bool as_coco, double least_score)
    : split_(split), labelling_(labelling), as_coco_(as_coco), least_score_(least_score) {
  const sluice_dataset_info& data = split.source->info();
  for (const std::string& name : labelling.classes) {
    const int64_t own = std::find(data.class_names, data.class_names + data.class_count, name) - data.class_names;
    if (data.class_keys == nullptr) {
      category_ids_.push_back(text(category_ids_.size()));
    } else {
      category_ids_.emplace_back(own < data.class_count ? data.class_keys[own] : "");
    }
  }
}

void BoxPrinter::add(const Batch& batch, const Outputs& outputs) {
  const auto found = find_boxes(candidates_in(batch, outputs), labelling_.class_count());
  if (!std::exchange(has_begun_, true)) {
    if (as_coco_) print("[");
    if (!as_coco_) csv_.row("sample", "class", "score", "x", "y", "width", "height");
  }
  for (int64_t row = 0; row < batch.size(); ++row) {
    const int64_t index = batch[SLUICE_INDICES].data<int64_t>()[row];
    for (const FoundBox& box : found[row]) {
      if (box.score < least_score_) break;
      if (as_coco_) {
        print_result(index, box);
        continue;
      }
      csv_.row(split_.catalog->id(index), labelling_.class_name(box.label), box.score,
               static_cast<float>(box.place.left), static_cast<float>(box.place.top),
               static_cast<float>(box.place.width()), static_cast<float>(box.place.height()));
    }
  }
  csv_.flush();
}

void BoxPrinter::print_result(int64_t index, const FoundBox& box) {
  if (category_ids_[box.label].empty()) {
    lacking_classes_.insert(labelling_.class_name(box.label));
    return;
  }
  const char* const* keys = split_.source->info().sample_keys;
  const std::array<double, 4> place{box.place.left, box.place.top, box.place.width(), box.place.height()};
  print(text(std::exchange(separator_, ","), "\n{\"image_id\": ",
             keys != nullptr ? keys[split_.source->position_of(index)] : dump(Json(split_.catalog->id(index))),
             ", \"category_id\": ", category_ids_[box.label],
             ", \"bbox\": ", std::vector<float>(place.begin(), place.end()), ", \"score\": ", box.score, '}'));
}

bool BoxPrinter::finish() {
  if (has_begun_ && as_coco_) print("\n]\n");
  if (!lacking_classes_.empty()) {
    warn("the data has no category for ", listed({lacking_classes_.begin(), lacking_classes_.end()}),
         ", so those boxes are left out; --format csv has them");
  }
  return has_begun_;
}

}  // namespace sluice
