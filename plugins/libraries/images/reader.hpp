// From an image file to a sample's input.
#pragma once

#include <functional>
#include <sluice/data.hpp>
#include <unordered_map>

#include "decode.hpp"
#include "notice.hpp"

namespace images {

/// Reads a dataset's image files as one type, and keeps as many decoded as fit its cache.
class Reader {
 public:
  static std::vector<sluice::Option> options(std::vector<sluice::Option> own);
  explicit Reader(const sluice::Context& context);

  /// Chooses between bytes and floats from the headers of a spread of the files.
  void fit(std::span<const std::string> names, const std::function<std::string(size_t)>& path_of);
  /// That choice, which the datasets for validation and prediction take over.
  std::string save() const;
  void load(std::string_view saved);

  /// May change the orientation in which an image is taken, or refuse it.
  using Review = std::function<void(Decoded&)>;
  /// Sets the sample's input to the upright image, and its frame. Returns its size before resizing.
  Size read(const std::string& path, sluice_sample& sample, const Review& review = {}) const;

 private:
  struct Prepared {
    sluice::Tensor planes;  ///< a grey image has one, whatever the sample needs
    Size original;
  };
  Prepared prepare(const std::string& path, const Review& review) const;
  void require_known_to_run(std::string_view file) const;
  void report(const std::string& path, LeftOut left_out) const;
  sluice::Tensor in_chosen_type(const std::string& path, const sluice::Tensor& pixels) const;

  Size size_;
  bool grey_;
  bool reduce_;
  std::string depth_;
  bool gives_floats_;
  /// Under the data rules 0, images are bytes, and only JPEG, PNG and WebP are trained on.
  bool has_first_rules_;
  bool predicting_;
  Notice frames_;
  Notice transparency_;
  Notice channel_;
  Notice lower_bits_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<int64_t, Prepared> cache_;
  mutable int64_t cache_room_;
};

}  // namespace images
