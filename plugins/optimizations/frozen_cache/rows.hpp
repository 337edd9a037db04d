// The front's results for a batch, cut into each sample's bytes and put together again.
#pragma once

#include "batches/parts.hpp"
#include "front.hpp"
#include "store.hpp"

namespace frozen {

/// Results on the CPU, in row-major order.
struct Results {
  std::vector<Part> parts;
  std::vector<sluice::Tensor> tensors;

  /// Calls `visit(values, bytes)` for each part of one sample.
  void each_part(const sluice_batch& batch, int64_t row, const auto& visit) const {
    for (size_t i = 0; i < parts.size(); ++i) {
      const sluice::Tensor& tensor = tensors[i];
      size_t bytes = tensor.bytes() / tensor.size(0);
      char* values = static_cast<char*>(tensor.data()) + (row * bytes);
      if (parts[i].form == Part::tokens) bytes = bytes / tensor.size(1) * length_of(batch, row);
      visit(values, bytes);
    }
  }

  static int64_t length_of(const sluice_batch& batch, int64_t row) {
    return sluice::slot(batch, SLUICE_LENGTHS).data<int64_t>()[row];
  }
};

/// The padded length of the first input that varies; 0 if none does.
inline int64_t width_of(const sluice_batch& batch) {
  const sluice::Tensor lengths = sluice::slot(batch, SLUICE_LENGTHS);
  return lengths ? std::max<int64_t>(std::ranges::max(std::span(lengths.data<int64_t>(), lengths.numel())), 1) : 0;
}

/// Empty unless each result has a row for each sample.
inline std::optional<Results> take_results(const std::vector<sluice::Tensor>& given, const Front& front,
                                           const sluice_batch& batch, const sluice_data_view& data) {
  using namespace sluice;
  Results results;
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given[i]) return {};
    Tensor x = detach(given[i]);
    if (x.rank() == 0 || x.rank() > SLUICE_MAX_RANK || x.size(0) != std::ssize(digests_of(batch))) return {};
    // Whether a write reaches the other views of a result depends on its layout.
    if (front.rest_writes && !x.is_contiguous() && !front.is_only_embedding[i]) return {};
    Part::Form form = x.rank() >= 3 && x.size(1) == width_of(batch) ? Part::tokens : Part::whole;
    if (x.rank() == 3 && width_of(batch) > 0 && front.is_only_embedding[i]) {
      form = Part::token_mean;
      x = batches::TokenMean(data)(batch, x);
    }
    Part& part = results.parts.emplace_back(x.dtype(), form, x.rank() - 1);
    for (int d = form == Part::tokens ? 2 : 1; d < x.rank(); ++d) part.shape.at(d - 1) = x.size(d);
    results.tensors.push_back(contiguous(to(x, cpu)));
  }
  return results;
}

/// Zeros, to be filled in.
inline Results blank_results(const std::vector<Part>& parts, const sluice_batch& batch) {
  Results results{parts, {}};
  for (const Part& part : parts) {
    sluice::Shape shape{std::ssize(digests_of(batch))};
    shape.insert(shape.end(), part.shape.begin(), part.shape.begin() + part.rank);
    if (part.form == Part::tokens) shape[1] = width_of(batch);
    results.tensors.push_back(sluice::zeros(shape, part.dtype));
  }
  return results;
}

}  // namespace frozen
