// A part of a column in Arrow's layout, in one of the few types that sdk/python/sluice/arrow_reader.py sends.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace sluice::python {
struct Answer;
}

namespace tables {

class ArrowArray {
 public:
  ArrowArray(const nlohmann::json& layout, std::shared_ptr<const sluice::python::Answer> memory);

  bool is_null(int64_t row) const { return valid_ != nullptr && !bit(valid_, row); }
  /// Of an array of numbers. NaN for a null.
  double number(int64_t row) const;
  /// As JSON Lines would give it: "" for a null, and JSON for a list or a struct. It may point into `room`.
  std::string_view cell(int64_t row, std::string& room) const;
  /// Of a struct; null if it has none of that name.
  const ArrowArray* member(std::string_view name) const;

 private:
  enum class Type : uint8_t { text, boolean, int64, uint64, float32, float64, list, record };

  bool bit(const char* bits, int64_t row) const;
  template <class T>
  T value(int64_t row) const;
  std::string_view text(int64_t row) const;
  nlohmann::ordered_json json(int64_t row) const;

  std::shared_ptr<const sluice::python::Answer> memory_;
  Type type_;
  int64_t offset_;
  const char* valid_ = nullptr;
  const char* values_ = nullptr;  ///< for texts and lists, where each starts
  const char* letters_ = nullptr;
  std::vector<std::string> keys_;
  std::vector<ArrowArray> children_;
};

}  // namespace tables
