// One call of Recorder.log, as sdk/python/sluice/calls.py packs it.
#pragma once

#include <sluice/batch.hpp>

#include "tasks/labelling.hpp"
#include "tasks/outputs.hpp"

namespace sluice {

struct LoggedBatch {
  const char* split = nullptr;
  int64_t epoch = 0;
  int64_t step = 0;
  Batch batch;
  Outputs outputs;
};

class BatchUnpacker {
 public:
  /// `output` names the model's answers, and `loss` is the one to compute for a call that gives none.
  BatchUnpacker(const Labelling& labelling, std::string output, const std::string& loss);
  /// Takes the first call off `bytes`.
  LoggedBatch next(std::string_view& bytes) const;

 private:
  ArrayType target_;
  std::string output_;
  Tensor (*loss_)(const Tensor& answers, const Tensor& targets);
};

}  // namespace sluice
