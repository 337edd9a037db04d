// What a signal has put off working on. See sluice_event.hold.
#pragma once

#include "tables/table.hpp"
#include "tasks/outputs.hpp"

namespace sluice {

class HeldValues {
 public:
  void add(std::string_view name, const Tensor& values);
  /// Whether there is enough to pay for working on it.
  bool is_enough() const { return bytes_ >= (is_on_device_ ? most_on_device : most_on_cpu) || parts_ >= most_parts; }
  /// Each name's values, joined. There must be `rows` of each.
  Outputs take(int64_t rows);

 private:
  static constexpr size_t most_on_cpu = size_t{256} << 10U;  ///< so that it stays in the cache
  static constexpr size_t most_on_device = size_t{8} << 20U;
  static constexpr size_t most_parts = 512;

  /// Values on the CPU are copied at once, and a device's stay where they are.
  struct Named : Column {
    std::vector<Tensor> parts;
  };

  std::vector<Named> named_;
  size_t bytes_ = 0;
  size_t parts_ = 0;
  bool is_on_device_ = false;
};

}  // namespace sluice
