// One node of a graph, with its own copy of all that the ABI's struct points at.
#pragma once

#include <list>
#include <sluice/graph.hpp>

#include "libtorch/operators.hpp"

namespace sluice {

class OwnArguments {
 public:
  OwnArguments() = default;
  OwnArguments(const OwnArguments&) = delete;
  OwnArguments& operator=(const OwnArguments&) = delete;
  ~OwnArguments() = default;

  /// Drops the keyword, and makes a literal of a list of literal integers.
  void add(const sluice_argument& given) { arguments_.push_back(copy(given, 0)); }
  std::span<const sluice_argument> all() const { return arguments_; }

 private:
  sluice_argument copy(const sluice_argument& given, int depth);
  sluice_value copy(const sluice_value& literal);

  std::vector<sluice_argument> arguments_;
  std::list<std::vector<sluice_argument>> lists_;
  std::list<std::vector<int64_t>> integers_;
  std::list<std::vector<double>> reals_;
  std::list<std::string> strings_;
};

struct Node {
  enum class Kind : uint8_t { input, constant, call, item, arithmetic, output };

  /// Refuses what could not be run.
  explicit Node(const sluice_node& given);

  bool draws_random_numbers() const;
  /// The nodes whose values it writes to.
  std::vector<int64_t> written() const;
  /// The same without running statistics, which no schema declares.
  std::vector<int64_t> written_openly() const;
  /// The nodes with whose values its own may share memory.
  std::vector<int64_t> aliased() const;

  std::string name;
  std::string label;
  Kind kind;
  Tensor tensor;
  const sluice_operator* op = nullptr;
  OwnArguments arguments;
  std::vector<int64_t> sources;
  std::vector<int64_t> readers;
  sluice_node shown{};

 private:
  void take_arguments_in_order(std::span<const sluice_argument> given);
  /// Whether one of the arguments with these names is the literal zero or false.
  bool is_switched_off(std::initializer_list<std::string_view> switches) const;
  std::vector<int64_t> sources_where(const std::function<bool(const backend::OperatorParameter&)>& holds) const;

  std::vector<backend::OperatorParameter> parameters_;
};

}  // namespace sluice
