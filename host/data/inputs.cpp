#include "data/inputs.hpp"

namespace sluice {

InputCollator::InputCollator(const Catalog& catalog, int64_t capacity) {
  for (const NamedInput& named : catalog.named_inputs) inputs_.emplace_back(named);
  if (inputs_.empty()) inputs_.emplace_back().described.type = catalog.input;
  for (Input& input : inputs_) {
    if (!input.described.varies) input.stack.emplace(input.described.type, capacity);
  }
}

void InputCollator::add(sluice_sample& sample) {
  for (int64_t i = 0; i < std::ssize(inputs_); ++i) {
    Input& input = inputs_[i];
    const sluice_array& array = input_of(sample, i);
    if (input.stack) {
      input.stack->add(array.data);
      continue;
    }
    const auto* bytes = static_cast<const char*>(array.data);
    input.values.insert(input.values.end(), bytes, bytes + bytes_of(array));
    input.lengths.push_back(array.shape[0]);
  }
}

Tensor InputCollator::Input::padded() const {
  Shape shape = described.type.shape;
  shape[0] = std::max<int64_t>(std::ranges::max(lengths), 1);
  const size_t row_bytes = element_count(shape) * bytes_per_element(described.type.dtype);
  const size_t position_bytes = row_bytes / shape[0];
  shape.insert(shape.begin(), std::ssize(lengths));
  Tensor batch = call<"aten::fill_.Scalar">(Tensor::empty(shape, described.type.dtype), described.padding);
  auto* row = static_cast<char*>(batch.data());
  const char* from = values.data();
  for (const int64_t length : lengths) {
    std::copy_n(from, length * position_bytes, row);
    from += length * position_bytes;
    row += row_bytes;
  }
  return batch;
}

void InputCollator::put_in(Batch& batch, int64_t rows) const {
  for (int64_t i = 0; i < std::ssize(inputs_); ++i) {
    const Input& input = inputs_[i];
    set_slot(batch, input_slot(i), input.stack ? input.stack->first(rows) : input.padded());
    if (!input.stack && !batch[SLUICE_LENGTHS]) set_slot(batch, SLUICE_LENGTHS, Tensor::copy_of(input.lengths));
  }
  if (!batch[SLUICE_LENGTHS]) return;
  std::vector<int64_t> lengths;
  for (int64_t row = 0; row < rows; ++row) {
    for (const Input& input : inputs_) lengths.push_back(input.stack ? 0 : input.lengths[row]);
  }
  set_slot(batch, SLUICE_INPUT_LENGTHS, Tensor::copy_of(lengths.data(), {rows, std::ssize(inputs_)}, SLUICE_INT64));
}

}  // namespace sluice
