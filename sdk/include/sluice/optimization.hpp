// Writing an optimization: bind seams in the constructor, as in
//   replace(context, SLUICE_SEAM_FLUSH, sized<sluice_flush_seam>(this, callback<&Mine::flush>));
#pragma once

#include <atomic>
#include <deque>
#include <functional>

#include "operator.hpp"
#include "plugin.hpp"

namespace sluice {

/// Counts calls for the run's summary. Keep one as a member for those that the plugin takes, and one for each reason to
/// pass a call on.
class Counter {
 public:
  static Counter of_taken(const Context& context) { return {context, nullptr}; }
  static Counter of_passed_on(const Context& context, const char* reason) { return {context, reason}; }
  void add(int64_t calls = 1) const { std::atomic_ref(*count_).fetch_add(calls, std::memory_order_relaxed); }

 private:
  Counter(const Context& context, const char* reason)
      : count_(context.raw().seams->counter(context.raw().seams->self, reason)) {}
  int64_t* count_;
};

struct Optimization {
  static constexpr int32_t kind = SLUICE_KIND_OPTIMIZATION;
  struct Table {};
  template <class Plugin>
  static Table make_table(const Optimization& /*optimization*/) {
    return {};
  }

  template <class Seam>
  static void replace(const Context& context, const char* seam, const Seam& table) {
    const sluice_seam_binder& binder = *context.raw().seams;
    check(binder.replace(binder.self, seam, &table));
  }

  /// `next` must be a member: the host fills it in before the first step.
  template <class Seam>
  static void wrap(const Context& context, const char* seam, const Seam& table, const Seam*& next, int32_t order = 0) {
    const sluice_seam_binder& binder = *context.raw().seams;
    check(binder.wrap(binder.self, seam, &table, order, reinterpret_cast<const void**>(&next)));
  }

  /// Returns `cannot_help`, having told the host why if it is true.
  static bool inactive_if(const Context& context, bool cannot_help, const char* reason) {
    const sluice_seam_binder& binder = *context.raw().seams;
    if (cannot_help) binder.inactive(binder.self, reason);
    return cannot_help;
  }
  static bool needs_accelerator(const Context& context) {
    return inactive_if(context, context.run().device.type == SLUICE_CPU, "no accelerator");
  }
  static bool needs_cpu(const Context& context) {
    return inactive_if(context, context.run().device.type != SLUICE_CPU, "only for the CPU");
  }
};

/// One call of an operator, with every argument present and in the schema's order.
struct KernelCall {
  const sluice_operator_info& op;
  const sluice_value* arguments;
  sluice_value* results;
  sluice_kernel fallback;

  Tensor tensor(int index) const { return tensor_in(arguments[index]); }
  /// Runs what would have run without this plugin, on the same or on other arguments.
  void fall_back(const sluice_value* others = nullptr) const {
    check(fallback.call(fallback.self, others != nullptr ? others : arguments, results));
  }
};

/// A base for optimizations that put their own kernels in front of some operators.
class Kernels : public Optimization {
 public:
  using Kernel = std::function<void(const KernelCall&)>;
  /// Returns the kernel for an operator's name, or an empty one to leave that operator alone.
  using Choice = std::function<Kernel(std::string_view)>;

 protected:
  void substitute(const Context& context, Choice choice, int32_t order = 0) {
    choice_ = std::move(choice);
    wrap(context, SLUICE_SEAM_OPERATOR, sized<sluice_operator_seam>(this, callback<&Kernels::bind>), next_, order);
  }
  void substitute(const Context& context, const char* name, const Kernel& kernel, int32_t order = 0) {
    substitute(context, [=](std::string_view asked) { return asked == name ? kernel : Kernel(); }, order);
  }

 private:
  struct Binding {
    const sluice_operator_info* op;
    Kernel kernel;
    sluice_kernel fallback;
    void call(const sluice_value* arguments, sluice_value* results) const {
      kernel({*op, arguments, results, fallback});
    }
  };

  void bind(const sluice_operator_info* op, sluice_kernel* bound) {
    check(next_->bind(next_->self, op, bound));
    if (Kernel kernel = choice_(op->name)) {
      bindings_.push_back({op, std::move(kernel), *bound});
      *bound = {&bindings_.back(), callback<&Binding::call>};
    }
  }

  Choice choice_;
  const sluice_operator_seam* next_ = nullptr;
  std::deque<Binding> bindings_;
};

}  // namespace sluice
