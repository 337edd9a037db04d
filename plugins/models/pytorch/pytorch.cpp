#include <sluice/losses.hpp>

#include "graph.hpp"

namespace {

using namespace sluice;
using exported::Json;

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

bool is_floating(sluice_dtype dtype) { return dtype <= SLUICE_BFLOAT16; }

/// One of the module's inputs, as it was exported.
struct Input {
  sluice_dtype dtype;
  Shape shape;  ///< of one sample

  Input(const Json& described, const sluice_array& data, const char* what)
      : dtype(exported::dtype_named(described.at("dtype"))), shape(described.at("shape").get<Shape>()) {
    const Shape given(data.shape, data.shape + data.rank);
    const bool flattens = shape.size() == 1 && element_count(given) == shape[0];
    if ((without_ones(given) == without_ones(shape) || flattens) && (is_floating(dtype) || !is_floating(data.dtype)))
      return;
    throw BadInput("it was exported for ", what, " of ", dtype_name(dtype), shape, ", but the data has ",
                   dtype_name(data.dtype), given,
                   "; export it with an example like the data, or change the dataset's size");
  }

  exported::Value operator()(const Tensor& batch) const {
    Shape full{batch.size(0)};
    std::ranges::copy(shape, std::back_inserter(full));
    const Tensor fitted = to(batch.shape() == full ? batch : reshape(batch, full), dtype);
    return {to_value(fitted), fitted, {}};
  }
};

class Pytorch : public Model {
 public:
  explicit Pytorch(const Context& context)
      : data_(*context.run().data), device_(context.run().device), loss_(context.string("loss")) {
    const std::string path = context.string("path");
    within(path, [&] {
      try {
        load_archive(context, exported::Archive(path));
      } catch (const std::logic_error& error) {
        throw BadInput("its graph is damaged (", error.what(), "); export it again");
      } catch (const Json::exception& error) {
        throw BadInput("its graph is damaged (", error.what(), "); export it again");
      }
    });
    loss_name = loss_.c_str();
  }

  void forward(const Pass& pass) const {
    const Tensor inputs = pass.inputs();
    const Tensor targets = pass.targets();
    std::vector<exported::Value> given = state_;
    given.push_back(inputs_[0](inputs));
    if (inputs_.size() == 2) {
      const Input& target = inputs_[1];
      given.push_back(
          target(targets ? targets : zeros({inputs.size(0), element_count(target.shape)}, target.dtype, device_)));
    }
    // Tracing assumes two samples or more, so a batch of one has graphs of its own wherever they differ.
    const std::string mode = pass.training() ? "train" : "eval";
    const auto single = inputs.size(0) == 1 ? graphs_.find(mode + "_single") : graphs_.end();
    for (const auto& [name, tensor] :
         (single != graphs_.end() ? single->second : graphs_.at(mode)).run(std::move(given), pass)) {
      if (name == "loss") {
        if (targets && loss_ == "module") pass.output("loss", own_loss(tensor, targets));
      } else if (name == "output") {
        answer(pass, tensor, targets);
      } else {
        pass.output(name.c_str(), tensor);
      }
    }
  }

 private:
  /// Only a loss for each position lets those without a label be left out here. Otherwise the module must do it.
  static Tensor own_loss(const Tensor& losses, const Tensor& targets) {
    const bool per_position = without_ones(losses.shape()) == without_ones(targets.shape());
    return per_position ? mean_over_labelled(losses, targets) : mean_per_sample(losses);
  }

  void answer(const Pass& pass, const Tensor& output, const Tensor& targets) const {
    const bool regression = data_.task == SLUICE_REGRESSION;
    Tensor logits = output;
    if (loss_ == "binary" && !regression) {  // as two classes, so that every signal understands it
      Shape shape{output.size(0), 1};
      shape.insert(shape.end(), data_.target.shape, data_.target.shape + data_.target.rank);
      logits = cat({call<"aten::zeros_like">(reshape(output, shape)), reshape(output, shape)}, 1);
    } else if (classes_last_) {
      logits = call<"aten::movedim.int">(output, -1, 1);
    }
    pass.output(regression ? "prediction" : "logits", logits);
    if (!targets || loss_ == "module") return;
    if (loss_ == "cross_entropy") {
      pass.output("loss", cross_entropy(logits, targets));
    } else if (loss_ == "binary") {
      pass.output("loss", binary_cross_entropy(output, targets));
    } else {
      pass.output("loss", squared_error(output, regression ? to(targets, output.dtype()) : targets));
    }
  }

