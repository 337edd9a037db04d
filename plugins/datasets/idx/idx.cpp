#include <sluice/data.hpp>

#include "copying/mirror.hpp"
#include "idx_file.hpp"
#include "labels/numbered_classes.hpp"

namespace {

using namespace sluice;

class Idx : public Dataset {
 public:
  explicit Idx(const Context& context)
      : images_path_(context.string("images")),
        labels_path_(context.has("labels") ? context.string("labels") : ""),
        named_classes_(context.strings("classes")),
        images_(idx::read(images_path_)),
        shape_(images_.shape.begin() + 1, images_.shape.end()) {
    if (shape_.empty())
      throw BadInput(context.string("images"), R"(: holds one number per sample; are "images" and "labels" swapped?)");
    if (shape_.size() == 2) shape_.insert(shape_.begin(), 1);
    count = images_.shape[0];
    task = context.has("labels") ? SLUICE_CLASSIFICATION : SLUICE_UNLABELLED;
    if (task == SLUICE_UNLABELLED) return;
    const std::string& path = labels_path_;
    const idx::File file = idx::read(path);
    if (file.shape.size() != 1)
      throw BadInput(path, ": holds ", file.shape, ", not one whole number per sample; name the labels file");
    if (file.shape[0] != count) {
      throw BadInput(path, ": has ", file.shape[0], " labels, but ", context.string("images"), " has ", count,
                     " images; use a matching pair");
    }
    std::vector<double> numbers = file.numbers;
    numbers.insert(numbers.end(), file.bytes.begin(), file.bytes.end());
    number_classes(*this, context, numbers, path);
  }

  void read(sluice_sample& sample) const {
    const int64_t size = element_count(shape_);
    if (images_.numbers.empty()) {
      sample.input = make_array(&images_.bytes[sample.index * size], SLUICE_UINT8, shape_);
    } else {
      auto* values = allocate<float>(sample, size);
      for (int64_t i = 0; i < size; ++i) values[i] = static_cast<float>(images_.numbers[(sample.index * size) + i]);
      sample.input = make_array(values, SLUICE_FLOAT32, shape_);
    }
    if (!labels.empty()) sample.target = make_array(&labels[sample.index], {});
  }

  Identity identify(int64_t index) const {
    const auto all =
        images_.numbers.empty() ? std::as_bytes(std::span(images_.bytes)) : std::as_bytes(std::span(images_.numbers));
    const size_t each = all.size() / count;
    return {.target = class_identity(*this, index), .input = all.subspan(index * each, each)};
  }

  void write_copy(const Cleaning& cleaning) const {
    const std::string images_name = std::filesystem::path(images_path_).filename();
    std::string labels_name = std::filesystem::path(labels_path_).filename();
    if (labels_name == images_name) labels_name.insert(0, "labels-");
    write_files(cleaning, text(cleaning.folder, '/', images_name), text(cleaning.folder, '/', labels_name));
    cleaning.name_path("images", images_name);
    cleaning.name_path("labels", labels_name);
  }

  static void write_splits(std::span<const SplitCopy> splits) {
    std::vector<std::filesystem::path> files;
    for (const SplitCopy& split : splits)
      files.insert(files.end(), {split.as<Idx>().images_path_, split.as<Idx>().labels_path_});
    const bool is_shared = files.size() > 2 && (files[0] == files[2] || files[1] == files[3]);
    const std::set<std::filesystem::path> unused = other_splits(files);
    files.insert(files.end(), unused.begin(), unused.end());
    const copying::Mirror mirror(splits[0].cleaning.folder, files);
    for (const SplitCopy& split : splits) {
      const Idx& set = split.as<Idx>();
      set.write_files(is_shared ? copying::joined(splits[0].cleaning, splits[1].cleaning, files[0]) : split.cleaning,
                      mirror.copy_of(set.images_path_), mirror.copy_of(set.labels_path_));
      split.cleaning.name_path("images", mirror.place_of(set.images_path_));
      split.cleaning.name_path("labels", mirror.place_of(set.labels_path_));
    }
    for (const std::filesystem::path& file : unused) mirror.keep(file);
    mirror.keep_papers();
  }

 private:
  void write_files(const Cleaning& cleaning, const std::string& images, const std::string& labels_copy) const {
    std::map<int64_t, double> numbers;
    for (const auto& [index, label] : cleaning.labels)
      numbers[index] = number_of_class(label.classes.at(0), named_classes_);
    idx::write_copy(labels_path_, labels_copy, cleaning.discarded, numbers);
    idx::write_copy(images_path_, images, cleaning.discarded);
  }

  std::string images_path_;
  std::string labels_path_;
  std::vector<std::string> named_classes_;
  idx::File images_;
  Shape shape_;
};

}  // namespace

SLUICE_PLUGIN(Idx, .name = "idx", .help = "Images and labels in MNIST's IDX format, gzipped or not",
              .options = {{"images", SLUICE_VALUE_PATH, nullptr, "The images file"},
                          {"labels", SLUICE_VALUE_PATH, "null", "The labels file; only prediction can do without"},
                          classes_option,
                          ignore_label_option,
                          keep_label_option})
