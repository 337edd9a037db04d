#include <cmath>
#include <sluice/data.hpp>

#include "array.hpp"
#include "labels/numbered_classes.hpp"

namespace {

using namespace sluice;

/// An array's rows, from memory if the whole fits the cache and otherwise from the file.
class Rows {
 public:
  Rows(h5::Array array, sluice_dtype dtype, size_t cache_bytes)
      : array_(std::move(array)),
        shape_(array_.shape().begin() + 1, array_.shape().end()),
        dtype_(dtype),
        row_bytes_(element_count(shape_) * bytes_per_element(dtype)) {
    if (dtype == 0) throw BadInput(array_.place(), ": holds text where numbers are needed; name another array");
    if (array_.shape()[0] * row_bytes_ > cache_bytes) return;
    all_.resize(array_.shape()[0] * row_bytes_);
    array_.read(0, array_.shape()[0], dtype, all_.data());
  }
  const Shape& shape() const { return shape_; }
  sluice_dtype dtype() const { return dtype_; }

  sluice_array read(const sluice_sample& sample) const {
    if (!all_.empty()) return make_array(&all_[sample.index * row_bytes_], dtype_, shape_);
    auto* row = allocate<char>(sample, static_cast<int64_t>(row_bytes_));
    array_.read(sample.index, 1, dtype_, row);
    return make_array(row, dtype_, shape_);
  }

 private:
  h5::Array array_;
  Shape shape_;
  sluice_dtype dtype_;
  size_t row_bytes_;
  std::vector<char> all_;
};

class Hdf5 : public Dataset {
 public:
  explicit Hdf5(const Context& context)
      : cache_bytes_(context.integer("cache_mb") << 20), inputs_(open_inputs(context)) {
    const Shape& shape = inputs_.shape();
    const auto is_channels = [](int64_t extent) { return extent == 1 || extent == 3 || extent == 4; };
    const std::string layout = context.string("layout");
    channels_last_ = shape.size() == 3 &&
                     (layout == "auto" ? is_channels(shape[2]) && !is_channels(shape[0]) : layout == "channels_last");
    task = SLUICE_UNLABELLED;
    if (context.run().predicting == 0 || h5::has_array(context.string("path"), context.string("labels")))
      read_labels(context, h5::Array(context.string("path"), context.string("labels"), cache_bytes_));
  }

  void read(sluice_sample& sample) const {
    sample.input = inputs_.read(sample);
    const Shape& shape = inputs_.shape();
    if (shape.size() == 2 && inputs_.dtype() == SLUICE_UINT8)
      sample.input = make_array(sample.input.data, SLUICE_UINT8, Shape{1, shape[0], shape[1]});
    if (channels_last_) move_channels_first(sample);
    if (targets_) sample.target = targets_->read(sample);
    if (!labels.empty()) sample.target = make_array(&labels[sample.index], {});
  }

 private:
  Rows open_inputs(const Context& context) {
    const h5::Array array(context.string("path"), context.string("inputs"), cache_bytes_);
    count = array.shape()[0];
    return {array, array.dtype(), cache_bytes_};
  }

  void read_labels(const Context& context, const h5::Array& array) {
    if (array.shape()[0] != count)
      throw BadInput(array.place(), ": has ", array.shape()[0], " rows, but the inputs have ", count,
                     "; they must match");
    const int64_t per_sample = element_count(array.shape()) / count;
    const std::string asked = context.string("task");
    task = asked == "regression" || (asked == "auto" && array.dtype() == SLUICE_FLOAT32) ? SLUICE_REGRESSION
                                                                                         : SLUICE_CLASSIFICATION;
    if (task == SLUICE_REGRESSION) {
      if (array.shape().size() > 2)
        throw BadInput(array.place(), ": a regression needs [samples] or [samples, values], not ", array.shape());
      if (asked == "auto")
        info(array.place(), ": holds real numbers, so this is a regression; set \"task\" if they are classes");
      targets_.emplace(array, array.dtype() == 0 ? 0 : SLUICE_FLOAT32, cache_bytes_);
    } else if (per_sample > 1) {
      targets_.emplace(array, array.dtype() == 0 ? 0 : SLUICE_INT64, cache_bytes_);
      classes = context.strings("classes");
      if (classes.empty()) classes = within(array.place(), [&] { return classes_by_scanning(array, per_sample); });
    } else if (array.dtype() == 0) {
      const std::vector<std::string> words = array.read_strings();
      const std::set<std::string> distinct(words.begin(), words.end());
      classes.assign(distinct.begin(), distinct.end());
      for (const std::string& word : words) labels.push_back(std::ranges::lower_bound(classes, word) - classes.begin());
    } else {
      if (array.dtype() == SLUICE_FLOAT32 &&
          !std::ranges::all_of(array.read_all<float>(), [](float v) { return v == std::floor(v); })) {
        throw BadInput(array.place(), R"(: classes must be whole numbers; or set "task" to "regression")");
      }
      labels = array.read_all<int64_t>();
      classes = within(array.place(), [&] { return numbered_classes(context.strings("classes"), labels); });
    }
  }

  /// A class for each position may not fit in memory, so only each row's extremes are kept.
  std::vector<std::string> classes_by_scanning(const h5::Array& array, int64_t per_sample) const {
    std::vector<int64_t> row(per_sample);
    std::vector<int64_t> extremes;
    for (int64_t i = 0; i < count; ++i) {
      array.read(i, 1, SLUICE_INT64, row.data());
      extremes.insert(extremes.end(), {std::ranges::min(row), std::ranges::max(row)});
    }
    return numbered_classes({}, extremes, 2);
  }

  static void move_channels_first(sluice_sample& sample) {
    const sluice_array from = sample.input;
    const size_t width = bytes_per_element(from.dtype);
    const int64_t pixels = from.shape[0] * from.shape[1];
    auto* planes = allocate<char>(sample, static_cast<int64_t>(bytes_of(from)));
    const auto* source = static_cast<const char*>(from.data);
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      for (int64_t c = 0; c < from.shape[2]; ++c, source += width)
        std::copy_n(source, width, planes + (((c * pixels) + pixel) * width));
    }
    sample.input = make_array(planes, from.dtype, Shape{from.shape[2], from.shape[0], from.shape[1]});
  }

  size_t cache_bytes_;
  Rows inputs_;
  std::optional<Rows> targets_;
  bool channels_last_ = false;
};

}  // namespace

SLUICE_PLUGIN(Hdf5, .name = "hdf5", .help = "Arrays in an HDF5 file, with one row for each sample",
              .options = {
                  {"path", SLUICE_VALUE_PATH, nullptr, "The HDF5 file"},
                  {"inputs", SLUICE_VALUE_STRING, R"("inputs")", "The array of inputs"},
                  {"labels", SLUICE_VALUE_STRING, R"("labels")", "The array of labels; prediction can do without it"},
                  classes_option,
                  {"task", SLUICE_VALUE_STRING, R"("auto")", "auto takes real numbers as a regression", 0, 0,
                   "auto|classification|regression"},
                  {"layout", SLUICE_VALUE_STRING, R"("auto")", "Where an image's channels are", 0, 0,
                   "auto|channels_first|channels_last"},
                  {"cache_mb", SLUICE_VALUE_INT, "256",
                   "An array up to this size is held in memory; a larger one is read as needed", 0, 1e7}})
