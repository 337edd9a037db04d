#include "module.hpp"

#include <sluice/losses.hpp>

#include "next_tokens.hpp"

namespace exported {

using namespace sluice;

namespace {

/// Only a loss for each position lets those without a label be left out here. Otherwise the module must do it.
Tensor own_loss(const Tensor& losses, const Tensor& targets) {
  const bool per_position = without_ones(losses.shape()) == without_ones(targets.shape());
  return per_position ? mean_over_labelled(losses, targets) : mean_per_sample(losses);
}

}  // namespace

Module::Module(const Context& context, const Source& source) : data_(*context.run().data), loss_(source.loss) {
  within(source.path, [&] {
    try {
      load(context, source);
    } catch (const std::logic_error& error) {
      throw BadInput("its graph is damaged (", error.what(), "); ", source.remedy);
    } catch (const Json::exception& error) {
      throw BadInput("its graph is damaged (", error.what(), "); ", source.remedy);
    }
  });
  loss_name = name_of_loss();
  runs_graphs = true;
  takes_named_inputs = data_.input_count > 0;
}

void Module::load(const Context& context, const Source& source) {
  const Archive archive(source.path, source.remedy);
  const Json& model = archive.model();
  const Given given{.is_targets = inputs_.emplace(model.at("inputs"), context.run()).is_targets(),
                    .reads_tokens = data_.input.dtype == SLUICE_INT64 && data_.input.rank == 1,
                    .types = inputs_->types(),
                    .predicts_tokens = data_.task == SLUICE_CHAT};
  if (given.predicts_tokens) require_language_model(given, model.at("output_shape"));
  is_static = graphs_.emplace(context, archive, given, source.initial, source.remedy).is_static();
  if (data_.task == SLUICE_TAGS) return load_tagger(context.run(), model.at("output_shape"));
  if (given.predicts_tokens) {
    loss_ = "next_token";
    takes_varying_targets = true;
    return;
  }
  if (data_.task == SLUICE_DETECTION) {
    require_detector();
    loss_ = "module";
  }
  choose_loss(graphs_->for_training().has_output("loss"), model.at("output_shape"));
}

void Module::load_tagger(const sluice_run& run, const Json& output) {
  if (loss_ != "auto" && loss_ != "cross_entropy") throw BadInput("tags take the cross-entropy; remove \"loss\"");
  tagger_.emplace(run, output);
  check_logits(output.back());
  loss_ = "cross_entropy";
  is_static = false;
  takes_varying_targets = true;
}

void Module::require_language_model(const Given& given, const Json& output) const {
  if (loss_ != "auto" && loss_ != "cross_entropy") throw BadInput("chats take the cross-entropy; remove \"loss\"");
  if (output.size() != 2 || std::ranges::count(given.is_targets, true) > 0) {
    throw BadInput(
        "for chats, its forward(input_ids) must return logits of [samples, tokens, vocabulary], and take no targets");
  }
}

void Module::require_detector() const {
  const Graph& graph = graphs_->for_training();
  if (graph.has_output("loss") && graph.has_output("boxes") && graph.has_output("scores") &&
      !graph.has_output("output")) {
    if (loss_ != "auto" && loss_ != "module") throw BadInput("a detector has its own loss; remove \"loss\"");
    return;
  }
  throw BadInput(
      R"(for boxes, its forward(images, targets) must return a dict of "loss", "boxes" and "scores", without "logits")");
}

void Module::forward(const Pass& pass) const {
  if (tagger_) return tagger_->forward(pass, *graphs_, *inputs_);
  const Graph& graph = graphs_->for_pass(pass);
  if (data_.task == SLUICE_CHAT) {
    predict_next_tokens(graph, inputs_->of(pass), pass);
    return;
  }
  for (const auto& [name, tensor] : graph.run(inputs_->of(pass), pass)) {
    if (name == "loss") {
      if (pass.targets() && loss_ == "module") pass.output("loss", own_loss(tensor, pass.targets()));
    } else if (name == "output") {
      answer(pass, tensor);
    } else if (name == "box_loss" && pass.targets() && tensor.rank() == 2 && tensor.size(1) > pass.targets().size(1)) {
      pass.output("box_loss", call<"aten::narrow">(tensor, 1, 0, pass.targets().size(1)));  // it got more padding
    } else if (name == "embedding" && graph.found_embedding()) {
      // A head may work on something other than a row for each sample.
      if (tensor && tensor.rank() > 1 && tensor.size(0) == pass.inputs().size(0))
        pass.output("embedding", inputs_->as_in_batch(tensor, pass));
    } else if (name == "embedding" && tensor) {
      pass.output("embedding", inputs_->as_in_batch(tensor, pass));
    } else {
      pass.output(name.c_str(), tensor);
    }
  }
}

void Module::answer(const Pass& pass, const Tensor& output) const {
  const bool regression = data_.task == SLUICE_REGRESSION;
  Tensor logits = output;
  if (data_.task == SLUICE_MULTI_LABEL) {
    if (output.rank() != 2) logits = reshape(output, {output.size(0), -1});
  } else if (loss_ == "binary" && !regression) {  // as two classes, so that every signal understands it
    Shape shape{output.size(0), 1};
    shape.insert(shape.end(), data_.target.shape, data_.target.shape + data_.target.rank);
    logits = cat({call<"aten::zeros_like">(reshape(output, shape)), reshape(output, shape)}, 1);
  } else if (classes_last_) {
    logits = call<"aten::movedim.int">(output, -1, 1);
  }
  pass.output(regression ? "prediction" : "logits", logits);
  const Tensor targets = pass.targets();
  if (!targets || loss_ == "module") return;
  if (loss_ == "cross_entropy") {
    pass.output("loss", cross_entropy(logits, targets));
  } else if (loss_ == "binary") {
    pass.output("loss", binary_cross_entropy(output, targets));
  } else {
    pass.output("loss", squared_error(output, regression ? to(targets, output.dtype()) : targets));
  }
}

const char* Module::name_of_loss() const {
  if (loss_ != "binary" || data_.task == SLUICE_REGRESSION) return loss_.c_str();
  // For two classes it is the cross-entropy of the two logits that `answer` hands over.
  return data_.task == SLUICE_MULTI_LABEL ? "binary_cross_entropy" : "cross_entropy";
}

void Module::check_logits(int64_t classes) const {
  if (const std::string_view last = graphs_->for_training().operator_behind("output");
      last == "aten::sigmoid" || last == "aten::softmax.int") {
    throw BadInput("it ends in ", last,
                   ", which the loss would apply a second time; export it without that last layer");
  }
  if (classes > data_.class_count)
    warn("the model has ", classes, " outputs, but the data only ", data_.class_count,
         " classes; is its last layer the right one?");
}

std::string Module::suitable_loss(bool like_target) const {
  if (data_.task == SLUICE_REGRESSION) return "squared_error";
  if (data_.task == SLUICE_MULTI_LABEL || (like_target && data_.class_count == 2)) return "binary";
  return "cross_entropy";
}

void Module::choose_loss(bool has_own, const Json& output) {
  const Shape target(data_.target.shape, data_.target.shape + data_.target.rank);
  const Shape shape = output.is_null() ? Shape() : output.get<Shape>();
  const bool like_target = !output.is_null() && without_ones(shape) == without_ones(target);
  const bool regression = data_.task == SLUICE_REGRESSION;
  const bool multi_label = data_.task == SLUICE_MULTI_LABEL;
  const bool has_classes = !regression && !multi_label;
  if (loss_ == "auto") loss_ = has_own ? "module" : suitable_loss(like_target);
  if (loss_ == "mse") loss_ = "squared_error";
  if (loss_ == "binary_cross_entropy") loss_ = "binary";
  if (loss_ == "module" && !has_own)
    throw BadInput("it has no loss of its own; export a module whose forward(inputs, targets) returns one per sample");
  const bool one_more = shape.size() == target.size() + 1;
  const bool classes_first = one_more && std::equal(target.begin(), target.end(), shape.begin() + 1);
  classes_last_ = has_classes && one_more && !classes_first && std::equal(target.begin(), target.end(), shape.begin());
  const int64_t classes = classes_first ? shape.front() : classes_last_ ? shape.back() : 0;

  bool fits = like_target;
  if (loss_ == "module") fits = true;
  if (loss_ == "cross_entropy") fits = has_classes && classes >= data_.class_count;
  if (loss_ == "binary") fits = like_target && (multi_label || data_.class_count <= 2);
  if (!fits) {
    throw BadInput("its output of ", shape, " per sample does not suit the loss \"", loss_, "\" on ",
                   regression ? text("targets of ", target) : text(data_.class_count, " classes"),
                   multi_label ? ", of which a sample may have several" : "", "; change the last layer, or \"loss\"");
  }
  if (loss_ == "cross_entropy" || loss_ == "binary") check_logits(classes);
}

}  // namespace exported
