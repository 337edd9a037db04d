#include "analysis/likeness/descriptions.hpp"

#include <mutex>
#include <sluice/functions.hpp>

#include "analysis/embeddings.hpp"
#include "analysis/likeness/parallel.hpp"
#include "analysis/likeness/pictures.hpp"
#include "data/arena.hpp"
#include "files/digest.hpp"
#include "terminal/messages.hpp"

namespace sluice {
namespace {

/// The input that says most about a sample, such as a text's tokens rather than their mask.
int64_t main_input_of(const Catalog& catalog) {
  const auto tokens = std::ranges::find(catalog.named_inputs, "input_ids", &NamedInput::name);
  return tokens == catalog.named_inputs.end() ? 0 : tokens - catalog.named_inputs.begin();
}

uint64_t digest_of(std::span<const sluice_array> arrays) {
  uint64_t digest = 0;
  for (const sluice_array& array : arrays) {
    digest = hash_of({reinterpret_cast<const char*>(array.shape), array.rank * sizeof(int64_t)}, digest);
    digest = hash_of({static_cast<const char*>(array.data), bytes_of(array)}, digest);
  }
  return digest | 1U;
}

class InputReader {
 public:
  InputReader(const Catalog& catalog, const ReopenedData& data, Duplicates& found)
      : catalog_(catalog), data_(data), samples_(found.samples), digests_(found.samples.size()) {}

  Portrayal read_all() {
    const auto rows = static_cast<int32_t>(samples_.size());
    Arena arena;
    for (int32_t row = 0; row < rows && !likeness_; ++row) {
      if (const std::vector<sluice_array> inputs = read(row, arena); !inputs.empty()) likeness_ = likeness_for(inputs);
    }
    if (!likeness_) return {};
    const int64_t surveyed = std::min<int64_t>(likeness_->samples_to_survey(), rows);
    for (int64_t i = 0; i < surveyed; ++i) {
      const std::vector<sluice_array> inputs = read(static_cast<int32_t>(i * rows / surveyed), arena);
      if (!inputs.empty()) likeness_->survey(inputs[0]);
    }
    const auto is_stream = [](const auto& named) { return named.second.source->is_stream(); };
    if (std::ranges::any_of(data_.datasets, is_stream)) {
      add(0, rows);
    } else {
      on_all_cores(rows, [this](int64_t first, int64_t last) { add(first, last); });
    }
    likeness_->finish();
    return {std::move(likeness_), std::move(digests_)};
  }

  /// Which samples could not be read, or "".
  std::string failures() const {
    if (failures_.empty()) return "";
    const auto& [row, reason] = *failures_.begin();
    const Duplicates::Sample& first = samples_[row];
    return text("the inputs of ", counted(std::ssize(failures_), "sample"), " could not be compared; the first is ",
                catalog_.splits.at(first.split).id(first.index), " in ", first.split, ": ", reason);
  }

 private:
  std::unique_ptr<InputLikeness> likeness_for(std::span<const sluice_array> inputs) const {
    const int64_t rows = std::ssize(samples_);
    if (input_kind_of(catalog_) == InputKind::tokens) return make_token_likeness(rows);
    if (input_kind_of(catalog_) == InputKind::picture && (inputs[0].rank == 2 || inputs[0].rank == 3))
      return make_picture_likeness(rows, shape_of(inputs[0]));
    int64_t width = 0;
    for (const sluice_array& input : inputs) width += element_count(shape_of(input));
    return make_value_likeness(rows, width);
  }

  void add(int64_t first, int64_t last) {
    Arena arena;
    for (auto row = static_cast<int32_t>(first); row < last; ++row) {
      const std::vector<sluice_array> inputs = read(row, arena);
      if (inputs.empty()) continue;
      digests_[row] = digest_of(inputs);
      likeness_->add(row, inputs);
    }
  }

