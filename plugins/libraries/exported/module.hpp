// A model that replays an exported module, and adds the loss.
#pragma once

#include "graphs.hpp"
#include "inputs.hpp"
#include "tagger.hpp"

namespace exported {

class Module : public sluice::Model {
 public:
  struct Source {
    std::string path;
    std::string loss;         ///< one of the pytorch plugin's choices
    std::string remedy;       ///< what the user should do about a file that cannot be used
    Graphs::Initial initial;  ///< optional
  };

  Module(const sluice::Context& context, const Source& source);
  void forward(const sluice::Pass& pass) const;

 private:
  void load(const sluice::Context& context, const Source& source);
  std::string suitable_loss(bool like_target) const;
  /// `output` is the shape of one sample's output, or null if the module returns only a loss.
  void choose_loss(bool has_own, const Json& output);
  void load_tagger(const sluice_run& run, const Json& output);
  void require_language_model(const Given& given, const Json& output) const;
  void require_detector() const;
  void check_logits(int64_t classes) const;
  const char* name_of_loss() const;
  void answer(const sluice::Pass& pass, const sluice::Tensor& output) const;

  sluice_data_view data_;
  std::string loss_;
  bool classes_last_ = false;
  std::optional<Inputs> inputs_;
  std::optional<Graphs> graphs_;
  std::optional<Tagger> tagger_;
};

}  // namespace exported
