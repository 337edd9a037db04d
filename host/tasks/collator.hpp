// Gathering samples' targets into a batch.
#pragma once

#include <sluice/batch.hpp>
#include <sluice/operator.hpp>

#include "tasks/curation.hpp"
#include "tasks/labelling.hpp"

namespace sluice {

/// A tensor that is filled one sample at a time.
class Stack {
 public:
  Stack(const ArrayType& type, int64_t capacity) {
    Shape shape{capacity};
    for (const int64_t extent : type.shape) shape.push_back(extent);
    tensor_ = Tensor::empty(shape, type.dtype);
    row_bytes_ = tensor_.bytes() / capacity;
    next_ = static_cast<char*>(tensor_.data());
  }
  void* add() { return std::exchange(next_, next_ + row_bytes_); }
  void* add(const void* row) { return std::memcpy(add(), row, row_bytes_); }
  void add_zeros() { std::memset(add(), 0, row_bytes_); }
  void take_back() { next_ -= row_bytes_; }
  Tensor first(int64_t rows) const {
    return rows == tensor_.size(0) ? tensor_ : call<"aten::narrow">(tensor_, 0, 0, rows);
  }

 private:
  Tensor tensor_;
  size_t row_bytes_;
  char* next_;
};

/// The instances of a batch that signals record rows for.
class InstanceList {
 public:
  void add(const sluice_sample& sample, int64_t row, int64_t id, int64_t label) {
    ids_.push_back(id);
    classes_.push_back(label);
    rows_.push_back(row);
    indices_.push_back(sample.index);
  }
  int64_t count() const { return std::ssize(ids_); }
  /// Without any, their slots stay empty.
  void put_in(Batch& batch) const {
    if (ids_.empty()) return;
    set_slot(batch, SLUICE_INSTANCE_IDS, Tensor::copy_of(ids_));
    set_slot(batch, SLUICE_INSTANCE_CLASSES, Tensor::copy_of(classes_));
    set_slot(batch, SLUICE_INSTANCE_SAMPLES, Tensor::copy_of(rows_));
    set_slot(batch, SLUICE_INSTANCE_INDICES, Tensor::copy_of(indices_));
  }

 private:
  std::vector<int64_t> ids_;
  std::vector<int64_t> classes_;
  std::vector<int64_t> rows_;
  std::vector<int64_t> indices_;
};

/// As it is, it stacks each sample's target. A task whose targets take more than that derives from it.
class Collator {
 public:
  Collator(const ArrayType& target, int64_t capacity) : targets_(target, capacity) {}
  virtual ~Collator() = default;

  /// Adds the sample as the batch's row `row`, unless it turns out to have no label at all.
  virtual bool add(const sluice_sample& sample, int64_t /*row*/, const Curation& /*curation*/) {
    targets_.add(sample.target.data);
    return true;
  }
  /// For a sample without a label, in a batch that is only predicted on.
  virtual void add_placeholder() { targets_.add_zeros(); }
  virtual void put_in(Batch& batch, int64_t rows) const { set_slot(batch, SLUICE_TARGETS, targets_.first(rows)); }
  /// For each sample that gets a row, labelled or not: what else is needed to make sense of the model's answers.
  virtual void add_context(const sluice_sample& /*sample*/) {}
  virtual void put_context_in(Batch& /*batch*/) const {}

 protected:
  Stack targets_;
};

/// Whether any of these classes is not SLUICE_NO_LABEL.
inline bool has_any_label(const int64_t* classes, int64_t count) {
  return std::any_of(classes, classes + count, [](int64_t label) { return label != SLUICE_NO_LABEL; });
}

}  // namespace sluice
