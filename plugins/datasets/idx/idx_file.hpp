// The IDX format of MNIST, gzipped or not.
#pragma once

#include <memory>
#include <sluice/tensor.hpp>

namespace idx {

struct File {
  sluice::Shape shape;
  /// One of these holds the values: bytes as they are, any other type as doubles.
  std::vector<uint8_t> bytes;
  std::vector<double> numbers;
};

File read(const std::string& path);

}  // namespace idx
