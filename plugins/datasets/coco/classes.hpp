// From a COCO file's categories to a dataset's classes.
#pragma once

#include <map>

#include "annotations.hpp"

namespace coco {

struct Classes {
  std::vector<std::string> names;  ///< the first is the background
  std::map<std::string, int64_t> by_category_id;
  std::string objection;  ///< why no new run should use them, or ""
};

/// `path` is for the log, which tells of categories that are merged or left out.
Classes classes_of(const Annotations& all, const std::string& path);

}  // namespace coco
