#include "graph.hpp"

#include <sluice/autograd.hpp>
#include <sluice/layers.hpp>

#include <set>

#include "arithmetic.hpp"

namespace exported {

using namespace sluice;

namespace {

Value take_result(const sluice_value& result) {
  if (result.type == SLUICE_VALUE_TENSOR) return {result, Tensor::take(result.as.tensor), {}};
  Value value;
  for (int32_t i = 0; i < result.count; ++i) {
    const bool tensors = result.type == SLUICE_VALUE_TENSORS;
    value.items.push_back(
        take_result(tensors ? result_of(Tensor::take(result.as.tensors[i])) : to_value(result.as.integers[i])));
  }
  if (result.type != SLUICE_VALUE_TENSORS && result.type != SLUICE_VALUE_INTS) value.plain = result;
  return value;
}

/// Says why a lookup in an embedding table has failed, if the data is to blame.
void require_known_tokens(const std::vector<sluice_value>& arguments) {
  const int64_t rows = Tensor::borrow(arguments.at(0).as.tensor).size(0);
  for (const int64_t id : to_vector<int64_t>(Tensor::borrow(arguments.at(1).as.tensor))) {
    if (id < 0 || id >= rows) {
      throw BadInput("the model has an embedding for the numbers 0 to ", rows - 1, ", but got ", id,
                     R"(; use the model's own "tokenizer", and a "max_length" that the model was made for)");
    }
  }
}

}  // namespace

/// Turns arguments into ABI values, and holds the lists that those borrow.
class Graph::Lists {
 public:
  explicit Lists(const std::vector<Value>& values) : values_(values) {}

  sluice_value evaluate(const Argument& argument) {
    std::vector<sluice_value> items;
    if (argument.source) {
      const Value& value = values_[*argument.source];
      if (value.items.empty()) return value.plain;
      for (const Value& item : value.items) items.push_back(item.plain);
    } else if (!argument.is_list) {
      return argument.literal.type == SLUICE_VALUE_STRING ? to_value(argument.string) : argument.literal;
    }
    for (const Argument& item : argument.items) items.push_back(evaluate(item));
    return list_of(items);
  }

 private:
  sluice_value list_of(const std::vector<sluice_value>& items) {
    const auto any = [&](int32_t type) { return std::ranges::count(items, type, &sluice_value::type) > 0; };
    const auto fill = [&](auto& lists, const auto& convert) {
      std::ranges::transform(items, std::back_inserter(lists.emplace_back()), convert);
      return to_value(lists.back());
    };
    if (any(SLUICE_VALUE_TENSOR)) return fill(tensors_, tensor_in);
    if (!any(SLUICE_VALUE_FLOAT)) return fill(integers_, [](const sluice_value& item) { return item.as.integer; });
    return fill(reals_, [](const sluice_value& item) {
      return item.type == SLUICE_VALUE_FLOAT ? item.as.real : static_cast<double>(item.as.integer);
    });
  }

