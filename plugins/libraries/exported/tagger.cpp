#include "tagger.hpp"

#include <sluice/losses.hpp>

namespace exported {

using namespace sluice;

namespace {

/// One sample's row of a field.
std::span<const int64_t> row_in(const Tensor& field, int64_t row) {
  return {field.data<int64_t>() + (row * field.size(1)), static_cast<size_t>(field.size(1))};
}

/// [samples, words]: each word's place among all the positions that the module gets, in rows of that width.
Tensor places_of_words(const sluice_batch& batch, int64_t width) {
  const int64_t samples = slot(batch, SLUICE_INPUTS).size(0);
  const Tensor tokens = find_field(batch, SLUICE_WORD_TOKENS);
  if (!tokens) return reshape(call<"aten::arange">(samples * width), {samples, width});
  const Tensor windows = find_field(batch, SLUICE_WINDOWS);
  Tensor places = Tensor::empty(tokens.shape(), SLUICE_INT64);
  auto* place = places.data<int64_t>();
  int64_t first_row = 0;
  for (int64_t sample = 0; sample < samples; ++sample) {
    const std::span lengths = windows ? row_in(windows, sample) : std::span<const int64_t>(&width, 1);
    for (int64_t token : row_in(tokens, sample)) {
      size_t window = 0;
      while (window < lengths.size() && token >= lengths[window]) token -= lengths[window++];
      if (token < 0 || window == lengths.size()) throw Error("a word's token lies outside its sentence");
      *place++ = ((first_row + static_cast<int64_t>(window)) * width) + token;
    }
    first_row += std::ssize(lengths) - std::ranges::count(lengths, 0);
  }
  return places;
}

}  // namespace

Tagger::Tagger(const sluice_run& run, const Json& output) : data_(*run.data), uploads_(run.device) {
  const Shape shape = output.is_null() ? Shape() : output.get<Shape>();
  if (shape.size() != 2 || shape[1] < data_.class_count) {
    throw BadInput("its output is ", shape, " for each sample, but tags need [tokens, ", data_.class_count,
                   "]; export a module with a score for each token and class");
  }
}

Batch Tagger::as_windows(const sluice_batch& batch) const {
  Batch split;
  const Tensor windows = find_field(batch, SLUICE_WINDOWS);
  if (!windows || windows.size(1) == 1) return split;
  const int64_t whole = slot(batch, SLUICE_INPUTS).size(1);
  const int64_t width = std::ranges::max(std::span(windows.data<int64_t>(), windows.numel()));
  std::vector<int64_t> sources;  // -1 for padding
  std::vector<int64_t> lengths;
  for (int64_t sample = 0; sample < windows.size(0); ++sample) {
    int64_t start = sample * whole;
    for (const int64_t length : row_in(windows, sample)) {
      if (length == 0) break;
      for (int64_t at = 0; at < width; ++at) sources.push_back(at < length ? start + at : -1);
      lengths.insert(lengths.end(), data_.input_count, length);
      start += length;
    }
  }
  const Tensor from = uploads_.send(reshape(Tensor::copy_of(sources), {-1, width}));
  for (int64_t input = 0; input < data_.input_count; ++input) {
    const Tensor taken = call<"aten::take">(slot(batch, input_slot(input)), from);
    set_slot(split, input_slot(input),
             call<"aten::masked_fill.Scalar">(taken, call<"aten::lt.Scalar">(from, 0), data_.inputs[input].padding));
  }
  set_slot(split, SLUICE_INPUT_LENGTHS, reshape(Tensor::copy_of(lengths), {-1, data_.input_count}));
  return split;
}

void Tagger::forward(const Pass& pass, const Graphs& graphs, const Inputs& inputs) const {
  const Batch windows = as_windows(*pass.raw().batch);
  sluice_pass raw = pass.raw();
  if (windows[SLUICE_INPUTS]) raw.batch = &windows;
  const Pass of_windows(raw);
  const int64_t width = of_windows.inputs().size(1);
  const Tensor places = uploads_.send(places_of_words(*pass.raw().batch, width));
  for (const auto& [name, tensor] : graphs.for_pass(of_windows).run(inputs.of(of_windows), of_windows)) {
    if (!tensor || (name != "output" && name != "embedding")) continue;
    const Tensor by_token = inputs.as_in_batch(tensor, of_windows);
    if (by_token.rank() != 3 || by_token.size(1) != width) {
      if (name == "embedding") continue;
      throw BadInput("the model's output has the shape ", tensor.shape(), ", but needs scores for ", width, " tokens");
    }
    const Tensor positions = call<"aten::flatten.using_ints">(by_token, 0, 1);
    const Tensor by_word =
        reshape(call<"aten::index_select">(positions, 0, flatten(places)), {places.size(0), places.size(1), -1});
    if (name == "embedding") {
      pass.output("embedding", by_word);
      continue;
    }
    const Tensor logits = call<"aten::transpose.int">(by_word, 1, 2);
    pass.output("logits", logits);
    if (pass.targets()) pass.output("loss", cross_entropy(logits, pass.targets()));
  }
}

}  // namespace exported
