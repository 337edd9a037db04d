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

  /// Chooses between bytes and floats from the headers of a spread of the files. Refuses a set of animations.
  void fit(std::span<const std::string> names, const std::function<std::string(size_t)>& path_of);
  /// The same for photos that are packed into a table or an archive, from the contents of a few.
  void fit(std::span<const std::string> contents);
  /// That choice, which the datasets for validation and prediction take over.
  std::string save() const;
  void load(std::string_view saved);

  /// Whether the state is that of a run whose Sluice used the colours under transparency, and refused less.
  bool is_of_earlier_release() const { return is_of_earlier_release_; }

  /// May change the orientation in which an image is taken. Returns why no model should get the image, or "".
  using Review = std::function<std::string(Decoded&)>;
  /// Sets the sample's input to the upright image, and its frame. Returns its size before resizing.
  Size read(const std::string& path, sluice_sample& sample, const Review& review = {}) const;
  /// Gives a photo's contents, which must last until `read_packed` returns. It is not called for one in the cache.
  using Contents = std::function<std::string_view()>;
  /// The same for a photo that is no file of its own. `place` names it in messages.
  Size read_packed(const std::string& place, const Contents& contents, sluice_sample& sample,
                   const Review& review = {}) const;

 private:
  struct Prepared {
    sluice::Tensor planes;  ///< a grey image has one, whatever the sample needs
    Size original;
  };
  Prepared prepare(const std::string& path, std::string_view file, const Review& review) const;
  /// The images of an earlier release's run can always be looked at; they are refused only to a model.
  bool is_strict() const { return !is_of_earlier_release_ || run_.model != nullptr; }
  void choose_type(bool gives_floats);
  void object(const std::string& objection) const;
  void account_for(const std::string& path, LeftOut left_out) const;
  sluice::Tensor in_chosen_type(const sluice::Tensor& pixels) const;

  const sluice_run& run_;
  Size size_;
  bool grey_;
  bool reduce_;
  bool drops_extra_;
  std::string background_;
  std::string depth_;
  bool gives_floats_;
  bool is_of_earlier_release_ = false;
  Notice frames_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<int64_t, Prepared> cache_;
  mutable int64_t cache_room_;
};

}  // namespace images
