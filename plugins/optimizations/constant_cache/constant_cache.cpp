#include <bit>
#include <map>
#include <sluice/optimization.hpp>

namespace {

using namespace sluice;

class ConstantCache : public Optimization {
 public:
  explicit ConstantCache(const Context& context)
      : found_(Counter::of_taken(context)), built_(Counter::of_passed_on(context, "a value that was not kept yet")) {
    wrap(context, SLUICE_SEAM_CONSTANTS, sized<sluice_constants_seam>(this, callback<&ConstantCache::get>), next_);
  }

 private:
  /// A plugin that asks for a new value on every step must not fill the device.
  static constexpr size_t max_entries = 4096;

  void get(double value, sluice_dtype dtype, Device device, sluice_tensor** tensor) {
    // By its bits, so that NaN is found again and -0 is not 0.
    const Key key{std::bit_cast<uint64_t>(value), dtype, device.type, device.index};
    if (const auto found = cache_.find(key); found != cache_.end()) {
      *tensor = Tensor(found->second).release();
      found_.add();
      return;
    }
    built_.add();
    check(next_->get(next_->self, value, dtype, device, tensor));
    if (cache_.size() == max_entries) cache_.clear();
    cache_[key] = Tensor::borrow(*tensor);
  }

  using Key = std::tuple<uint64_t, sluice_dtype, int32_t, int32_t>;
  Counter found_;
  Counter built_;
  std::map<Key, Tensor> cache_;
  const sluice_constants_seam* next_ = nullptr;
};

}  // namespace

SLUICE_PLUGIN(ConstantCache, .name = "constant_cache",
              .help = "Builds a constant tensor once for each value, type and device")
