// The IDX format of MNIST, gzipped or not.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <sluice/tensor.hpp>

namespace idx {

struct File {
  sluice::Shape shape;
  /// One of these holds the values: bytes as they are, any other type as doubles.
  std::vector<uint8_t> bytes;
  std::vector<double> numbers;
};

File read(const std::string& path);

/// Writes the file again, gzipped if it is, without the `discarded` samples. `labels` are for a file of those.
void write_copy(const std::string& path, const std::string& copy, const std::set<int64_t>& discarded,
                const std::map<int64_t, double>& labels = {});

}  // namespace idx
