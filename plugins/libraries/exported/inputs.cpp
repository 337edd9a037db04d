#include "inputs.hpp"

#include <sluice/functions.hpp>

namespace exported {

using namespace sluice;

namespace {

bool is_floating(sluice_dtype dtype) { return dtype <= SLUICE_BFLOAT16; }

std::vector<std::string> input_names(const sluice_data_view& data) {
  std::vector<std::string> names;
  for (const sluice_input& input : std::span(data.inputs, data.input_count)) names.emplace_back(input.name);
  return names;
}

/// Where the module and the data have one input each, names do not matter.
int64_t source_of(const std::string& name, bool is_only_input, const sluice_data_view& data) {
  if (is_only_input && data.input_count <= 1) return 0;
  const std::vector<std::string> names = input_names(data);
  if (const auto found = std::ranges::find(names, name); found != names.end()) return found - names.begin();
  if (names.empty()) {
    throw BadInput(
        "it was exported with several inputs, but the data has one; export it with one, or choose another dataset");
  }
  throw BadInput(
      name.empty() ? "it was exported with one input without a name" : text("it needs the input \"", name, '"'),
      ", but the data has ", names, "; export it with a dict of examples under those names");
}

/// Each sample's, in one of the data's inputs.
std::vector<int64_t> lengths_in(const Pass& pass, int64_t input) {
  const Tensor all = slot(*pass.raw().batch, SLUICE_INPUT_LENGTHS);
  std::vector<int64_t> lengths(all.size(0));
  for (int64_t row = 0; row < all.size(0); ++row) lengths[row] = all.data<int64_t>()[(row * all.size(1)) + input];
  return lengths;
}

}  // namespace

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

Inputs::Inputs(const Json& described, const sluice_run& run) : device_(run.device), data_(*run.data) {
  const sluice_data_view& data = *run.data;
  const auto is_targets = [&](const Json& entry) {
    return entry.contains("name") ? entry["name"] == "targets" : &entry != &described.at(0);
  };
  const std::vector<std::string> names = input_names(data);
  const auto is_named = [](const char* name) {
    return [=](const Json& entry) { return entry.value("name", "") == name; };
  };
  const bool makes_mask = std::ranges::count(names, "attention_mask") == 0 &&
                          std::any_of(described.begin(), described.end(), is_named("attention_mask")) &&
                          std::any_of(described.begin(), described.end(), is_named("input_ids"));
  const auto input_count =
      std::ssize(described) - std::count_if(described.begin(), described.end(), is_targets) - (makes_mask ? 1 : 0);
  if (input_count == 0) throw std::logic_error("it has no input");
  for (const Json& entry : described) {
    Input input{.name = entry.value("name", ""),
                .dtype = dtype_named(entry.at("dtype")),
                .shape = entry.at("shape").get<Shape>()};
    if (entry.contains("lengths")) input.lengths = entry["lengths"].get<std::pair<int64_t, int64_t>>();
    input.is_boxes = is_targets(entry) && data.task == SLUICE_DETECTION;
    if (input.is_boxes) {
      if (input.shape.size() != 2 || input.shape[1] != 5 || !is_floating(input.dtype)) {
        throw BadInput("it was exported for targets of ", dtype_name(input.dtype), input.shape,
                       ", but boxes are float32[rows, 5]; export it with an example such as torch.zeros(2, 128, 5)");
      }
    } else if (is_targets(entry)) {
      input.fit(data.target);
    } else {
      input.is_made_mask = makes_mask && input.name == "attention_mask";
      const int64_t source = source_of(input.is_made_mask ? "input_ids" : input.name, input_count == 1, data);
      input.source = source;
      input.varies = data.input_count > 0 && data.inputs[source].varies != 0;
      input.fit(data.input_count > 0 ? data.input_types[source] : data.input);
      if (input.varies) {
        input.padding = {.value = entry.value("padding", input.is_made_mask ? 0 : data.inputs[source].padding),
                         .is_left = entry.value("padding_side", "right") == "left",
                         .least_length = input.lengths->first};
      }
    }
    inputs_.push_back(std::move(input));
  }
  for (int64_t index = 0; index < data.input_count; ++index) {
    // A causal model never looks at the padding after a chat.
    if (data.task == SLUICE_CHAT && names[index] == "attention_mask") continue;
    if (run.rank == 0 && std::ranges::none_of(inputs_, [&](const Input& input) { return input.source == index; }))
      warn("the model does not take the data's input \"", data.inputs[index].name, "\", which is left unused");
  }
}

void Inputs::Input::fit(const sluice_array& data) {
  std::string what = source ? "inputs" : "targets";
  if (source && !name.empty()) what = text("the input \"", name, '"');
  if (varies && !lengths) {
    throw BadInput("it was exported for ", what, " of one length, but the data's varies; export it with a dict of ",
                   "named examples longer than 1, from a module whose layers take any length");
  }
  const Shape given(data.shape, data.shape + data.rank);
  const Shape example = shape;
  const bool has_length = lengths && given.size() == shape.size();
  if (has_length) shape.at(0) = given[0];
  const bool flattens = shape.size() == 1 && element_count(given) == shape[0];
  const bool suits = varies ? given == shape : without_ones(given) == without_ones(shape) || flattens;
  if (!suits || (!is_floating(dtype) && is_floating(data.dtype))) {
    throw BadInput("it was exported for ", what, " of ", dtype_name(dtype), example, ", but the data has ",
                   dtype_name(data.dtype), given,
                   "; export it with an example like the data, or change the dataset's size");
  }
  if (has_length && !varies) check_length(given[0]);
}

void Inputs::Input::check_length(int64_t length) const {
  const auto [least, most] = lengths.value_or(std::pair(length, length));
  if (length > most) {
    throw BadInput("the input \"", name, "\" has a length of ", length, ", but the model takes at most ", most,
                   "; shorten the samples, for text by setting the dataset's max_length to ", most);
  }
  if (length < least && !varies) {
    throw BadInput("the input \"", name, "\" has a length of ", length, ", but the model takes at least ", least,
                   "; pad the samples that are shorter, or leave them out");
  }
}

Tensor Inputs::Input::convert(const Tensor& batch) const {
  if (varies) {
    check_length(batch.size(1));
    return to(batch, dtype);
  }
  Shape full{batch.size(0)};
  std::ranges::copy(shape, std::back_inserter(full));
  return to(batch.shape() == full ? batch : reshape(batch, full), dtype);
}

Tensor Inputs::Input::padded_boxes(const Pass& pass) const {
  const Tensor inputs = pass.inputs();
  const Tensor given = pass.targets();
  const int64_t rows = given ? given.size(1) : 0;
  if (rows > shape[0]) {
    throw BadInput("the model was exported for up to ", shape[0], " rows of boxes, but a batch has ", rows,
                   "; export it with example targets of at least that many");
  }
  const Tensor all = zeros({inputs.size(0), shape[0], 5}, dtype, inputs.device());
  call<"aten::fill_.Scalar">(call<"aten::select.int">(all, 2, 4), -1);
  return given ? cat({to(given, dtype), call<"aten::narrow">(all, 1, rows, shape[0] - rows)}, 1) : all;
}

std::vector<bool> Inputs::is_targets() const {
  std::vector<bool> answers;
  answers.reserve(inputs_.size());
  for (const Input& input : inputs_) answers.push_back(!input.source);
  return answers;
}

std::vector<InputType> Inputs::types() const {
  std::vector<InputType> types;
  for (const Input& input : inputs_) {
    InputType& type = types.emplace_back(input.source.value_or(-1), input.dtype, input.shape);
    if (!input.varies) continue;
    type.shape[0] = -1;
    type.least_length = input.padding.least_length;
    if (!input.padding.is_left) type.padding = input.padding.value;
  }
  return types;
}

Tensor Inputs::as_in_batch(const Tensor& embedding, const Pass& pass) const {
  const auto first =
      std::ranges::find_if(inputs_, [](const Input& input) { return input.source == 0 && input.varies; });
  if (first == inputs_.end()) return embedding;
  return first->padding.undo(embedding, pass.inputs().size(1), lengths_in(pass, 0), uploads_);
}

std::vector<Tensor> Inputs::of(const Pass& pass) const {
  std::vector<Tensor> tensors;
  for (const Input& input : inputs_) {
    Tensor batch = input.is_boxes ? input.padded_boxes(pass)
                   : input.source ? pass.input(*input.source)
                                  : pass.targets();
    if (!batch) batch = zeros({pass.inputs().size(0), element_count(input.shape)}, input.dtype, device_);
    batch = input.convert(input.is_made_mask ? call<"aten::ones_like">(batch) : batch);
    if (input.varies) {
      const double given = input.is_made_mask ? 1 : data_.inputs[*input.source].padding;
      batch = input.padding.apply(batch, given, lengths_in(pass, *input.source), uploads_);
    }
    tensors.push_back(batch);
  }
  return tensors;
}

}  // namespace exported
