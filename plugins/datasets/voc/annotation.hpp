// One photo's XML file.
#pragma once

#include "boxes/photo_set.hpp"

namespace voc {

inline constexpr size_t max_file_bytes = size_t{64} << 20U;

struct Object {
  std::string name;
  sluice::Rect place;
  int64_t line;
  bool is_difficult;
};

struct Annotation {
  std::string file_name;
  images::Size size;  ///< zero if it does not say
  std::vector<Object> objects;
};

/// A message about a place in it begins with the line.
Annotation parse_annotation(const std::string& contents);

struct Changes {
  std::set<size_t> discarded;  ///< like the next, by place among the objects
  std::map<size_t, sluice::Cleaning::Instance> changed;
  std::vector<sluice::Cleaning::Instance> added;
};

/// What parse_annotation has accepted, with the changes.
std::string with_changes(const std::string& contents, const Changes& changes);

/// For a photo that had no file.
std::string blank_annotation(const std::string& file_name, images::Size size);

}  // namespace voc
