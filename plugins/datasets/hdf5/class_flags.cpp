#include "class_flags.hpp"

#include <xxhash.h>

#include "labels/numbered_classes.hpp"

namespace h5 {
namespace {

class ClassFlags : public Targets {
 public:
  ClassFlags(sluice::Dataset& dataset, const sluice::Context& context, Array array, size_t cache_bytes)
      : array_(std::move(array)), width_(array_.width()) {
    const sluice::IgnoredLabels ignored(context.strings("ignore_label"));
    const bool is_predicting = context.run().predicting != 0;
    make_cache(all_, dataset.count * width_, cache_bytes, array_);
    hashes_.reserve(dataset.count);
    array_.scan([&](int64_t row, std::span<const double> values) {
      hashes_.push_back(XXH3_64bits(values.data(), values.size_bytes()));
      for (const double value : values) {
        const bool is_flag = value == 0 || value == 1;
        if (ignored.has(value) || (is_predicting && !is_flag)) {
          sluice::mark_unlabelled(dataset, row);
        } else if (!is_flag && !sluice::is_unlabelled(dataset, row)) {
          throw sluice::BadInput(array_.place(), ": sample ", row, " has the label ", sluice::label_name(value),
                                 R"(, which is neither 0 nor 1; correct it, or name it in "ignore_label")");
        }
      }
      if (!all_.empty()) std::ranges::copy(values, &all_[row * width_]);
      return true;
    });
    sluice::within(array_.place(), [&] { sluice::require_a_label(dataset, context.run()); });
  }

  sluice_array read(const sluice_sample& sample) const override {
    if (!all_.empty()) return sluice::make_array(&all_[sample.index * width_], {width_});
    auto* row = sluice::allocate<float>(sample, width_);
    array_.read(sample.index, 1, SLUICE_FLOAT32, row);
    return sluice::make_array(row, {width_});
  }

 private:
  Array array_;
  int64_t width_;
  std::vector<float> all_;
};

}  // namespace

std::unique_ptr<Targets> read_class_flags(sluice::Dataset& dataset, const sluice::Context& context, Array array,
                                          size_t cache_bytes) {
  if (array.shape().size() != 2) {
    throw sluice::BadInput(array.place(), ": several labels for a sample have the shape [samples, classes], not ",
                           array.shape(), R"(; name another array, or remove "task")");
  }
  if (context.has("one_hot") && context.flag("one_hot"))
    throw sluice::BadInput(R"("one_hot" means one class for a sample, and "multi_label" several; remove one)");
  std::vector<std::string> names = context.strings("classes");
  const bool are_distinct = std::set(names.begin(), names.end()).size() == names.size();
  if (!names.empty() && (std::ssize(names) != array.width() || !are_distinct)) {
    throw sluice::BadInput(array.place(), ": has ", array.width(),
                           R"( columns; give "classes" a different name for each)");
  }
  while (std::ssize(names) < array.width()) names.push_back(sluice::text(names.size()));
  dataset.task = SLUICE_MULTI_LABEL;
  dataset.classes = std::move(names);
  return std::make_unique<ClassFlags>(dataset, context, std::move(array), cache_bytes);
}

}  // namespace h5
