#include "analysis/similarity/features.hpp"

#include <sluice/functions.hpp>

#include "analysis/embeddings.hpp"
#include "analysis/sample_reader.hpp"
#include "analysis/similarity/numbers.hpp"
#include "files/digest.hpp"

namespace sluice::copies {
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

/// The texts that a sample's tokens were made from, among the fields that its dataset shows. Tokens may have lost the
/// end of a text, and whatever the tokenizer does not know.
class ShownTexts {
 public:
  /// `fields` are those of a few samples from all over the training set, and there is at least one.
  ShownTexts(const RunReader& run, const Source& training, const std::vector<Fields>& fields) {
    if (!training.stands_in() && run.catalog().labels.task().parts().are_words && !fields[0].empty()) {
      places_ = {0};
      return;
    }
    if (run.catalog().labels.task().has_vocabulary() && fields[0].size() >= 2 && fields[0][0].first == "prompt") {
      places_ = {0, 1};  // with the answer, and without the template's words, which all chats share
      most_bytes_ = training.stands_in() ? most_bytes_of_a_copy : SIZE_MAX;
      return;
    }
    if (!training.stands_in()) {
      // A table shows the columns that its option "text" names before the others.
      const Json named = run.attempts().back().config.value(Json::json_pointer("/data/train/text"), Json());
      for (size_t place = 0; place < named.size() && named.size() <= fields[0].size(); ++place)
        places_.push_back(place);
      return;
    }
    // A run's own copy has whatever texts an item had, such as its source.
    most_bytes_ = most_bytes_of_a_copy;
    for (size_t place = 0; place < fields[0].size(); ++place) {
      const auto is_prose = [&](const Fields& own) {
        return place < own.size() && std::ranges::count(own[place].second, ' ') > 1;
      };
      if (2 * std::ranges::count_if(fields, is_prose) > std::ssize(fields)) places_.push_back(place);
    }
  }

  bool are_known() const { return !places_.empty(); }
  /// Empty unless all are there whole.
  std::vector<std::string> among(Fields fields) const {
    std::vector<std::string> texts;
    for (const size_t place : places_) {
      if (place >= fields.size() || fields[place].second.size() > most_bytes_) return {};
      texts.push_back(std::move(fields[place].second));
    }
    return texts;
  }

 private:
  static constexpr size_t most_bytes_of_a_copy = 1996;  ///< it cuts a text to 2,000, in whole characters

  std::vector<size_t> places_;
  size_t most_bytes_ = SIZE_MAX;
};

class InputReader {
 public:
  InputReader(const RunReader& run, SampleReader& reader, std::vector<Duplicates::Sample>& samples)
      : run_(run), catalog_(run.catalog()), reader_(reader), samples_(samples), is_resized_(samples_.size()) {
    for (const auto& [name, split] : catalog_.splits) curations_[name] = &run.curation(name);
  }

  Features read_all() {
    const auto rows = static_cast<int32_t>(samples_.size());
    choose_metric();
    if (!metric_) return {};
    if (reads_texts()) {  // only this thread may ask for them
      Arena arena;
      for (int32_t row = 0; row < rows; ++row) add(row, arena);
    } else {
      reader_.for_each(rows, [this](int64_t row, Arena& arena) { add(static_cast<int32_t>(row), arena); });
    }
    metric_->finish();
    Features features{.metric = std::move(metric_)};
    take_digests_of_shortened(features.cut);
    tell_originals_apart();
    for (const Duplicates::Sample& sample : samples_) features.digests.push_back(sample.digest);
    return features;
  }

 private:
  const Source& source_of(const Duplicates::Sample& sample) const { return reader_.source_of(sample.split); }
  bool reads_texts() const { return texts_ && texts_->are_known(); }

  /// Going by a few samples from all over the data.
  void choose_metric() {
    constexpr int64_t surveyed = 100;
    constexpr int64_t most_set_in_a_table = 63;
    const int64_t rows = std::ssize(samples_);
    Arena arena;
    Shape shape;
    int64_t width = 0;
    int64_t most_set = 0;  // how many of a sample's values are not 0
    std::vector<Fields> fields;
    for (int32_t row = 0; row < rows; row += fields.empty() ? 1 : static_cast<int32_t>(1 + (rows / surveyed))) {
      const std::vector<sluice_array> inputs = read(row, arena).inputs;
      if (inputs.empty()) continue;
      shape.assign(shape_of(inputs[0]).begin(), shape_of(inputs[0]).end());
      if (kind_ == InputKind::picture && (shape.size() == 2 || shape.size() == 3)) {
        metric_ = make_picture_metric(rows, shape);
        return;
      }
      int64_t own_width = 0;
      for (const sluice_array& input : inputs) own_width += element_count(shape_of(input));
      width = std::max(width, own_width);
      const std::vector<float> values = finite_numbers(inputs[0]);
      most_set = std::max(most_set, std::ssize(values) - std::ranges::count(values, 0.0F));
      fields.push_back(source_of(samples_[row]).show(samples_[row].index));
    }
    if (fields.empty()) return;
    if (kind_ == InputKind::tokens) {
      texts_.emplace(run_, reader_.source_of("train"), fields);
      metric_ = make_text_metric(rows);
      return;
    }
    has_cells_ = std::ssize(fields[0]) >= most_set;
    if (shape.size() <= 1 && (has_cells_ || most_set <= most_set_in_a_table)) {
      metric_ = make_record_metric(rows, width);
    } else {
      metric_ = std::make_unique<ValueMetric>(rows, width,
                                              most_set <= most_set_in_a_table ? rule_for_rows : rule_for_long_vectors);
    }
  }

