#include <sluice/data.hpp>

#include "array.hpp"
#include "class_flags.hpp"
#include "copying/mirror.hpp"
#include "file_copy.hpp"
#include "labels/numbered_classes.hpp"
#include "labels/spellings.hpp"
#include "new_labels.hpp"
#include "one_hot.hpp"
#include "targets.hpp"
#include "unwritten.hpp"

namespace {

using namespace sluice;

/// An array's rows, from memory if the whole fits the cache and otherwise from the file.
class Inputs {
 public:
  Inputs(const Context& context, size_t cache_bytes)
      : array_(context.string("path"), context.string("inputs"), cache_bytes), shape_(array_.row_shape()) {
    if (dtype() == 0) throw BadInput(array_.place(), ": holds text where numbers are needed; name another array");
    row_bytes_ = element_count(shape_) * bytes_per_element(dtype());
    h5::make_cache(all_, count() * row_bytes_, cache_bytes, array_);
    if (!all_.empty()) array_.read(0, count(), dtype(), all_.data());
  }
  const h5::Array& array() const { return array_; }
  int64_t count() const { return array_.rows(); }
  const Shape& shape() const { return shape_; }
  sluice_dtype dtype() const { return array_.dtype(); }

  sluice_array read(const sluice_sample& sample) const {
    if (!all_.empty()) return make_array(&all_[sample.index * row_bytes_], dtype(), shape_);
    auto* row = allocate<std::byte>(sample, static_cast<int64_t>(row_bytes_));
    array_.read(sample.index, 1, dtype(), row);
    return make_array(row, dtype(), shape_);
  }

  Identity identify(int64_t index) const {
    if (all_.empty()) return {.file = array_.file_of(index).c_str()};
    return {.input = std::span(all_).subspan(index * row_bytes_, row_bytes_)};
  }

 private:
  h5::Array array_;
  Shape shape_;
  size_t row_bytes_ = 0;
  std::vector<std::byte> all_;
};

class Hdf5 : public Dataset {
 public:
  explicit Hdf5(const Context& context)
      : path_(context.string("path")),
        arrays_{context.string("inputs"), context.string("labels")},
        named_classes_(context.strings("classes")),
        cache_bytes_(context.integer("cache_mb") << 20),
        inputs_(context, cache_bytes_) {
    count = inputs_.count();
    const Shape& shape = inputs_.shape();
    const auto is_channels = [](int64_t extent) { return extent == 1 || extent == 3 || extent == 4; };
    const std::string layout = context.string("layout");
    channels_last_ = shape.size() == 3 &&
                     (layout == "auto" ? is_channels(shape[2]) && !is_channels(shape[0]) : layout == "channels_last");
    if (context.run().predicting != 0 && !h5::has_array(context.string("path"), context.string("labels"))) {
      task = SLUICE_UNLABELLED;
      return;
    }
    read_labels(context, h5::Array(context.string("path"), context.string("labels"), cache_bytes_));
  }

  void read(sluice_sample& sample) const {
    sample.input = inputs_.read(sample);
    const Shape& shape = inputs_.shape();
    if (shape.size() == 2 && inputs_.dtype() == SLUICE_UINT8)
      sample.input = make_array(sample.input.data, SLUICE_UINT8, Shape{1, shape[0], shape[1]});
    if (channels_last_) move_channels_first(sample);
    if (task == SLUICE_UNLABELLED) return;
    if (targets_) {
      sample.target = targets_->read(sample);
      return;
    }
    if (labels[sample.index] == no_class && !is_unlabelled(*this, sample.index))
      throw BadInput(labels_place_, R"(: its label is empty; set "ignore_label" to "" to leave out such samples)");
    sample.target = make_array(&labels[sample.index], {});
  }

  Identity identify(int64_t index) const {
    Identity identity = inputs_.identify(index);
    identity.target = targets_ ? targets_->identity(index) : class_identity(*this, index);
    return identity;
  }

  void write_copy(const Cleaning& cleaning) { write_file(std::array{SplitCopy{this, cleaning}}); }