  void load_archive(const Context& context, const exported::Archive& archive) {
    const Json& model = archive.model();
    const std::map<std::string, int32_t> roles{{"trainable", SLUICE_TRAINABLE},
                                               {"frozen", SLUICE_FROZEN},
                                               {"buffer", SLUICE_BUFFER},
                                               {"transient", SLUICE_TRANSIENT}};
    for (const Json& entry : model.at("tensors")) {
      Tensor tensor = archive.tensor(entry);
      for (const Json& name : entry.at("names")) tensor = declare(context, name, tensor, roles.at(entry.at("role")));
      tensor = to(tensor, device_);  // a constant has no name
      state_.push_back({to_value(tensor), tensor, {}});
    }
    inputs_.emplace_back(model.at("inputs").at(0), data_.input, "inputs");
    if (model["inputs"].size() == 2) inputs_.emplace_back(model["inputs"][1], data_.target, "targets");
    is_static = true;
    for (const auto& graph : model.at("graphs").items()) {
      is_static &= graphs_.try_emplace(graph.key(), graph.value(), state_.size() + inputs_.size(), device_)
                       .first->second.is_static();
    }
    choose_loss(graphs_.at("train").has_output("loss"), model.at("output_shape"));
    if (!graphs_.contains("eval")) throw BadInput("it has no graph for evaluation; export it again");
  }

  void check_logits(int64_t classes) const {
    if (const std::string_view last = graphs_.at("train").operator_behind("output");
        last == "aten::sigmoid" || last == "aten::softmax.int") {
      throw BadInput("it ends in ", last,
                     ", which the loss would apply a second time; export it without that last layer");
    }
    if (classes > data_.class_count)
      warn("the model has ", classes, " outputs, but the data only ", data_.class_count,
           " classes; is its last layer the right one?");
  }

  /// `output` is the shape of one sample's output, or null if the module returns only a loss.
  void choose_loss(bool has_own, const Json& output) {
    const Shape target(data_.target.shape, data_.target.shape + data_.target.rank);
    const Shape shape = output.is_null() ? Shape() : output.get<Shape>();
    const bool like_target = !output.is_null() && without_ones(shape) == without_ones(target);
    const bool regression = data_.task == SLUICE_REGRESSION;
    if (loss_ == "auto")
      loss_ = has_own                                 ? "module"
              : regression                            ? "squared_error"
              : like_target && data_.class_count == 2 ? "binary"
                                                      : "cross_entropy";
    if (loss_ == "mse") loss_ = "squared_error";
    if (loss_ == "module" && !has_own) {
      throw BadInput(
          "it has no loss of its own; export a module whose forward(inputs, targets) returns one per sample");
    }
    const bool one_more = shape.size() == target.size() + 1;
    const bool classes_first = one_more && std::equal(target.begin(), target.end(), shape.begin() + 1);
    classes_last_ =
        !regression && one_more && !classes_first && std::equal(target.begin(), target.end(), shape.begin());
    const int64_t classes = classes_first ? shape.front() : classes_last_ ? shape.back() : 0;
    const bool fits = loss_ == "cross_entropy"
                          ? !regression && classes >= data_.class_count
                          : loss_ == "module" || (like_target && (loss_ != "binary" || data_.class_count <= 2));
    if (fits) {
      if (loss_ == "cross_entropy" || loss_ == "binary") check_logits(classes);
      return;
    }
    throw BadInput("its output of ", shape, " per sample does not suit the loss \"", loss_, "\" on ",
                   regression ? text("targets of ", target) : text(data_.class_count, " classes"),
                   "; change the last layer, or \"loss\"");
  }

  sluice_data_view data_;
  Device device_;
  std::string loss_;
  bool classes_last_ = false;
  std::vector<exported::Value> state_;
  std::vector<Input> inputs_;
  std::map<std::string, exported::Graph> graphs_;
};

}  // namespace

SLUICE_PLUGIN(Pytorch, .name = "pytorch", .help = "A model written in Python and saved with sluice.export",
              .options = {{"path", SLUICE_VALUE_PATH, nullptr, "The exported file"},
                          {"loss", SLUICE_VALUE_STRING, R"("auto")",
                           "auto takes the module's own if it has one, else what suits the data", 0, 0,
                           "auto|cross_entropy|binary|squared_error|mse|module"}})
