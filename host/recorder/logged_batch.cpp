#include "recorder/logged_batch.hpp"

#include <sluice/embeddings.h>

#include <map>
#include <sluice/losses.hpp>

#include "tasks/detection/box_collator.hpp"
#include "tasks/task.hpp"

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

/// As many items of that size as the shape holds.
std::string_view take_bytes(std::string_view& bytes, size_t size, const Shape& shape = {}) {
  const bool overflows = std::ranges::any_of(
      shape, [&](int64_t extent) { return extent < 0 || __builtin_mul_overflow(size, extent, &size); });
  if (overflows || size > bytes.size())
    throw Error("a logged batch is cut short; use the sluice package of this version");
  return std::exchange(bytes, bytes.substr(size)).substr(0, size);
}

Tensor take_tensor(std::string_view& bytes, const Shape& shape, sluice_dtype dtype) {
  return Tensor::copy_of(take_bytes(bytes, bytes_per_element(dtype), shape).data(), shape, dtype);
}

/// The targets are each photo's number of boxes and then all the boxes. The answers are [rows, width, 4 + classes].
void take_boxes(std::string_view& bytes, const CallHeader& header, int64_t classes, LoggedBatch& call) {
  constexpr double any_size = 1e9;
  const Tensor counts = take_tensor(bytes, {header.rows}, SLUICE_INT64);
  BoxCollator collator;
  for (int64_t row = 0; row < header.rows; ++row) {
    const std::vector<sluice_box> boxes =
        from_bytes<sluice_box>(take_bytes(bytes, sizeof(sluice_box), {counts.data<int64_t>()[row]}));
    const sluice_sample sample{.index = call.batch[SLUICE_INDICES].data<int64_t>()[row],
                               .boxes = boxes.data(),
                               .box_count = std::ssize(boxes),
                               .frame = {any_size, any_size, {1, 0, 0, 0, 1, 0}, {0, 0, any_size, any_size}}};
    collator.add(sample, row, Curation());
    collator.add_context(sample);
  }
  collator.put_in(call.batch, header.rows);
  collator.put_context_in(call.batch);
  const Tensor candidates = take_tensor(bytes, {header.rows, header.answer_width, 4 + classes}, SLUICE_FLOAT32);
  call.outputs.set("boxes", columns_of(candidates, 0, 4).get());
  call.outputs.set("scores", columns_of(candidates, 4, classes).get());
}

/// ATen fills its vectors along the last dimension, which a few classes would leave mostly empty.
Tensor cross_entropy_of_many(const Tensor& logits, const Tensor& classes) {
  if (logits.size(1) >= 32) return cross_entropy(logits, classes);
  return call<"aten::cross_entropy_loss">(unsqueeze(call<"aten::t">(logits), 0), unsqueeze(classes, 0), none,
                                          unreduced);
}

}  // namespace

BatchUnpacker::BatchUnpacker(const Labelling& labelling, std::string output, const std::string& loss)
    : classes_(labelling.class_count()),
      has_boxes_(labelling.task().has_boxes()),
      target_(labelling.target),
      output_(std::move(output)),
      loss_(std::map<std::string, decltype(loss_)>{{"cross_entropy", cross_entropy_of_many},
                                                   {"binary_cross_entropy", binary_cross_entropy},
                                                   {"squared_error", squared_error},
                                                   {"given", nullptr}}
                .at(loss)) {}

std::vector<LoggedBatch> BatchUnpacker::next(std::string_view& bytes) const {
  constexpr size_t cached_bytes = size_t{128} << 10U;
  std::vector<LoggedBatch> calls;
  for (const size_t before = bytes.size(); !bytes.empty() && before - bytes.size() < cached_bytes;)
    calls.push_back(unpack(bytes));
  add_losses(calls);
  return calls;
}

void BatchUnpacker::add_losses(std::vector<LoggedBatch>& calls) const {
  std::vector<Tensor> answers;
  std::vector<Tensor> targets;
  for (const LoggedBatch& call : calls) {
    if (call.outputs["loss"]) continue;
    answers.push_back(call.outputs[output_]);
    targets.push_back(call.batch[SLUICE_TARGETS]);
  }
  if (answers.empty()) return;
  const Tensor losses = loss_(cat(answers), cat(targets));
  const auto* own = losses.data<float>();
  for (LoggedBatch& call : calls) {
    if (call.outputs["loss"]) continue;
    call.outputs.set("loss", Tensor::copy_of(own, {call.batch.size()}, SLUICE_FLOAT32).get());
    own += call.batch.size();
  }
}

LoggedBatch BatchUnpacker::unpack(std::string_view& bytes) const {
  CallHeader header{};
  std::memcpy(&header, take_bytes(bytes, sizeof header).data(), sizeof header);
  LoggedBatch call{.split = header.is_validation != 0 ? "val" : "train", .epoch = header.epoch, .step = header.step};
  Shape target_shape = target_.shape;
  target_shape.insert(target_shape.begin(), header.rows);
  set_slot(call.batch, SLUICE_INDICES, take_tensor(bytes, {header.rows}, SLUICE_INT64));
  if (has_boxes_) {
    take_boxes(bytes, header, classes_, call);
  } else {
    set_slot(call.batch, SLUICE_TARGETS, take_tensor(bytes, target_shape, target_.dtype));
    call.outputs.set(output_.c_str(), take_tensor(bytes, {header.rows, header.answer_width}, SLUICE_FLOAT32).get());
  }
  if (header.has_losses != 0) call.outputs.set("loss", take_tensor(bytes, {header.rows}, SLUICE_FLOAT32).get());
  if (header.embedding_width > 0)
    call.outputs.set(SLUICE_EMBEDDING, take_tensor(bytes, {header.rows, header.embedding_width}, SLUICE_FLOAT32).get());
  return call;
}

}  // namespace sluice
