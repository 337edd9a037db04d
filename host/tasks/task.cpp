#include "tasks/task.hpp"

#include "tasks/classification/classification.hpp"
#include "tasks/detection/detection.hpp"
#include "tasks/multi_label/multi_label.hpp"
#include "tasks/regression/regression.hpp"
#include "tasks/segmentation/segmentation.hpp"

namespace sluice {
namespace {

const std::map<int32_t, const Task*>& tasks() {
  static const std::map<int32_t, const Task*> all{
      {SLUICE_CLASSIFICATION, &classification_task()}, {SLUICE_REGRESSION, &regression_task()},
      {SLUICE_SEGMENTATION, &segmentation_task()},     {SLUICE_MULTI_LABEL, &multi_label_task()},
      {SLUICE_DETECTION, &detection_task()},
  };
  return all;
}

}  // namespace

const Task* find_task(int32_t code) { return tasks().contains(code) ? tasks().at(code) : nullptr; }

const Task& Labelling::task() const {
  const Task* found = find_task(task_code);
  if (found == nullptr) throw BadInput("this run has a task that this Sluice does not know; use a newer Sluice");
  return *found;
}

std::vector<std::string> all_score_names() {
  std::vector<std::string> names{"loss"};
  for (const auto& [code, task] : tasks()) std::ranges::copy(task->score_names(), std::back_inserter(names));
  return names;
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

Tensor require_answers(const Outputs& outputs, const char* usual, const char* other) {
  if (Tensor answers = outputs[usual]) return answers;
  if (Tensor answers = outputs[other]) return answers;
  throw BadInput("the model has no output named \"", usual, "\", so there is nothing to predict; add one");
}

}  // namespace sluice
