#include "recorder/logged_batch.hpp"

#include <sluice/embeddings.h>

#include <map>
#include <sluice/losses.hpp>

namespace sluice {
namespace {

/// Then come the indices, the targets, the answers, and any losses and embeddings.
struct CallHeader {
  int64_t is_validation;
  int64_t epoch;
  int64_t step;
  int64_t rows;
  int64_t answer_width;
  int64_t has_losses;
  int64_t embedding_width;
};

const char* take_bytes(std::string_view& bytes, size_t count) {
  if (count > bytes.size()) throw Error("a logged batch is cut short; use the sluice package of this version");
  const char* first = bytes.data();
  bytes.remove_prefix(count);
  return first;
}

Tensor take_tensor(std::string_view& bytes, const Shape& shape, sluice_dtype dtype) {
  return Tensor::copy_of(take_bytes(bytes, element_count(shape) * bytes_per_element(dtype)), shape, dtype);
}

}  // namespace

BatchUnpacker::BatchUnpacker(const Labelling& labelling, std::string output, const std::string& loss)
    : target_(labelling.target),
      output_(std::move(output)),
      loss_(std::map<std::string, decltype(loss_)>{{"cross_entropy", cross_entropy},
                                                   {"binary_cross_entropy", binary_cross_entropy},
                                                   {"squared_error", squared_error}}
                .at(loss)) {}

LoggedBatch BatchUnpacker::next(std::string_view& bytes) const {
  CallHeader header{};
  std::memcpy(&header, take_bytes(bytes, sizeof header), sizeof header);
  LoggedBatch call{.split = header.is_validation != 0 ? "val" : "train", .epoch = header.epoch, .step = header.step};
  Shape target_shape = target_.shape;
  target_shape.insert(target_shape.begin(), header.rows);
  set_slot(call.batch, SLUICE_INDICES, take_tensor(bytes, {header.rows}, SLUICE_INT64));
  const Tensor targets = take_tensor(bytes, target_shape, target_.dtype);
  set_slot(call.batch, SLUICE_TARGETS, targets);
  const Tensor answers = take_tensor(bytes, {header.rows, header.answer_width}, SLUICE_FLOAT32);
  call.outputs.set(output_.c_str(), answers.get());
  const Tensor losses =
      header.has_losses != 0 ? take_tensor(bytes, {header.rows}, SLUICE_FLOAT32) : loss_(answers, targets);
  call.outputs.set("loss", losses.get());
  if (header.embedding_width > 0)
    call.outputs.set(SLUICE_EMBEDDING, take_tensor(bytes, {header.rows, header.embedding_width}, SLUICE_FLOAT32).get());
  return call;
}

}  // namespace sluice
