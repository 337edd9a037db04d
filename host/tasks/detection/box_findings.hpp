// What is likeliest to be wrong with each box, and which boxes are lacking. docs/detection.md explains the scores.
#pragma once

#include "tasks/detection/box_history.hpp"

namespace sluice {

enum class BoxIssue : uint8_t { wrong_class, bad_box, spurious, missing };

struct BoxFinding {
  static constexpr double flagged_from = 0.5;

  int64_t index;
  std::optional<int64_t> instance;  ///< none for one that is missing
  BoxIssue issue = BoxIssue::bad_box;
  double score = NAN;  ///< from 0 to 1; NaN if it has no rows
  int32_t label = -1;
  int32_t suggested = -1;
  Rect place;  ///< the label's, or the one that is proposed
  Rect suggested_place;
  double loss = NAN;
  double iou = NAN;
  double confidence = NAN;
  bool is_dismissed = false;

  bool is_flagged() const { return score >= flagged_from; }
};

struct BoxFindings {
  std::vector<BoxFinding> all;  ///< by sample
  std::string no_verdict;
};

BoxFindings judge_boxes(const BoxHistories& histories, const Curation& edits);

}  // namespace sluice
