// One array in an HDF5 file, read by rows.
#pragma once

#include <optional>
#include <sluice/tensor.hpp>

#include "storage.hpp"

namespace h5 {

bool has_array(const std::string& path, const std::string& name);

class Array {
 public:
  /// `cache_bytes` is for the unpacked chunks of a compressed array.
  Array(const std::string& path, const std::string& name, size_t cache_bytes);

  const sluice::Shape& shape() const { return shape_; }
  int64_t rows() const { return shape_[0]; }
  sluice::Shape row_shape() const { return {shape_.begin() + 1, shape_.end()}; }
  /// How many values a row has.
  int64_t width() const { return sluice::element_count(shape_) / rows(); }
  /// UINT8, INT64 for other whole numbers and booleans, FLOAT32 for reals, or 0 for strings.
  sluice_dtype dtype() const { return dtype_; }
  const std::string& place() const { return place_; }
  const std::string& file_of(int64_t row) const { return storage_->file_of(row); }
  const std::vector<Rows>& unwritten_rows() const { return storage_->unwritten_rows(); }
  /// What a number that was never written reads as.
  double fill_value() const;

  /// `as` is UINT8, INT64, FLOAT32 or FLOAT64.
  void read(int64_t first, int64_t rows, sluice_dtype as, void* into) const;
  std::vector<std::string> read_strings() const;

  /// Calls `visit(row, values)` for one row after another while it returns true, with few of them in memory at once.
  template <class Visit>
  void scan(const Visit& visit) const {
    constexpr int64_t values_at_once = 1 << 15;
    const int64_t size = width();
    const int64_t step = std::max<int64_t>(1, values_at_once / size);
    std::vector<double> block(step * size);
    for (int64_t first = 0; first < rows(); first += step) {
      const int64_t count = std::min(step, rows() - first);
      read(first, count, SLUICE_FLOAT64, block.data());
      for (int64_t i = 0; i < count; ++i) {
        if (!visit(first + i, std::span<const double>(block).subspan(i * size, size))) return;
      }
    }
  }

 private:
  std::string place_;
  Handle dataset_;
  Handle one_row_;  ///< the shape in memory of the commonest read
  std::optional<Storage> storage_;
  sluice::Shape shape_;
  sluice_dtype dtype_ = 0;
  bool may_overflow_ = false;  ///< as INT64
};

/// Gives `cache` room for `count` of `array`'s values, or leaves it empty if they take more than `most_bytes`.
template <class T>
void make_cache(std::vector<T>& cache, size_t count, size_t most_bytes, const Array& array) {
  if (count * sizeof(T) > most_bytes) return;
  try {
    cache.resize(count);
  } catch (const std::bad_alloc&) {
    throw sluice::BadInput(array.place(), R"(: does not fit in memory; lower "cache_mb" to read it as needed)");
  }
}

}  // namespace h5