  const std::vector<Value>& values_;
  // Growing these moves the inner vectors, which keeps their elements in place.
  std::vector<std::vector<Tensor>> tensors_;
  std::vector<std::vector<int64_t>> integers_;
  std::vector<std::vector<double>> reals_;
};

Graph::Graph(const Json& graph, size_t given, Device device, std::string_view remedy)
    : device_(device), last_reader_(given + graph.at("nodes").size(), SIZE_MAX) {
  for (const Json& described : graph["nodes"]) {
    Node node{.name = described.at("op"), .layer = described.value("layer", "")};
    if (described.contains("grad")) node.grad_mode = described["grad"].get<bool>();
    for (const Json& argument : described.at("args"))
      node.arguments.push_back(parse_argument(argument, given + nodes_.size()));
    const Json keywords = described.value("kwargs", Json::object());
    for (const auto& keyword : keywords.items()) {
      node.arguments.push_back(parse_argument(keyword.value(), given + nodes_.size()));
      node.arguments.back().name = keyword.key();
    }
    const bool picks = node.name == "getitem" && node.arguments.size() == 2 && node.arguments[0].source;
    if (!picks && !arithmetic().contains(node.name)) {
      try {
        if (!node.name.starts_with("aten::")) throw Error("only ATen's operators can");
        node.op.emplace(node.name.c_str());
      } catch (const Error& error) {
        throw BadInput("the operator ", node.name, " cannot be replayed (", error.what(),
                       "); install the PyTorch version that sluice --version names, then ", remedy);
      }
      const std::string_view schema = node.op->info().schema;
      const bool gives_number = schema.substr(schema.rfind("->")).find("Tensor") == std::string_view::npos &&
                                node.op->info().result_count > 0;
      // Some operators' shapes depend on the data, and a size read from their result would too.
      if (gives_number && (node.name != "aten::sym_size.int" || described.value("data_dependent", false)))
        is_static_ = false;
    }
    nodes_.push_back(std::move(node));
  }
  graph.at("outputs").get_to(outputs_);
  for (const auto& [name, value] : outputs_) last_reader_.at(value) = SIZE_MAX;
  for (size_t value = 0; value < last_reader_.size(); ++value) {
    if (last_reader_[value] != SIZE_MAX) nodes_[last_reader_[value]].last_uses.push_back(value);
  }
}

std::string_view Graph::operator_behind(const std::string& output) const {
  static const std::set<std::string_view> reshaping{"aten::view", "aten::reshape", "aten::squeeze", "aten::squeeze.dim",
                                                    "aten::flatten.using_ints"};
  const size_t given = last_reader_.size() - nodes_.size();
  for (size_t value = outputs_.at(output); value >= given;) {
    const Node& node = nodes_[value - given];
    if (!reshaping.contains(node.name) || node.arguments.empty() || !node.arguments[0].source) return node.name;
    value = *node.arguments[0].source;
  }
  return "";
}

Graph::Argument Graph::parse_argument(const Json& given, size_t defined) {
  Argument argument;
  if (given.is_array()) {
    argument.is_list = true;
    for (const Json& item : given) argument.items.push_back(parse_argument(item, defined));
  } else if (given.is_string()) {
    argument.literal.type = SLUICE_VALUE_STRING;
    argument.string = given;
  } else if (given.is_boolean()) {
    argument.literal = to_value(given.get<bool>());
  } else if (given.is_number()) {
    argument.literal = given.is_number_float() ? to_value(given.get<double>()) : to_value(given.get<int64_t>());
  } else if (given.contains("value")) {
    const size_t source = given["value"];
    if (source >= defined) throw BadInput("a node uses a value that comes after it");
    argument.source = source;
    last_reader_[source] = nodes_.size();
  } else if (given.contains("float")) {  // JSON has no infinity
    argument.literal = to_value(given["float"] == "nan" ? double{NAN} : given["float"] == "inf" ? HUGE_VAL : -HUGE_VAL);
  } else if (given.contains("dtype")) {
    argument.literal = to_value(Dtype{dtype_named(given["dtype"])});
  } else if (given.contains("device")) {  // wherever it was exported, it now runs here
    argument.literal = to_value(device_);
  } else if (!given.is_null()) {
    throw BadInput("the argument ", given.dump(), " cannot be replayed; use a newer Sluice");
  }
  return argument;
}

Value Graph::call(const Node& node, const std::vector<Value>& values) {
  if (node.name == "getitem")
    return values[node.arguments[0].source.value_or(0)].items.at(node.arguments[1].literal.as.integer);
  Lists lists(values);
  std::vector<sluice_value> arguments;
  for (const Argument& argument : node.arguments) {
    arguments.push_back(lists.evaluate(argument));
    arguments.back().name = argument.name.empty() ? nullptr : argument.name.c_str();
  }
  if (!node.op) return {arithmetic().at(node.name)(arguments), {}, {}};

  std::optional<GradMode> mode;
  if (node.grad_mode == false) mode.emplace(false);
  std::vector<sluice_value> results(node.op->info().result_count);
  try {
    node.op->call(arguments, results);
  } catch (const Error&) {
    if (node.name == "aten::embedding") require_known_tokens(arguments);
    throw;
  }
  Value value;
  for (const sluice_value& result : results) value.items.push_back(take_result(result));
  return results.size() == 1 ? std::move(value.items[0]) : std::move(value);
}

std::vector<std::pair<std::string, Tensor>> Graph::run(std::vector<Value> values, const Pass& pass) const {
  values.reserve(last_reader_.size());
  for (const Node& node : nodes_) {
    values.push_back(call(node, values));
    if (!node.layer.empty() && values.back().tensor) pass.layer(node.layer, values.back().tensor);
    for (const size_t done : node.last_uses) values[done] = {};
  }
  std::vector<std::pair<std::string, Tensor>> outputs;
  outputs.reserve(outputs_.size());
  for (const auto& [name, value] : outputs_) outputs.emplace_back(name, values[value].tensor);
  return outputs;
}

}  // namespace exported
