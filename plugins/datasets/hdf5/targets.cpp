#include "targets.hpp"

#include <xxhash.h>

#include <map>

#include "labels/numbered_classes.hpp"
#include "one_hot.hpp"

namespace h5 {
namespace {

using sluice::BadInput;
using sluice::Context;
using sluice::Dataset;

class Amounts : public Targets {
 public:
  Amounts(Dataset& dataset, const Context& context, Array array, size_t cache_bytes)
      : dataset_(dataset), array_(std::move(array)), shape_(array_.row_shape()), width_(array_.width()) {
    constexpr int64_t columns_searched = 64;
    const sluice::IgnoredLabels ignored(context.strings("ignore_label"));
    const bool is_predicting = context.run().predicting != 0;
    make_cache(all_, dataset.count * width_, cache_bytes, array_);
    std::vector<sluice::MarkerSearch> searches(std::min(width_, columns_searched));
    hashes_.reserve(dataset.count);
    const auto is_no_label = [&](double value) {
      return ignored.has(value) || (is_predicting && !std::isfinite(value));
    };
    array_.scan([&](int64_t row, std::span<const double> values) {
      hashes_.push_back(XXH3_64bits(values.data(), values.size_bytes()));
      if (sluice::is_unlabelled(dataset, row) ||
          ((is_predicting || !ignored.empty()) && std::ranges::any_of(values, is_no_label))) {
        sluice::mark_unlabelled(dataset, row);
        return true;
      }
      for (size_t i = 0; i < searches.size(); ++i) searches[i].note(values[i]);
      if (!all_.empty()) std::ranges::copy(values, &all_[row * width_]);
      return true;
    });
    // Wide rows are more often a signal or a picture than separate measurements.
    const sluice::IgnoredLabels kept(context.strings("keep_label"));
    for (int64_t i = 0; i < width_ && width_ <= columns_searched; ++i) {
      for (const sluice::Marker& marker : searches[i].markers(kept)) {
        marker.refuse(width_ == 1 ? array_.place() : sluice::text(array_.place(), ", column ", i), is_predicting);
        array_.scan([&](int64_t row, std::span<const double> values) {
          if (values[i] == marker.value) sluice::mark_unlabelled(dataset, row);
          return true;
        });
      }
    }
    sluice::within(array_.place(), [&] { sluice::require_a_label(dataset, context.run()); });
  }

  sluice_array read(const sluice_sample& sample) const override {
    const float* values = all_.empty() ? read_from_file(sample) : &all_[sample.index * width_];
    const auto* const odd = std::find_if(values, values + width_, [](float value) { return !std::isfinite(value); });
    if (odd != values + width_) {
      throw BadInput(array_.place(),
                     std::isnan(*odd) ? R"(: its label is NaN; set "ignore_label" to "nan" to leave out such samples)"
                                      : ": its label is infinite, or too large for a 32-bit number");
    }
    return sluice::make_array(values, SLUICE_FLOAT32, shape_);
  }

 private:
  const float* read_from_file(const sluice_sample& sample) const {
    auto* row = sluice::allocate<float>(sample, width_);
    if (sluice::is_unlabelled(dataset_, sample.index)) {
      std::fill_n(row, width_, 0.0F);
    } else {
      array_.read(sample.index, 1, SLUICE_FLOAT32, row);
    }
    return row;
  }

  const Dataset& dataset_;
  Array array_;
  sluice::Shape shape_;
  int64_t width_;
  std::vector<float> all_;
};

class ClassMaps : public Targets {
 public:
  ClassMaps(Dataset& dataset, const Context& context, Array array, size_t cache_bytes)
      : array_(std::move(array)),
        shape_(array_.row_shape()),
        width_(array_.width()),
        numbered_(context),
        is_predicting_(context.run().predicting != 0) {
    make_cache(all_, dataset.count * width_, cache_bytes, array_);
    hashes_.reserve(dataset.count);
    array_.scan([&](int64_t row, std::span<const double> values) {
      hashes_.push_back(XXH3_64bits(values.data(), values.size_bytes()));
      if (sluice::is_unlabelled(dataset, row)) {
        is_plain_ = false;
      } else {
        sluice::within(array_.place(), [&] { note(row, values); });
      }
      return true;
    });
    sluice::within(array_.place(), [&] { numbered_.refuse_stray(); });
    dataset.classes = numbered_.finish(array_.place());
    if (has_a_label_) return;
    dataset.unlabelled.assign(dataset.count, 1);
    sluice::within(array_.place(), [&] { sluice::require_a_label(dataset, context.run()); });
  }

  sluice_array read(const sluice_sample& sample) const override {
    if (const auto fault = faults_.find(sample.index); fault != faults_.end())
      throw BadInput(array_.place(), ": it ", numbered_.fault(fault->second));
    if (!all_.empty()) return sluice::make_array(&all_[sample.index * width_], SLUICE_INT64, shape_);
    auto* row = sluice::allocate<int64_t>(sample, width_);
    if (is_plain_) {
      array_.read(sample.index, 1, SLUICE_INT64, row);
    } else {
      auto* values = sluice::allocate<double>(sample, width_);
      array_.read(sample.index, 1, SLUICE_FLOAT64, values);
      std::transform(values, values + width_, row, [&](double value) { return class_of(value); });
    }
    return sluice::make_array(row, SLUICE_INT64, shape_);
  }