  /// The main input comes first. Empty if the sample cannot be read as the run saw it.
  std::vector<sluice_array> read(int32_t row, Arena& arena) {
    Duplicates::Sample& listed = samples_[row];
    try {
      if (!data_.datasets.contains(catalog_.dataset_of(listed.split))) throw BadInput(data_.failure);
      const ReopenedData::Dataset& dataset = data_.datasets.at(catalog_.dataset_of(listed.split));
      if (std::ranges::binary_search(dataset.changed, listed.index)) throw BadInput("it has changed since the run");
      sluice_sample sample = arena.fresh_sample(listed.index);
      const Labelling& labels = catalog_.labels;
      const bool has_label = dataset.source->read(sample) && labels.task().has_plain_label(labels);
      listed.label = has_label ? labels.task().label_of(sample.target.data, labels).name : "";
      std::vector<sluice_array> inputs(std::max<size_t>(1, catalog_.named_inputs.size()));
      for (int64_t i = 0; i < std::ssize(inputs); ++i) inputs[i] = input_of(sample, i);
      std::swap(inputs[0], inputs[main_input_of(catalog_)]);
      return inputs;
    } catch (const BadInput& error) {
      const std::scoped_lock lock(mutex_);
      failures_[row] = error.what();
      return {};
    }
  }

  const Catalog& catalog_;
  const ReopenedData& data_;
  std::vector<Duplicates::Sample>& samples_;
  std::unique_ptr<InputLikeness> likeness_;
  std::vector<uint64_t> digests_;
  std::mutex mutex_;
  std::map<int32_t, std::string> failures_;
};

}  // namespace

InputKind input_kind_of(const Catalog& catalog) {
  const NamedInput* named = catalog.named_inputs.empty() ? nullptr : &catalog.named_inputs[main_input_of(catalog)];
  const ArrayType& type = named != nullptr ? named->type : catalog.input;
  if (type.dtype == 0) return InputKind::unknown;
  if ((type.dtype == SLUICE_INT64 || type.dtype == SLUICE_INT32) && type.shape.size() == 1) return InputKind::tokens;
  const bool varies = named != nullptr && named->varies;
  return !varies && is_comparable_picture(type.shape) ? InputKind::picture : InputKind::values;
}

Portrayal describe_embeddings(const RunReader& run, const std::vector<Duplicates::Sample>& samples) {
  Tensor all;
  std::vector<uint64_t> digests(samples.size());
  int64_t present = 0;
  for (const auto& [split, listed] : run.catalog().splits) {
    const std::optional<Embeddings> own = read_embeddings(run, split);
    if (!own) continue;
    const int64_t width = own->values.size(1);
    if (!all) all = zeros({std::ssize(samples), width});
    if (width != all.size(1))
      throw BadInput(run.folder().path, ": its splits have embeddings of different widths; record them with one model");
    const auto* from = own->values.data<float>();
    auto* to = all.data<float>();
    for (int64_t row = 0; row < std::ssize(samples); ++row) {
      if (samples[row].split != split) continue;
      const auto place = std::ranges::lower_bound(own->indices, samples[row].index);
      if (place == own->indices.end() || *place != samples[row].index) continue;
      const float* embedding = from + ((place - own->indices.begin()) * width);
      std::copy_n(embedding, width, to + (row * width));
      digests[row] = digest_of(std::array{make_array(embedding, {width})});
      ++present;
    }
  }
  if (present == 0) return {};
  return {make_embedding_likeness(std::move(all), present, input_kind_of(run.catalog())), std::move(digests)};
}

Portrayal describe_inputs(const Catalog& catalog, const ReopenedData& data, Duplicates& found) {
  if (data.datasets.empty()) return {};
  for (const auto& [name, dataset] : data.datasets) {
    if (!dataset.change_note.empty()) found.notes.push_back(dataset.change_note);
  }
  InputReader reader(catalog, data, found);
  Portrayal description = reader.read_all();
  if (std::string failures = reader.failures(); !failures.empty()) found.notes.push_back(std::move(failures));
  return description;
}

}  // namespace sluice
