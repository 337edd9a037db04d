// The "sluice.operators" table: operators by name, through the operator seam, to ATen's dispatcher.
#include <ATen/core/dispatch/Dispatcher.h>

#include <atomic>
#include <deque>
#include <map>
#include <mutex>

#include "arguments.hpp"

struct sluice_operator {
  sluice_operator(std::string full_name, const c10::OperatorHandle& found)
      : name(std::move(full_name)), schema(toString(found.schema())), handle(found) {
    for (const c10::Argument& argument : handle.schema().arguments()) {
      const bool written = argument.alias_info() != nullptr && argument.alias_info()->isWrite();
      if (written) info.written |= uint64_t{1} << arguments.size();
      arguments.emplace_back(argument);
    }
    info.argument_count = static_cast<int32_t>(arguments.size());
    info.result_count = static_cast<int32_t>(handle.schema().returns().size());
  }

  std::string name;
  std::string schema;
  c10::OperatorHandle handle;
  std::deque<sluice::backend::Argument> arguments;
  sluice_operator_info info = sluice::sized<sluice_operator_info>(name.c_str(), schema.c_str());
  mutable sluice_kernel kernel{};
  mutable std::atomic<uint64_t> bound_in = 0;
};

namespace sluice::backend {
namespace {

constexpr int max_arguments = 32;

std::mutex mutex;
const sluice_operator_seam* operator_seam = nullptr;
/// Plugins keep operator handles from run to run, so each handle notices when the seam has changed.
std::atomic<uint64_t> generation = 1;

sluice_status dispatch(void* self, const sluice_value* arguments, sluice_value* results) {
  const auto& op = *static_cast<const sluice_operator*>(self);
  return guard_aten([&] {
    torch::jit::Stack stack;
    stack.reserve(std::max(op.info.argument_count, op.info.result_count));
    for (const Argument& argument : op.arguments) stack.push_back(argument.convert(*arguments++));
    op.handle.callBoxed(stack);
    thread_local ResultLists lists;
    lists.integers.clear();
    lists.tensors.clear();
    for (c10::IValue& result : stack) *results++ = to_result(result, lists);
  });
}

const sluice_kernel& kernel_of(const sluice_operator& op) {
  if (op.bound_in != generation) {
    const std::scoped_lock lock(mutex);
    if (op.bound_in != generation) {
      op.kernel = {const_cast<sluice_operator*>(&op), dispatch};
      if (operator_seam != nullptr) check(operator_seam->bind(operator_seam->self, &op.info, &op.kernel));
      op.bound_in = generation.load();
    }
  }
  return op.kernel;
}

[[noreturn]] void refuse_name(const std::string& name, const std::string& base) {
  std::vector<std::string> overloads;
  for (const c10::OperatorName& known : c10::Dispatcher::singleton().getAllOpNames()) {
    if (known.name == base) overloads.push_back(toString(known));
  }
  throw Error("LibTorch has no operator named \"", name, "\"",
              overloads.empty() ? text("; names look like \"aten::add.Tensor\"") : text("; it has ", overloads));
}

sluice_status resolve(const char* full_name, const sluice_operator** op) {
  return guard_aten([&] {
    static auto& resolved = *new std::map<std::string, sluice_operator>;  // outlives plugins' static destructors
    const std::string name = full_name;
    const std::scoped_lock lock(mutex);
    if (!resolved.contains(name)) {
      const size_t dot = name.find('.');
      const std::string base = name.substr(0, dot);
      const std::string overload = dot == std::string::npos ? "" : name.substr(dot + 1);
      const auto found = c10::Dispatcher::singleton().findSchema({base, overload == "default" ? "" : overload});
      if (!found) refuse_name(name, base);
      if (found->schema().arguments().size() > max_arguments) throw Error(name, " has too many arguments");
      resolved.try_emplace(name, name, *found);
    }
    *op = &resolved.at(name);
  });
}

void complete(const sluice_operator& op, std::span<const sluice_value> given, sluice_value* all) {
  if (std::ssize(given) > op.info.argument_count) throw Error("too many arguments");
  uint64_t present = 0;
  for (size_t i = 0; i < given.size(); ++i) {
    size_t place = i;
    if (given[i].name != nullptr) {
      place = std::ranges::find(op.arguments, given[i].name, &Argument::name) - op.arguments.begin();
      if (place == op.arguments.size()) throw Error("there is no argument \"", given[i].name, "\"");
    }
    if (((present >> place) & 1U) != 0) throw Error("argument \"", op.arguments[place].name(), "\" is given twice");
    present |= uint64_t{1} << place;
    all[place] = given[i];
  }
  for (size_t i = 0; i < op.arguments.size(); ++i) {
    if (((present >> i) & 1U) != 0) continue;
    const auto& fallback = op.arguments[i].fallback();
    if (!fallback) throw Error("argument \"", op.arguments[i].name(), "\" is missing");
    all[i] = *fallback;
  }
}

sluice_status call(const sluice_operator* op, const sluice_value* given, int32_t count, sluice_value* results,
                   int32_t result_count) {
  return guard([&] {
    std::array<sluice_value, max_arguments> arguments;
    std::array<std::array<int64_t, 6>, max_arguments> lists;
    within(op->schema, [&] {
      if (result_count != op->info.result_count) throw Error("it returns ", op->info.result_count, " values");
      complete(*op, {given, static_cast<size_t>(count)}, arguments.data());
      for (int32_t i = 0; i < op->info.argument_count; ++i) op->arguments[i].admit(arguments[i], lists[i]);
    });
    const sluice_kernel& kernel = kernel_of(*op);
    within(op->name, [&] { check(kernel.call(kernel.self, arguments.data(), results)); });
  });
}

}  // namespace

const sluice_operators& operator_table() {
  static const auto table =
      sized<sluice_operators>(resolve, +[](const sluice_operator* op) { return &op->info; }, call);
  return table;
}

void bind_operators(const sluice_operator_seam* bound) {
  const std::scoped_lock lock(mutex);
  operator_seam = bound;
  ++generation;
}

}  // namespace sluice::backend