  static void write_splits(std::span<const SplitCopy> splits) {
    const Hdf5& train = splits.front().as<Hdf5>();
    const Hdf5& val = splits.back().as<Hdf5>();
    if (splits.size() == 1 || copying::plain(train.path_) != copying::plain(val.path_) ||
        train.arrays_ == val.arrays_) {
      copying::write_split_files<Hdf5>(splits, &Hdf5::path_);
      return;
    }
    if (train.arrays_[0] == val.arrays_[0] || train.arrays_[1] == val.arrays_[1]) {
      throw BadInput(train.path_,
                     ": training and validation share one of their two arrays, from which each would take ",
                     "other rows; export each split by itself");
    }
    write_file(splits);
    copying::Mirror(splits[0].cleaning.folder, {train.path_}).keep_papers();
  }

 private:
  /// For splits that are in one file.
  static void write_file(std::span<const SplitCopy> splits) {
    const std::string& path = splits[0].as<Hdf5>().path_;
    const std::string name = std::filesystem::path(path).filename();
    std::vector<h5::Selection> selections;
    for (const SplitCopy& split : splits) selections.push_back({split.as<Hdf5>().arrays_, split.cleaning.discarded});
    const h5::Handle copy = h5::copy_file(path, text(splits[0].cleaning.folder, '/', name), selections);
    for (const SplitCopy& split : splits) {
      const Hdf5& set = split.as<Hdf5>();
      const h5::Handle array(H5Dopen2(*copy, set.arrays_[1].c_str(), H5P_DEFAULT));
      within(set.labels_place_, [&] { h5::write_new_labels(*array, set, set.named_classes_, split.cleaning); });
      split.cleaning.name_path("path", name);
    }
    if (H5Fflush(*copy, H5F_SCOPE_LOCAL) < 0) throw Error(path, ": its copy cannot be written; free some space");
  }

  void read_labels(const Context& context, h5::Array array) {
    labels_place_ = array.place();
    if (array.rows() != count)
      throw BadInput(array.place(), ": has ", array.rows(), " rows, but the inputs have ", count, "; they must match");
    h5::set_aside_unwritten_rows(*this, context, inputs_.array(), true);
    h5::set_aside_unwritten_rows(*this, context, array, false);
    const std::string asked = context.string("task");
    if (array.dtype() == 0) {
      if (asked == "regression" || asked == "multi_label" || array.width() > 1)
        throw BadInput(array.place(), ": holds text where numbers are needed; name another array");
      read_names(context, array);
    } else if (asked == "multi_label") {
      targets_ = h5::read_class_flags(*this, context, std::move(array), cache_bytes_);
    } else if (asked != "regression" && h5::read_one_hot(*this, context, array)) {
      return;
    } else if (asked != "regression" && h5::has_one_hot_positions(context, array)) {
      targets_ = h5::read_one_hot_maps(*this, context, std::move(array), cache_bytes_);
    } else if (asked == "regression" || (asked == "auto" && array.dtype() == SLUICE_FLOAT32)) {
      if (array.shape().size() > 2) {
        throw BadInput(array.place(), ": a regression needs [samples] or [samples, values], not ", array.shape(),
                       R"(; for a class at each position, set "task" to "classification")");
      }
      if (asked == "auto")
        info(array.place(), ": holds real numbers, so this is a regression; set \"task\" if they are classes",
             array.width() > 1 ? R"(, to "multi_label" if they are yes-or-no labels)" : "");
      task = SLUICE_REGRESSION;
      targets_ = h5::read_amounts(*this, context, std::move(array), cache_bytes_);
    } else if (array.width() > 1) {
      if (asked == "auto" && array.shape().size() == 2) {
        info(
            array.place(), ": holds a class for each of ", array.width(),
            R"( positions; set "task" to "regression" if these are amounts, or to "multi_label" if they are yes-or-no labels)");
      }
      targets_ = h5::read_class_maps(*this, context, std::move(array), cache_bytes_);
    } else {
      std::vector<double> numbers(count);
      array.read(0, count, SLUICE_FLOAT64, numbers.data());
      number_classes(*this, context, numbers, array.place());
      require_classes_to_repeat(context);
    }
  }