 private:
  bool is_ignored(double value) const { return value == int{SLUICE_NO_LABEL} || numbered_.ignored().has(value); }

  int64_t class_of(double label) const {
    return is_ignored(label) || !numbered_.is_class(label) ? int64_t{SLUICE_NO_LABEL} : static_cast<int64_t>(label);
  }

  void note(int64_t row, std::span<const double> values) {
    // Neighbours mostly agree, so each run of equal values is judged once.
    for (auto run = values.begin(); run != values.end();) {
      const double value = *run;
      const auto end = std::find_if(run + 1, values.end(), [&](double next) { return next != value; });
      const int64_t number = note(row, value);
      is_plain_ = is_plain_ && static_cast<double>(number) == value;
      if (!all_.empty()) std::fill_n(&all_[(row * width_) + (run - values.begin())], end - run, number);
      run = end;
    }
  }

  int64_t note(int64_t row, double label) {
    if (is_ignored(label)) return SLUICE_NO_LABEL;
    if (numbered_.are_named() && !is_predicting_ && !numbered_.is_class(label)) {
      faults_.emplace(row, label);  // the classes are known without it, so `unreadable` decides
      has_a_label_ = true;
      return SLUICE_NO_LABEL;
    }
    if (!numbered_.note(row, label)) return SLUICE_NO_LABEL;
    has_a_label_ = true;
    return static_cast<int64_t>(label);
  }

  Array array_;
  sluice::Shape shape_;
  int64_t width_;
  sluice::NumberedClasses numbered_;
  bool is_predicting_;
  bool is_plain_ = true;  ///< whether the file's values are the target's as they are
  bool has_a_label_ = false;
  std::map<int64_t, double> faults_;  ///< a row's first label that is no class
  std::vector<int64_t> all_;
};

class OneHotMaps : public Targets {
 public:
  OneHotMaps(Dataset& dataset, const Context& context, Array array, size_t cache_bytes)
      : dataset_(dataset),
        array_(std::move(array)),
        shape_(array_.row_shape()),
        numbered_(context),
        is_predicting_(context.run().predicting != 0) {
    shape_.pop_back();
    width_ = sluice::element_count(shape_);
    dataset.classes = hot_class_names(context, array_);
    make_cache(all_, dataset.count * width_, cache_bytes, array_);
    std::vector<int64_t> uncached(width_);
    array_.scan([&](int64_t row, std::span<const double> values) {
      int64_t* classes = all_.empty() ? uncached.data() : &all_[row * width_];
      decode(row, values, classes);
      hashes_.push_back(XXH3_64bits(classes, width_ * sizeof(int64_t)));
      return true;
    });
  }

  sluice_array read(const sluice_sample& sample) const override {
    if (!all_.empty()) return sluice::make_array(&all_[sample.index * width_], SLUICE_INT64, shape_);
    auto* values = sluice::allocate<double>(sample, array_.width());
    auto* classes = sluice::allocate<int64_t>(sample, width_);
    array_.read(sample.index, 1, SLUICE_FLOAT64, values);
    decode(sample.index, std::span(values, array_.width()), classes);
    return sluice::make_array(classes, SLUICE_INT64, shape_);
  }

 private:
  void decode(int64_t row, std::span<const double> values, int64_t* classes) const {
    if (sluice::is_unlabelled(dataset_, row)) {
      std::fill_n(classes, width_, int64_t{SLUICE_NO_LABEL});
      return;
    }
    const int64_t count = array_.shape().back();
    for (int64_t at = 0; at < width_; ++at) {
      const auto label = hot_class(values.subspan(at * count, count), numbered_.ignored(), is_predicting_);
      if (!label) {
        throw BadInput(array_.place(), ": position ", at, " of sample ", row, " is not one-hot; ", one_hot_fix,
                       R"(, or set "one_hot" to false)");
      }
      classes[at] = *label;
    }
  }

  const Dataset& dataset_;
  Array array_;
  sluice::Shape shape_;
  int64_t width_ = 0;
  sluice::NumberedClasses numbered_;
  bool is_predicting_;
  std::vector<int64_t> all_;
};

}  // namespace

std::unique_ptr<Targets> read_amounts(Dataset& dataset, const Context& context, Array array, size_t cache_bytes) {
  return std::make_unique<Amounts>(dataset, context, std::move(array), cache_bytes);
}

std::unique_ptr<Targets> read_class_maps(Dataset& dataset, const Context& context, Array array, size_t cache_bytes) {
  return std::make_unique<ClassMaps>(dataset, context, std::move(array), cache_bytes);
}

std::unique_ptr<Targets> read_one_hot_maps(Dataset& dataset, const Context& context, Array array, size_t cache_bytes) {
  return std::make_unique<OneHotMaps>(dataset, context, std::move(array), cache_bytes);
}

}  // namespace h5
