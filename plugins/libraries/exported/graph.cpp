#include "graph.hpp"

#include <list>
#include <set>

#include "next_tokens.hpp"

namespace exported {

using namespace sluice;

namespace {

/// Turns one node's arguments into the ABI's, which borrow from the JSON and from this.
class ArgumentReader {
 public:
  explicit ArgumentReader(Device device) : device_(device) {}

  sluice_argument read(const Json& given, bool is_item = false) {
    if (given.is_array() && !is_item) {
      std::vector<sluice_argument>& items = lists_.emplace_back();
      for (const Json& item : given) items.push_back(read(item, true));
      return {.source = SLUICE_LIST, .items = items.data(), .item_count = std::ssize(items)};
    }
    if (given.is_null()) return literal(none);
    if (given.is_string()) return literal(given.get_ref<const std::string&>());
    if (given.is_boolean()) return literal(given.get<bool>());
    if (given.is_number())
      return given.is_number_float() ? literal(given.get<double>()) : literal(given.get<int64_t>());
    if (given.contains("value") && given["value"] >= 0) return value_of(given["value"]);
    if (given.contains("float"))  // JSON has no infinity
      return literal(given["float"] == "nan" ? double{NAN} : given["float"] == "inf" ? HUGE_VAL : -HUGE_VAL);
    if (given.contains("dtype")) return literal(Dtype{dtype_named(given["dtype"])});
    if (given.contains("device")) return literal(device_);  // wherever it was exported, it now runs here
    throw BadInput(given.is_array() ? "a list within a list" : "the argument " + given.dump(),
                   " cannot be replayed; use a newer Sluice");
  }

 private:
  Device device_;
  std::list<std::vector<sluice_argument>> lists_;
};

/// Some operators' shapes depend on the data, and a size read from their result would too.
bool reads_a_number(const std::string& name, const Json& described) {
  if (!name.starts_with("aten::")) return false;
  const sluice_operator_info& op = Operator(name.c_str()).info();
  const std::string_view schema = op.schema;
  const bool gives_number =
      schema.substr(schema.rfind("->")).find("Tensor") == std::string_view::npos && op.result_count > 0;
  return gives_number && (name != "aten::sym_size.int" || described.value("data_dependent", false));
}

struct CollectedOutputs {
  const sluice_pass& outer;
  std::vector<std::pair<std::string, Tensor>> all;

  void output(const char* name, sluice_tensor* tensor) { all.emplace_back(name, Tensor::borrow(tensor)); }
  void layer(const char* name, sluice_tensor* activation) const { check(outer.layer(outer.self, name, activation)); }
};

}  // namespace

Graph::Graph(const Json& graph, const Given& given, bool is_for_one_sample, Device device, std::string_view remedy) {
  for (const Tensor& tensor : given.state) graph_.add_constant(tensor);
  for (size_t number = 0; number < given.is_targets.size(); ++number) add_input(given, number, is_for_one_sample);
  for (const Json& described : graph.at("nodes")) add(described, device, remedy);
  graph.at("outputs").get_to(outputs_);
  for (const auto& [name, node] : outputs_) {
    if (node < 0 || node >= graph_.size()) throw std::logic_error(text("no node gives the output ", name));
  }
  if (given.predicts_tokens) {
    outputs_ = add_next_token_loss(graph_, outputs_.at("output"), given.types.at(0), is_for_one_sample);
  } else if (!has_output("embedding") && (has_output("output") || has_output("loss"))) {
    const int64_t end = outputs_.at(has_output("output") ? "output" : "loss");
    const std::optional<int64_t> found = find_embedding(graph_, end, given.reads_tokens);
    if (found) outputs_["embedding"] = *found;
    found_embedding_ = found.has_value();
  }
  for (const auto& [name, node] : outputs_) graph_.add_output(name.c_str(), node);
}

void Graph::add_input(const Given& given, size_t number, bool is_for_one_sample) {
  Shape shape{is_for_one_sample ? 1 : -1};
  std::vector<sluice_argument> arguments;
  if (!given.types.empty()) {
    const InputType& type = given.types[number];
    shape.insert(shape.end(), type.shape.begin(), type.shape.end());
    arguments = {literal(type.source), literal(Dtype{type.dtype}), literal(shape)};
    if (type.padding) arguments.insert(arguments.end(), {literal(*type.padding), literal(type.least_length)});
  }
  graph_.add(given.is_targets[number] ? "targets" : "input", arguments);
}

void Graph::add(const Json& described, Device device, std::string_view remedy) {
  std::string name = described.at("op");
  // It was traced on the CPU. Where a device's kernel answers with other strides, as attention does, there is no view.
  if (device != cpu && (name == "aten::view" || name == "aten::_unsafe_view")) name = "aten::reshape";
  ArgumentReader reader(device);
  std::vector<sluice_argument> arguments;
  for (const Json& argument : described.at("args")) arguments.push_back(reader.read(argument));
  const Json keywords = described.value("kwargs", Json::object());
  for (const auto& [keyword, argument] : keywords.get_ref<const Json::object_t&>())
    arguments.emplace_back(reader.read(argument)).literal.name = keyword.c_str();
  const std::string layer = described.value("layer", "");
  const uint32_t flags = described.value("grad", true) ? 0 : SLUICE_NODE_NO_GRADIENTS;
  try {
    const bool is_the_hosts = name == "input" || name == "targets" || name == "constant" || name == "output";
    if (is_the_hosts || (name.find("::") != std::string::npos && !name.starts_with("aten::")))
      throw Error("only ATen's operators can");
    if (name.starts_with("aten::from_file") || name.starts_with("aten::save"))
      throw BadInput("the operator ", name, " opens a file, which a model may not; keep its values in a buffer");
    graph_.add(name.c_str(), arguments, layer.empty() ? nullptr : layer.c_str(), flags);
  } catch (const BadInput&) {
    throw;
  } catch (const Error& error) {
    throw BadInput("the operator ", name, " cannot be replayed (", error.what(),
                   "); install the PyTorch version that sluice --version names, then ", remedy);
  }
  if (reads_a_number(name, described)) is_static_ = false;
}

std::string_view Graph::operator_behind(const std::string& output) const {
  static const std::set<std::string_view> reshaping{"aten::view", "aten::reshape", "aten::squeeze", "aten::squeeze.dim",
                                                    "aten::flatten.using_ints"};
  int64_t node = outputs_.at(output);
  while (reshaping.contains(graph_.name(node)) && graph_[node].arguments[0].source >= 0)
    node = graph_[node].arguments[0].source;
  return graph_.name(node);
}

std::vector<std::pair<std::string, Tensor>> Graph::run(const std::vector<Tensor>& inputs, const Pass& pass) const {
  CollectedOutputs outputs{pass.raw(), {}};
  sluice_pass inner = pass.raw();
  inner.self = &outputs;
  inner.output = callback<&CollectedOutputs::output>;
  if (inner.layer != nullptr) inner.layer = callback<&CollectedOutputs::layer>;
  graph_.run(inputs, inner);
  return std::move(outputs.all);
}

}  // namespace exported
