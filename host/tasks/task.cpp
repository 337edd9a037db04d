#include "tasks/task.hpp"

#include <sluice/boxes.hpp>
#include <sluice/losses.hpp>

#include "files/digest.hpp"
#include "tasks/chat/chat.hpp"
#include "tasks/classification/classification.hpp"
#include "tasks/detection/detection.hpp"
#include "tasks/logged_bytes.hpp"
#include "tasks/multi_label/multi_label.hpp"
#include "tasks/regression/regression.hpp"
#include "tasks/segmentation/segmentation.hpp"
#include "tasks/tags/tags.hpp"

namespace sluice {
namespace {

const std::map<int32_t, const Task*>& tasks() {
  static const std::map<int32_t, const Task*> all{
      {SLUICE_CLASSIFICATION, &classification_task()},
      {SLUICE_REGRESSION, &regression_task()},
      {SLUICE_SEGMENTATION, &segmentation_task()},
      {SLUICE_MULTI_LABEL, &multi_label_task()},
      {SLUICE_DETECTION, &detection_task()},
      {SLUICE_TAGS, &tags_task()},
      {SLUICE_CHAT, &chat_task()},
  };
  return all;
}

}  // namespace

const Task* find_task(int32_t code) { return tasks().contains(code) ? tasks().at(code) : nullptr; }

const Task& Labelling::task() const {
  const Task* found = task_code == SLUICE_UNLABELLED ? &custom_task() : find_task(task_code);
  if (found == nullptr) throw BadInput("this run has a task that this Sluice does not know; use a newer Sluice");
  return *found;
}

void Task::require_fit(const sluice_sample& sample, const Labelling& labelling) const {
  if (sample.target.dtype != 0 && !labelling.target.describes(sample.target))
    throw BadInput("its target has the shape ", shape_of(sample.target), ", not ", labelling.target.shape);
}

std::unique_ptr<Collator> Task::make_collator(const Labelling& labelling, int64_t capacity) const {
  return std::make_unique<Collator>(labelling.target, capacity);
}

Label Task::parse_label(const std::string& /*typed*/, const Labelling& /*labelling*/) const {
  throw BadInput("relabel needs one label per sample; discard it instead");
}

const Parts& Task::parts() const {
  static const Parts plain;
  return plain;
}

Json Task::preview(const sluice_sample& /*sample*/, std::optional<int64_t> /*instance*/,
                   const Curation* /*edits*/) const {
  return Json::object();
}

void Task::unpack_logged(std::string_view& bytes, const Labelling& labelling, const char* output, int64_t answer_width,
                         Batch& batch, Outputs& outputs) const {
  Shape shape = labelling.target.shape;
  shape.insert(shape.begin(), batch.size());
  set_slot(batch, SLUICE_TARGETS, take_tensor(bytes, shape, labelling.target.dtype));
  outputs.set(output, take_tensor(bytes, {batch.size(), answer_width}, SLUICE_FLOAT32).get());
}

void Task::make_up_outputs(const Pass& pass, const Tensor& logits) const {
  pass.output("logits", logits);
  pass.output("loss", cross_entropy(logits, pass.targets()));
}

std::vector<std::string> all_table_names() {
  std::vector<std::string> names;
  for (const auto& [code, task] : tasks()) names.push_back(task->table_name());
  std::erase(names, "");
  return names;
}

void complete_frame(sluice_sample& sample) {
  if (sample.frame.photo_width == 0 && sample.input.rank >= 2)
    set_frame(sample, input_area(sample).right, input_area(sample).bottom);
}

void drop_labels(sluice_sample& sample) {
  sample.target = {.shape = {sample.target.shape[0]}};
  sample.masks = {};
  sample.box_count = 0;
}

uint64_t hash_of_labels(const sluice_sample& sample) {
  uint64_t hash = 0;
  const auto add = [&](const void* data, size_t bytes) {
    hash = hash_of({static_cast<const char*>(data), bytes}, hash);
  };
  add(sample.target.data, bytes_of(sample.target));
  if (sample.masks.dtype != 0) {
    add(sample.masks.data, bytes_of(sample.masks));
    add(sample.instance_ids, sample.masks.shape[0] * sizeof(int64_t));
    add(sample.instance_classes, sample.masks.shape[0] * sizeof(int64_t));
  }
  if (sample.box_count > 0) add(sample.boxes, sample.box_count * sizeof(sluice_box));
  return hash;
}

Tensor require_answers(const Outputs& outputs, const char* usual, const char* other) {
  if (Tensor answers = outputs[usual]) return answers;
  if (Tensor answers = outputs[other]) return answers;
  throw BadInput("the model has no output named \"", usual, "\", so there is nothing to predict; add one");
}

}  // namespace sluice