  void add(int32_t row, Arena& arena) {
    const Content content = read(row, arena);
    if (content.inputs.empty()) return;
    uint64_t digest = digest_of(content.inputs);
    for (const std::string& own : content.texts) digest = hash_of(own, digest);
    samples_[row].digest = digest | 1U;
    metric_->add(row, content);
  }

  /// Empty if the sample cannot be read as the run saw it.
  Content read(int32_t row, Arena& arena) {
    Duplicates::Sample& listed = samples_[row];
    std::optional<SampleReader::Sample> sample = reader_.read(listed.split, listed.index, arena);
    if (!sample) return {};
    listed.label = sample->label;
    if (sample->has_label && !catalog_.labels.task().has_plain_label(catalog_.labels) && !source_of(listed).stands_in())
      listed.annotations = annotations_of(*sample, *curations_.at(listed.split));
    is_resized_[row] = sample->input.rank >= 2 && Motion::of(sample->frame).m != Motion().m ? 1 : 0;
    Content content{.inputs = std::vector<sluice_array>(std::max<size_t>(1, catalog_.named_inputs.size()))};
    for (int64_t i = 0; i < std::ssize(content.inputs); ++i) content.inputs[i] = input_of(*sample, i);
    std::swap(content.inputs[0], content.inputs[main_input_of(catalog_)]);
    if (reads_texts()) content.texts = texts_->among(source_of(listed).show(listed.index));
    return content;
  }

  /// Answers agree wherever they stand, so a chat's prompt is taken out of its target.
  std::shared_ptr<const Annotations> annotations_of(const sluice_sample& read, const Curation& edits) const {
    sluice_sample sample = read;
    if (catalog_.labels.task().has_vocabulary()) {
      const auto* given = static_cast<const int64_t*>(sample.target.data);
      auto* answers = allocate<int64_t>(sample, sample.target.shape[0]);
      const int64_t* end = std::remove_copy(given, given + sample.target.shape[0], answers, SLUICE_NO_LABEL);
      sample.target = make_array<int64_t>(answers, {end - answers});
    }
    return std::make_shared<const Annotations>(sample, edits);
  }

  /// The run's own copy of the samples identifies those that it has made smaller by a digest of the whole. A reduced
  /// picture can still be measured.
  void take_digests_of_shortened(std::set<int32_t>& cut) {
    for (int32_t row = 0; row < std::ssize(samples_); ++row) {
      Duplicates::Sample& sample = samples_[row];
      if (sample.digest == 0 || !source_of(sample).stands_in() || !source_of(sample).can_identify()) continue;
      const sluice_identity whole = source_of(sample).identify(sample.index);
      if (whole.input_bytes == 0) continue;
      sample.digest = hash_of({static_cast<const char*>(whole.input), whole.input_bytes}) | 1U;
      if (kind_ != InputKind::picture) cut.insert(row);
    }
  }

  /// Scaling can make different cells equal, and resizing different photos. So where inputs are equal, what they were
  /// made from goes into the digest too.
  void tell_originals_apart() {
    std::unordered_map<uint64_t, int32_t> counts;
    for (const Duplicates::Sample& sample : samples_) ++counts[sample.digest];
    for (size_t row = 0; row < samples_.size(); ++row) {
      Duplicates::Sample& sample = samples_[row];
      if (sample.digest == 0 || counts[sample.digest] < 2 || !source_of(sample).can_identify()) continue;
      const sluice_identity original = source_of(sample).identify(sample.index);
      if (has_cells_) sample.digest ^= hash_of({static_cast<const char*>(original.input), original.input_bytes}) << 1U;
      if (is_resized_[row] != 0 && original.file != nullptr) sample.digest ^= hash_of_file(original.file) << 1U;
    }
  }

  const RunReader& run_;
  const Catalog& catalog_;
  SampleReader& reader_;
  std::vector<Duplicates::Sample>& samples_;
  std::map<std::string, const Curation*> curations_;  ///< asking the run is for one thread only
  InputKind kind_ = input_kind_of(catalog_);
  std::unique_ptr<InputMetric> metric_;
  std::optional<ShownTexts> texts_;
  bool has_cells_ = false;  ///< the dataset shows a field for each of a row's values
  std::vector<uint8_t> is_resized_;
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

Features embedding_features(const RunReader& run, const std::vector<Duplicates::Sample>& samples) {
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
  return {make_embedding_metric(std::move(all), present, input_kind_of(run.catalog())), std::move(digests)};
}

Features input_features(const RunReader& run, const ReopenedData& data, Duplicates& found) {
  if (data.datasets.empty()) return {};
  SampleReader reader(run.catalog(), data);
  Features features = InputReader(run, reader, found.samples).read_all();
  std::ranges::move(reader.notes("compared"), std::back_inserter(found.notes));
  return features;
}

}  // namespace sluice::copies
