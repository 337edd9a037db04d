// The front's results for a batch, cut into each sample's bytes and put together again.
#pragma once

#include "batches/parts.hpp"
#include "front.hpp"
#include "store.hpp"

namespace frozen {

inline int64_t length_of(const sluice_batch& batch, int64_t row, int64_t input) {
  const sluice::Tensor lengths = sluice::slot(batch, SLUICE_INPUT_LENGTHS);
  return lengths.data<int64_t>()[(row * lengths.size(1)) + input];
}

/// Results on the CPU, in row-major order.
struct Results {
  std::vector<Part> parts;
  std::vector<sluice::Tensor> tensors;

  /// One sample's part of a result, and how much of that is no padding.
  std::pair<std::span<char>, size_t> row_of(size_t result, const Front& front, const sluice_batch& batch,
                                            int64_t row) const {
    const sluice::Tensor& tensor = tensors[result];
    const size_t bytes = tensor.bytes() / tensor.size(0);
    const std::span whole(static_cast<char*>(tensor.data()) + (row * bytes), bytes);
    if (parts[result].form != Part::tokens) return {whole, bytes};
    return {whole, bytes / tensor.size(1) * length_of(batch, row, front.ends[result].positions.input)};
  }

  std::string bytes_of(const Front& front, const sluice_batch& batch, int64_t row) const {
    std::string bytes;
    for (size_t i = 0; i < parts.size(); ++i) {
      const auto [whole, used] = row_of(i, front, batch, row);
      bytes.append(whole.data(), used);
    }
    return bytes;
  }

  /// Padding without a known value repeats the sample's own: of zeros, a later norm could make a NaN that no mask
  /// hides.
  void fill(const Front& front, const sluice_batch& batch, int64_t row, const char* kept) const {
    for (size_t i = 0; i < parts.size(); ++i) {
      const auto [whole, used] = row_of(i, front, batch, row);
      const size_t end = front.ends[i].positions.padding ? used : whole.size();
      for (size_t at = 0; at < end; at += used) std::memcpy(whole.data() + at, kept, std::min(used, end - at));
      kept += used;
    }
  }
};

/// Empty unless each result has a row for each sample.
inline std::optional<Results> take_results(const std::vector<sluice::Tensor>& given, const Front& front,
                                           const sluice_batch& batch, const sluice_data_view& data) {
  using namespace sluice;
  Results results;
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given[i]) return {};
    const End& end = front.ends[i];
    Tensor x = detach(given[i]);
    if (x.rank() == 0 || x.rank() > SLUICE_MAX_RANK || x.size(0) != std::ssize(digests_of(batch))) return {};
    // Whether a write reaches the other views of a result depends on its layout.
    if (front.rest_writes && !x.is_contiguous() && !end.is_only_embedding) return {};
    if (end.form == Part::token_mean) x = batches::TokenMean(data)(batch, x);
    Part& part = results.parts.emplace_back(x.dtype(), end.form, x.rank() - 1);
    for (int d = end.form == Part::tokens ? 2 : 1; d < x.rank(); ++d) part.shape.at(d - 1) = x.size(d);
    results.tensors.push_back(contiguous(to(x, cpu)));
  }
  return results;
}

/// To be filled in.
inline Results blank_results(const std::vector<Part>& parts, const Front& front, const sluice_batch& batch) {
  using namespace sluice;
  Results results{parts, {}};
  for (size_t i = 0; i < parts.size(); ++i) {
    const dataflow::Factor& positions = front.ends[i].positions;
    Shape shape{std::ssize(digests_of(batch))};
    shape.insert(shape.end(), parts[i].shape.begin(), parts[i].shape.begin() + parts[i].rank);
    if (parts[i].form == Part::tokens) shape[1] = slot(batch, input_slot(positions.input)).size(1);
    const Tensor& blank = results.tensors.emplace_back(Tensor::empty(shape, parts[i].dtype));
    if (positions.padding) call<"aten::fill_.Scalar">(blank, *positions.padding);
  }
  return results;
}

}  // namespace frozen
