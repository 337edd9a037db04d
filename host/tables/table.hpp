// Rows in memory, column by column.
#pragma once

#include <cmath>
#include <limits>
#include <map>
#include <sluice/tensor.hpp>

namespace sluice {

/// Calls `visit` with a zero of the C++ type behind `dtype`, which must be one that columns can have.
template <class Visit>
decltype(auto) with_type(sluice_dtype dtype, const Visit& visit) {
  switch (dtype) {
    case SLUICE_FLOAT32: return visit(float{});
    case SLUICE_FLOAT64: return visit(double{});
    case SLUICE_INT8: return visit(int8_t{});
    case SLUICE_INT16: return visit(int16_t{});
    case SLUICE_INT32: return visit(int32_t{});
    case SLUICE_INT64: return visit(int64_t{});
    case SLUICE_UINT8: return visit(uint8_t{});
    default: throw Error("a column cannot hold ", dtype_name(dtype));
  }
}

/// What stands where a signal did not run: NaN, a signed type's lowest value, or 0 for bytes.
template <class T>
constexpr T missing = std::is_floating_point_v<T> ? std::numeric_limits<T>::quiet_NaN() : std::numeric_limits<T>::min();

template <class T>
bool is_missing(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return std::is_signed_v<T> && value == missing<T>;
}

struct ColumnType {
  std::string name;
  sluice_dtype dtype = SLUICE_FLOAT32;
  Shape row_shape;  ///< empty for one number per row

  size_t row_bytes() const { return element_count(row_shape) * bytes_per_element(dtype); }
};

struct Column : ColumnType {
  std::vector<char> bytes;

  int64_t rows() const { return static_cast<int64_t>(bytes.size() / row_bytes()); }
  void append(const void* data, int64_t count);
  /// Adds missing values up to `total` rows.
  void pad_to(int64_t total);
  /// The value in a column of one number per row; NaN if it is missing.
  double number(int64_t row) const {
    return with_type(dtype, [&]<class T>(T) -> double {
      return is_missing(values<T>()[row]) ? NAN : static_cast<double>(values<T>()[row]);
    });
  }
  template <class T>
  const T* values() const {
    if (dtype != dtype_of<T>)
      throw Error("the column \"", name, "\" holds ", dtype_name(dtype), ", not ", dtype_name(dtype_of<T>));
    return reinterpret_cast<const T*>(bytes.data());
  }
  /// For a reader that takes a row to be `width` values.
  template <class T>
  const T* values(int64_t width) const {
    if (element_count(row_shape) != width) {
      throw BadInput("the recorded column \"", name, "\" has ", element_count(row_shape), " values in a row, not ",
                     width, "; restore the run's data.json and signals.h5 from one copy");
    }
    return values<T>();
  }
};

struct Table {
  int64_t rows = 0;
  std::vector<Column> columns;

  Table() = default;
  explicit Table(const std::vector<ColumnType>& types);
  /// Null if there is no such column.
  const Column* find(std::string_view name) const;
  const Column& at(std::string_view name) const;
  std::vector<ColumnType> types() const { return {columns.begin(), columns.end()}; }
  size_t bytes() const;
};

/// By name, such as "samples/train".
using Tables = std::map<std::string, Table>;
using RowCounts = std::map<std::string, int64_t>;

struct TableLayout {
  int64_t rows = 0;
  std::vector<ColumnType> columns;
};

/// Adds to `all` the columns of `more` that it lacks.
void add_columns(std::vector<ColumnType>& all, const std::vector<ColumnType>& more);

}  // namespace sluice
