// Runs a module that has scores for each token on data that has a tag for each word. See sluice/tags.h.
#pragma once

#include "graphs.hpp"
#include "inputs.hpp"

namespace exported {

class Tagger {
 public:
  /// `output` is the shape of one example's output.
  Tagger(const sluice_run& run, const Json& output);
  void forward(const sluice::Pass& pass, const Graphs& graphs, const Inputs& inputs) const;

 private:
  /// The inputs, with a row for each window. Empty if no sentence has several.
  sluice::Batch as_windows(const sluice_batch& batch) const;

  const sluice_data_view& data_;
  mutable batches::Uploads uploads_;
};

}  // namespace exported
