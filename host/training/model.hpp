// The model plugin and the tensors that it has declared.
#pragma once

#include <deque>
#include <functional>
#include <set>
#include <sluice/batch.hpp>

#include "graph/recording.hpp"
#include "plugins/instance.hpp"
#include "tasks/outputs.hpp"

namespace sluice {

class Listeners;

struct Parameter {
  std::string name;
  std::string layer;
  int32_t role;
  Tensor tensor;
  std::vector<std::string> tied_names;
};

class HostedModel {
 public:
  HostedModel(const PluginChoice& choice, const sluice_run& run);

  const Instance& instance() const { return instance_; }
  const sluice_model_view& view() const { return view_; }
  /// Buffers too.
  const std::deque<Parameter>& parameters() const { return parameters_; }
  std::vector<Tensor> tensors_with(std::initializer_list<int32_t> roles) const;
  bool is_adapter() const { return (table_.flags & SLUICE_MODEL_ADAPTER) != 0; }
  /// Writes what the model's own library loads, with the weights in that file. It replaces `folder`.
  void write_folder(const fs::path& weights, const fs::path& folder) const;
  /// The forward seam's default.
  sluice_forward_seam plain_forward() {
    return sized<sluice_forward_seam>(this, callback<&HostedModel::replay_or_call>);
  }

  /// Runs a pass through `seam`, and checks that a labelled batch got a loss for each sample.
  Outputs forward(const sluice_forward_seam& seam, const Batch& batch, bool training, Listeners* listeners) const;

 private:
  void declare(const char* name, int32_t role, sluice_tensor* initial, sluice_tensor** declared);
  void call_plugin(const sluice_pass* pass) const;
  void replay_or_call(const sluice_pass* pass);
  /// Undoes what `work` does to buffers and to the random state, if the pass is a rehearsal.
  void undoing_rehearsal(const sluice_pass& pass, const std::function<void()>& work) const;

  /// Set during a pass whose operator calls signals hear of.
  mutable std::function<void(const sluice_batch&, const std::function<void()>&)> emit_calls_;
  Device device_;
  std::string options_;
  std::deque<Parameter> parameters_;
  std::set<std::string> names_;
  sluice_model_builder builder_ = sized<sluice_model_builder>(this, callback<&HostedModel::declare>);
  Instance instance_;
  sluice_model table_;
  sluice_model shown_table_{};  ///< leads through call_plugin, so that a rehearsal is undone whoever makes the call
  std::deque<sluice_parameter> described_;
  std::vector<const sluice_parameter*> pointers_;
  sluice_model_view view_{};
  Recordings recordings_{view_, sized<sluice_forward_seam>(this, callback<&HostedModel::call_plugin>)};
};

}  // namespace sluice
