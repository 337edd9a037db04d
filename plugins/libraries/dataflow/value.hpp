// What is known of a node's value for every batch: which axes run over samples and positions, and what the padding
// holds.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace dataflow {

/// Why a sample's part of a value may depend on the batch that it is in.
enum class Obstacle : uint8_t { none, other_samples, padding, unknown };

/// One axis, or one of several that a reshape has merged.
struct Factor {
  enum Kind : uint8_t { fixed, samples, positions };
  Kind kind = fixed;
  int64_t size = 1;   ///< if it is fixed
  int64_t input = 0;  ///< whose positions they are
  /// What the tensor holds where this position is padding and no other is.
  std::optional<double> padding;
  bool is_index = false;  ///< each element is its own place along this factor, as in arange
};

/// In row-major order, with no factor of 1 and no two fixed ones side by side. So an axis of size 1 is empty.
using Axis = std::vector<Factor>;
using Axes = std::vector<Axis>;

/// Without an obstacle, an element outside the padding depends only on its own sample, without that one's padding, and
/// on its place within the sample. An element in the padding may be any finite number.
struct Value {
  Obstacle obstacle = Obstacle::none;
  Axes axes;
  std::optional<double> constant;      ///< of every element, or of a literal
  std::optional<Axis> size;            ///< of a whole number
  std::optional<int64_t> position_in;  ///< each element is a position before the padding of this input
  bool is_bool = false;
  bool is_nonnegative = false;
  bool is_none = false;
  std::vector<Value> items;  ///< of a list, or of several results

  bool has(Factor::Kind kind) const {
    return std::ranges::any_of(axes,
                               [&](const Axis& axis) { return std::ranges::count(axis, kind, &Factor::kind) > 0; }) ||
           std::ranges::any_of(items, [&](const Value& item) { return item.has(kind); });
  }
  /// The factor whose index it is, if any.
  const Factor* counted() const {
    for (const Axis& axis : axes) {
      if (const auto found = std::ranges::find_if(axis, &Factor::is_index); found != axis.end()) return &*found;
    }
    return nullptr;
  }
  bool numbers_samples() const { return counted() != nullptr && counted()->kind == Factor::samples; }
  std::optional<double> padding_along(const Factor& own) const { return own.padding ? own.padding : constant; }
};

inline bool is_fixed(const Axis& axis) { return axis.empty() || (axis.size() == 1 && axis[0].kind == Factor::fixed); }
inline bool is_only(const Axis& axis, Factor::Kind kind) { return axis.size() == 1 && axis[0].kind == kind; }

}  // namespace dataflow
