// Photos with boxes, whatever files those came from.
#pragma once

#include <filesystem>
#include <sluice/boxes.hpp>

#include "images/class_names.hpp"
#include "images/framing.hpp"
#include "images/reader.hpp"

namespace boxes {

namespace fs = std::filesystem;

struct Box {
  std::string id;
  sluice::Rect place;
  int64_t label = 0;
  int64_t line = 0;
  bool is_crowd = false;
};

struct Photo {
  std::string id;
  std::string file;
  std::string labels_file;   ///< may not exist
  images::Size stated_size;  ///< zero if that file does not say
  std::vector<Box> boxes;
  std::string fault;  ///< why its labels cannot be used, with their place; or ""
};

/// A photo's `fault`, from the error that reading or parsing its labels raised. A parser's begins with the line.
std::string fault_in(const fs::path& labels_file, const sluice::BadInput& error);

/// Turns clockwise about the box's centre.
sluice::Motion turning(const sluice::Rect& box, double degrees);

/// For a copy: with few digits, and no exponent.
std::string spelt(double number, int decimals);

/// A format fills in `classes`, perhaps the keys, and then calls `adopt`.
class PhotoSet : public sluice::Dataset {
 public:
  enum class Unit : uint8_t { pixels, fractions };

  /// The plugin must have the option "spellings", and with pixels "orientation".
  PhotoSet(const sluice::Context& context, Unit unit);

  void fit(std::span<const int64_t> training);
  std::string save() const;
  void load(std::string_view saved);
  void read(sluice_sample& sample) const;
  sluice::Identity identify(int64_t index);

 protected:
  /// Lists them, and reports their odd boxes. `source` names the dataset in messages.
  void adopt(std::vector<Photo> photos, const std::string& source);
  /// For predictions on a folder of photos, or on one.
  void adopt_without_labels(const fs::path& path);

  /// Why no new run should use these labels. An earlier run on them still opens.
  std::string objection_;

  const std::vector<Photo>& photos() const { return photos_; }
  /// The id of a box as a Cleaning has it.
  int64_t instance_of(int64_t index, size_t box) const { return instance_ids[instance_offsets[index] + box]; }
  /// Whether a copy has other boxes for it.
  bool has_changes(const sluice::Cleaning& cleaning, int64_t index) const;
  /// Refuses a class that this dataset lacks.
  int64_t number_of(const std::string& name) const;
  /// Its number before any spellings were merged.
  int64_t written_number_of(const std::string& name) const;
  /// It decodes the photo.
  images::Size size_of(int64_t index) const;

 private:
  void list_instances();
  void report_faults(const std::string& source) const;
  void check_layout(const std::string& source);
  void unify_classes(const std::vector<std::string>& trained);
  images::Framing::Photo annotated(int64_t index) const;

  Unit unit_;
  bool is_predicting_;
  images::Reader reader_;
  images::ClassNames names_;
  std::vector<std::string> written_classes_;
  std::vector<int64_t> class_numbers_;  ///< of those
  std::optional<images::Framing> framing_;
  std::vector<Photo> photos_;
  std::string identified_;
  images::Notice odd_boxes_;
};

}  // namespace boxes
