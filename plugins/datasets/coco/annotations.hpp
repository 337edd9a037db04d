// A COCO annotations file. Ids may be numbers or strings, so all are kept as text.
#pragma once

#include <sluice/boxes.hpp>

#include "images/decode.hpp"

namespace coco {

struct Image {
  std::string id;
  std::string file;
  images::Size size;  ///< zero if the file does not say
  std::string key;    ///< the id, as JSON
  /// An earlier entry has the same file and size. This one and its annotations have been given that one's id.
  bool is_repeat = false;
};

struct Category {
  std::string id;
  std::string name;
  std::string parent;  ///< the name of its supercategory, if any
  std::string key;     ///< the id, as JSON
};

struct Annotation {
  std::string id;
  std::string image;
  std::string category;
  bool is_crowd = false;
  std::vector<std::vector<double>> polygons;  ///< a box without a segmentation becomes one of these
  std::vector<int64_t> runs;
  images::Size runs_size;
  sluice::Rect box;  ///< only where boxes are read, and then the shapes above are not

  bool has_area() const { return !polygons.empty() || runs.size() > 1; }
};

struct Annotations {
  std::vector<Image> images;
  std::vector<Category> categories;
  std::vector<Annotation> annotations;
};

enum class Shapes : uint8_t { masks, boxes };

inline constexpr size_t max_file_bytes = size_t{4} << 30U;

Annotations parse_annotations(const std::string& contents, Shapes shapes = Shapes::masks);

}  // namespace coco
