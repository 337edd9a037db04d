// All that differs between kinds of label. Each task has a folder here, and a line in the list in task.cpp.
#pragma once

#include <memory>

#include "tasks/collator.hpp"
#include "tasks/figures.hpp"
#include "tasks/label_map.hpp"
#include "tasks/outputs.hpp"
#include "tasks/parts.hpp"
#include "tasks/ranking.hpp"

namespace sluice {

/// A column of `sluice predict`, with one row for each sample of a batch.
struct Answer {
  std::string name;
  Tensor values;
  /// Makes a row's cell, where that is not just its values.
  std::function<std::string(const Column&, int64_t row)> spell;
};

/// Prints a task's own table for `sluice predict`, a batch at a time.
class PredictionPrinter {
 public:
  struct Request {
    const Labelling& labelling;
    const sluice_dataset_info& dataset;
    std::function<std::string(int64_t index)> id_of;
    std::function<int64_t(int64_t index)> position_of;  ///< in the dataset
    std::string format;
    double least_score;
  };
  virtual ~PredictionPrinter() = default;
  virtual void add(const Batch& batch, const Outputs& outputs) = 0;
  /// False if no sample was added.
  virtual bool finish() = 0;
};

class Pass;

/// How the report lets a person choose a new label.
enum class LabelEntry : uint8_t { impossible, one_class, number, text };

class Task {
 public:
  virtual ~Task() = default;
  virtual const char* name() const = 0;

  // Targets.

  /// The type of target that a dataset must give with each sample, or 0 if it need not give one.
  virtual sluice_dtype target_dtype() const = 0;
  /// Turns the labels of a sample that has just been read into the run's. False if it has no label. [worker]
  virtual bool admit(sluice_sample& sample, const LabelMap& labels) const = 0;
  /// What the model gets as a target, going by a transformed sample.
  virtual ArrayType target_type(const sluice_sample& sample) const { return ArrayType::of(sample.target); }
  /// Refuses a transformed sample that cannot share a batch with the others. [worker]
  virtual void require_fit(const sluice_sample& sample, const Labelling& labelling) const;
  /// Refuses one that would leave the labels behind.
  virtual void require_suitable(const sluice_transform& /*transform*/, const char* /*plugin*/) const {}
  virtual std::unique_ptr<Collator> make_collator(const Labelling& labelling, int64_t capacity) const;
  /// Whether a sample may turn out to have no label only once it has been read and transformed.
  virtual bool has_partial_labels(const Labelling& /*labelling*/) const { return false; }
  /// Classes below this number are the task's own, such as a background, and cannot be ignored.
  virtual int64_t reserved_classes() const { return 0; }
  /// The classes are a tokenizer's tokens, which are too many to list, and none of which stands for no label.
  virtual bool has_vocabulary() const { return false; }
  /// For `sluice check`: a sample as the model gets it, where the data does not show that plainly; else "".
  virtual std::string describe(const sluice_sample& /*sample*/, const Labelling& /*labelling*/) const { return ""; }

  // The loss.

  /// Whether a loss is the mean over all labelled positions, such as tokens, so that each sample counts by its own.
  virtual bool counts_positions() const { return false; }
  /// Sums over a batch's targets on the CPU, such as each class's count, for settings that depend on the whole set.
  virtual std::vector<double> sum_labels(const Tensor& targets, const Labelling& labelling) const = 0;

  // Figures and predictions.

  /// The output that figures are measured on. Empty if the model has none.
  virtual Tensor answers_in(const Outputs& outputs) const = 0;
  /// Those that its meter gives.
  virtual std::vector<FigureName> figure_names(const Labelling& labelling) const = 0;
  virtual std::unique_ptr<Meter> make_meter(const Labelling& labelling, Device device) const = 0;
  /// The answers and the targets for that meter, with a row for each sample. Without answers, nothing is measured.
  virtual std::pair<Tensor, Tensor> to_measure(const Batch& batch, const Outputs& outputs) const {
    return {answers_in(outputs), batch[SLUICE_TARGETS]};
  }
  virtual std::vector<Answer> predict(const Outputs& outputs, const Labelling& labelling,
                                      bool with_probabilities) const = 0;
  /// What `sluice predict` prints by default, where a row for each sample will not do; else "".
  virtual std::string table_name() const { return ""; }
  virtual std::unique_ptr<PredictionPrinter> make_printer(const PredictionPrinter::Request& /*request*/) const {
    return nullptr;
  }

  // Edits.

  /// Reads a label as a person has typed it. Refuses it if a sample has more than can be typed.
  virtual Label parse_label(const std::string& typed, const Labelling& labelling) const;
  /// Whether a sample's label is a few names or numbers, and so fits in a cell.
  virtual bool has_plain_label(const Labelling& /*labelling*/) const { return false; }
  /// The label that a sample's target stands for, if labels are plain.
  virtual Label label_of(const void* /*target*/, const Labelling& /*labelling*/) const { return {}; }
  virtual bool has_instances() const { return false; }
  /// What those are like.
  virtual const Parts& parts() const;

  // Suspects.

  virtual Ranking rank(const Evidence& evidence, const RankingRequest& request) const = 0;
  virtual LabelEntry label_entry(const Labelling& /*labelling*/) const { return LabelEntry::impossible; }
  /// A sample's label for the report, where no signal need have recorded it; else "".
  virtual std::string shown_label(const sluice_sample& /*sample*/) const { return ""; }
  /// What a card shows of a sample or one of its parts, as keys for the task's card.js; empty for the plain input.
  /// With `edits` it is about the sample's labels, as those leave them.
  virtual Json preview(const sluice_sample& sample, std::optional<int64_t> instance, const Curation* edits) const;

  // Samples from elsewhere than a dataset.

  /// Takes the targets and the answers of a call of Recorder.log off `bytes`, for a batch that has its indices.
  virtual void unpack_logged(std::string_view& bytes, const Labelling& labelling, const char* output,
                             int64_t answer_width, Batch& batch, Outputs& outputs) const;
  /// For `sluice validate`: gives a made-up picture a part of that class, and makes the outputs from a class map.
  virtual void make_up_part(sluice_sample& /*sample*/, const int64_t* /*label*/, Random& /*random*/) const {}
  virtual void make_up_outputs(const Pass& pass, const Tensor& logits) const;
};

/// Null for SLUICE_UNLABELLED, and for a code that this host does not know.
const Task* find_task(int32_t code);

/// Each task's table_name.
std::vector<std::string> all_table_names();

// For a sample of any task, or of none.

/// Gives it the frame that its dataset has left out.
void complete_frame(sluice_sample& sample);
/// A target that varies keeps its length, for a placeholder to take.
void drop_labels(sluice_sample& sample);
uint64_t hash_of_labels(const sluice_sample& sample);

/// The output named `usual`, or else the one named `other`. Refuses a model that has neither.
Tensor require_answers(const Outputs& outputs, const char* usual, const char* other);

}  // namespace sluice
