// The runs that `sluice audit` makes of photos, boxes, texts and tables. Each returns the whole answer.
#pragma once

#include "proposal.hpp"

namespace audit {

struct Recipe {
  Json model;
  int64_t epochs;
  int64_t batch_size;
  double rate;
  Json transforms;  ///< or null
  bool in_bfloat16 = false;
};

/// `train` and `val` are whole datasets, and `val` may be null.
inline std::string answer(const Proposal& proposal, const Recipe& recipe, const Json& train, const Json& val) {
  Json data{{"train", train}};
  // Leaks are among the findings, so even the worst must not stop the run.
  if (!val.is_null()) data.update({{"val", val}, {"allow_overlap", true}});
  data.update({{"batch_size", recipe.batch_size}, {"unreadable", "skip"}});
  if (!recipe.transforms.is_null()) data["transforms"] = recipe.transforms;
  Json config{{"epochs", recipe.epochs},
              {"model", recipe.model},
              {"data", data},
              {"optimizer", {{"name", "adamw"}, {"lr", recipe.rate}}},
              {"schedule", "linear"}};
  if (proposal.is_regression) config["loss"] = {{"standardize", true}, {"huber", 1.5}};
  const char* of_task = proposal.is_regression ? "regression" : "classification";
  config["signals"] = {"loss", proposal.fit == Fit::boxes ? "boxes" : of_task, "embedding"};
  config["optimizations"] = recipe.in_bfloat16 ? Json::array({"all", "mixed_precision"}) : Json("all");
  const Json whole{
      {"fit", proposal.fit}, {"notes", proposal.notes}, {"giveaways", proposal.giveaways}, {"config", config}};
  return whole.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// With the proposal's dataset at each of its paths.
inline std::string answer(const Proposal& proposal, const Recipe& recipe) {
  const auto dataset_at = [&](const std::string& path) {
    Json dataset{{"plugin", proposal.dataset["plugin"]}, {"path", path}};
    dataset.update(proposal.dataset);
    return dataset;
  };
  Json val = proposal.val.empty() ? Json() : dataset_at(proposal.val);
  if (!proposal.val_split.empty()) val["split"] = proposal.val_split;
  if (!proposal.val_images.empty()) val["images"] = proposal.val_images;
  return answer(proposal, recipe, dataset_at(proposal.train), val);
}

/// How many operations an audit aims to stay within: two or three minutes' worth.
inline double budget(const Request& request) { return request.has_accelerator ? 1e15 : 8e12 * request.cores; }

/// Enough epochs for about `steps` updates, from `least` to `most`.
inline int64_t epochs_for(int64_t steps, int64_t count, int64_t batch_size, int64_t least, double most) {
  const int64_t wanted = ((steps * batch_size) + count - 1) / count;
  return std::max(least, std::min(wanted, static_cast<int64_t>(most)));
}

inline Recipe from_scratch(const Json& model, int64_t count) {
  const int64_t batch_size = count < 2000 ? 32 : count < 200000 ? 128 : 512;
  return {model, epochs_for(1500, count, batch_size, 10, 60), batch_size, 0.002};
}

/// Only a head is trained, and one pass gives every sample's embedding.
inline Json frozen(const std::string& name) { return {{"plugin", "pretrained"}, {"name", name}, {"freeze", true}}; }

/// That has been measured for the default models on a CPU. Where it would be emulated, mixed_precision stands aside.
inline bool holds_in_bfloat16(const Request& request) { return request.model.empty() && !request.has_accelerator; }

inline std::string for_photos(const Request& request, Proposal proposal) {
  if (request.model_is_plugin) {
    proposal.dataset["size"] = {32, 32};
    return answer(proposal, from_scratch(request.model, proposal.count));
  }
  // DINOv2-small has 22 million weights, and makes a token of each 14 by 14 pixels.
  const auto operations_at = [](int64_t side) { return 44e6 * static_cast<double>(side * side) / (14 * 14); };
  int64_t side = 224;
  for (const int64_t smaller : {168, 126, 98}) {
    if (operations_at(side) * static_cast<double>(proposal.count) > budget(request)) side = smaller;
  }
  if (request.model.empty()) proposal.dataset["size"] = {side, side};
  const std::string name = request.model.empty() ? "facebook/dinov2-small" : request.model;
  Json model = frozen(name);
  model["normalize_features"] = true;
  // Each epoch decodes the photos again, so a small set gets its steps from small batches.
  const int64_t batch_size = proposal.count < 2000 ? 8 : proposal.count < 4000 ? 16 : 32;
  return answer(
      proposal,
      {model, epochs_for(250, proposal.count, batch_size, 1, 5), batch_size, 0.002, {}, holds_in_bfloat16(request)});
}

/// `train` and `val` are whole datasets, and `val` may be null.
inline std::string for_boxes(const Request& request, const Proposal& proposal, const Json& train, const Json& val) {
  // A step of ResNet-18 and the head, for each pixel.
  const auto epochs_at = [&](int64_t side) {
    return 2 * budget(request) / (2.8e5 * static_cast<double>(side * side * proposal.count));
  };
  int64_t side = 640;
  for (const int64_t smaller : {512, 384, 320, 256}) {
    if (epochs_at(side) < 8) side = smaller;
  }
  const Json detector{{"plugin", "detector"},
                      {"backbone", request.model.empty() ? "timm/resnet18.a1_in1k" : request.model}};
  const Recipe recipe{
      .model = request.model_is_plugin ? Json(request.model) : detector,
      .epochs = epochs_for(800, proposal.count, 8, 4, std::min(epochs_at(side), 60.0)),
      .batch_size = 8,
      .rate = 0.001,
      .transforms = Json::array({{{"plugin", "letterbox"}, {"size", {side, side}}}, {{"plugin", "flip"}}})};
  return answer(proposal, recipe, train, val);
}

struct TextSurvey {
  double share_beyond_ascii = 0;
};

inline std::string for_texts(const Request& request, Proposal proposal, const TextSurvey& texts) {
  constexpr int64_t most_tokens = 256;
  proposal.dataset["max_length"] = most_tokens;
  if (request.model_is_plugin) return answer(proposal, from_scratch(request.model, proposal.count));
  const bool is_english = texts.share_beyond_ascii < 0.02;
  const std::string usual = is_english ? "sentence-transformers/all-MiniLM-L6-v2"
                                       : "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";
  Json model = frozen(request.model.empty() ? usual : request.model);
  model["own_pooling"] = true;
  // frozen_cache makes the epochs after the first nearly free, so the head gets the steps that it needs to converge.
  return answer(proposal,
                {model, epochs_for(1000, proposal.count, 32, 1, 20), 32, 0.002, {}, holds_in_bfloat16(request)});
}

inline std::string for_rows(const Request& request, const Proposal& proposal) {
  if (!request.model.empty() && !request.model_is_plugin) {
    throw sluice::BadInput(proposal.train,
                           ": is a table of values, which a pretrained model cannot read; leave --model "
                           "out, or name the column of texts with --text, or that of photos with --file");
  }
  if (request.model_is_plugin) return answer(proposal, from_scratch(request.model, proposal.count));
  Recipe recipe = from_scratch({{"plugin", "mlp"}, {"hidden", {128, 64}}}, proposal.count);
  // So small a network converges in these steps only at a high rate, and larger batches bear a higher one.
  recipe.rate = recipe.batch_size > 32 ? 0.01 : 0.005;
  return answer(proposal, recipe);
}

}  // namespace audit