  void read_names(const Context& context, const h5::Array& array) {
    const std::vector<std::string> words = array.read_strings();
    const IgnoredLabels ignored(context.strings("ignore_label"));
    std::map<std::string, int64_t> uses;
    for (int64_t i = 0; i < count; ++i) {
      if (ignored.has(words[i]) || (words[i].empty() && context.run().predicting != 0)) mark_unlabelled(*this, i);
      if (!is_unlabelled(*this, i) && !words[i].empty()) ++uses[words[i]];
    }
    std::vector<std::string> spelt;
    std::vector<int64_t> counts;
    for (const auto& [word, samples] : uses) {
      spelt.push_back(word);
      counts.push_back(samples);
    }
    const std::vector<std::string> meant =
        within(array.place(), [&] { return unify_spellings(spelt, counts, spellings_of(context)); });
    const std::set<std::string> distinct(meant.begin(), meant.end());
    classes.assign(distinct.begin(), distinct.end());
    std::map<std::string_view, int64_t> numbers;
    for (size_t i = 0; i < spelt.size(); ++i)
      numbers[spelt[i]] = std::ranges::lower_bound(classes, meant[i]) - classes.begin();
    labels.reserve(count);
    for (const std::string& word : words) {
      const auto found = numbers.find(word);
      labels.push_back(found == numbers.end() || is_unlabelled(*this, std::ssize(labels)) ? no_class : found->second);
    }
    within(array.place(), [&] { require_a_label(*this, context.run()); });
    if (classes.empty() && task != SLUICE_UNLABELLED)
      throw BadInput(array.place(), R"(: every label is empty; fill them in, or name another array as "labels")");
    if (!context.strings("classes").empty())
      warn(array.place(), R"(: holds the classes' names, so "classes" has no effect; remove it)");
    require_classes_to_repeat(context);
  }

  void require_classes_to_repeat(const Context& context) const {
    const bool is_settled =
        context.string("task") != "auto" || !named_classes_.empty() || context.run().predicting != 0;
    if (is_settled || !classes_hardly_repeat(*this)) return;
    throw BadInput(labels_place_, ": makes ", classes.size(), " classes for ", count,
                   R"( samples; if these are ids, name another array as "labels", and otherwise set "task" to )",
                   R"("regression" or "classification")");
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

  std::string path_;
  std::vector<std::string> arrays_;  ///< the inputs, and the labels
  std::vector<std::string> named_classes_;
  size_t cache_bytes_;
  Inputs inputs_;
  std::unique_ptr<h5::Targets> targets_;  ///< unless each sample has one class
  std::string labels_place_;
  bool channels_last_ = false;
};

}  // namespace

SLUICE_PLUGIN(Hdf5, .name = "hdf5", .help = "Arrays in an HDF5 file, with one row for each sample",
              .options = {
                  {"path", SLUICE_VALUE_PATH, nullptr, "The HDF5 file"},
                  {"inputs", SLUICE_VALUE_STRING, R"("inputs")", "The array of inputs"},
                  {"labels", SLUICE_VALUE_STRING, R"("labels")", "The array of labels; prediction can do without it"},
                  classes_option,
                  ignore_label_option,
                  keep_label_option,
                  spellings_option,
                  h5::unwritten_option,
                  {"one_hot", SLUICE_VALUE_BOOL, "null",
                   "Whether a row of labels marks one class with a 1; inferred by default"},
                  {"task", SLUICE_VALUE_STRING, R"("auto")", "auto takes real numbers as a regression", 0, 0,
                   "auto|classification|regression|multi_label"},
                  {"layout", SLUICE_VALUE_STRING, R"("auto")", "Where an image's channels are", 0, 0,
                   "auto|channels_first|channels_last"},
                  {"cache_mb", SLUICE_VALUE_INT, "256",
                   "An array up to this size is held in memory; a larger one is read as needed", 0, 1e7}})
