// sluice predict --table boxes
#pragma once

#include <set>

#include "data/data.hpp"
#include "files/csv_writer.hpp"
#include "tasks/detection/found_boxes.hpp"

namespace sluice {

class BoxPrinter {
 public:
  /// Prints CSV, or else COCO's results format.
  BoxPrinter(const Split& split, const Labelling& labelling, bool as_coco, double least_score);

  void add(const Batch& batch, const Outputs& outputs);
  /// False if no sample was added.
  bool finish();

 private:
  void print_result(int64_t index, const FoundBox& box);

  const Split& split_;
  const Labelling& labelling_;
  bool as_coco_;
  double least_score_;
  std::vector<std::string> category_ids_;  ///< as JSON, by the run's class; "" where the data has none
  std::set<std::string> lacking_classes_;
  bool has_begun_ = false;
  const char* separator_ = "";
  CsvWriter csv_{stdout};
};

}  // namespace sluice
