// A COCO file as instances with masks.
#pragma once

#include "classes.hpp"
#include "files.hpp"
#include "images/class_names.hpp"
#include "images/framing.hpp"
#include "images/reader.hpp"

namespace coco {

class MaskSet : public sluice::Dataset {
 public:
  explicit MaskSet(const sluice::Context& context);

  void fit(std::span<const int64_t> training);
  std::string save() const { return images::Fitted{reader_.save(), classes, {}}.dump(); }
  void load(std::string_view saved);
  void read(sluice_sample& sample) const;
  sluice::Identity identify(int64_t index);
  const Files& files() const { return files_; }
  Changes changes_for(const sluice::Cleaning& cleaning) const { return files_.with_discards(*this, cleaning, {}); }

 private:
  /// A crowd that is no instance still holds objects, so it is unknown ground and not background.
  bool is_instance(const Annotation& annotation) const { return with_crowds_ || !annotation.is_crowd; }
  void unify_classes(const std::vector<std::string>& trained);
  images::Framing::Photo annotated(int64_t index) const;
  std::string review(images::Decoded& decoded, const std::string& file, int64_t index) const;
  void draw(const Annotation& annotation, images::Size size, uint8_t* canvas) const;
  void list_images(const std::vector<Image>& images);
  void list_annotations(std::vector<Annotation> all, const Files::Places& places);
  void list_instances();

  bool with_crowds_;
  images::Reader reader_;
  images::Framing framing_;
  images::ClassNames names_;
  Files files_;
  images::Notice overhang_;
  Classes categories_;
  std::vector<images::Size> stated_sizes_;  ///< like the next, one for each image
  std::vector<std::vector<Annotation>> annotations_;
  std::vector<std::byte> identified_target_;
  std::string identified_file_;
  mutable std::mutex mutex_;
  mutable std::set<const Annotation*> reported_;
};

}  // namespace coco
