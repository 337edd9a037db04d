// One array in an HDF5 file, read by rows.
#pragma once

#include <memory>
#include <sluice/tensor.hpp>

namespace h5 {

bool has_array(const std::string& path, const std::string& name);

class Array {
 public:
  /// `cache_bytes` is for the unpacked chunks of a compressed array.
  Array(const std::string& path, const std::string& name, size_t cache_bytes);

  const sluice::Shape& shape() const { return shape_; }
  /// UINT8, INT64 for other whole numbers and booleans, FLOAT32 for reals, or 0 for strings.
  sluice_dtype dtype() const { return dtype_; }
  const std::string& place() const { return place_; }

  void read(int64_t first, int64_t rows, sluice_dtype as, void* into) const;
  template <class T>
  std::vector<T> read_all() const {
    std::vector<T> values(sluice::element_count(shape_));
    read(0, shape_[0], sluice::dtype_of<T>, values.data());
    return values;
  }
  std::vector<std::string> read_strings() const;

 private:
  std::string place_;
  std::shared_ptr<int64_t> dataset_;
  sluice::Shape shape_;
  sluice_dtype dtype_ = 0;
};

}  // namespace h5
