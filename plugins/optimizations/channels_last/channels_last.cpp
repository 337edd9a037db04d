#include <set>
#include <sluice/listener.hpp>

#include "kernels/conv2d.hpp"
#include "reordering.hpp"

namespace {

using namespace sluice;
using layout::Reordering;

/// Set while this thread is in a forward pass, but not inside the calls that a kernel makes.
thread_local Reordering* current_pass = nullptr;

class InPass {
 public:
  explicit InPass(Reordering* pass) : before_(std::exchange(current_pass, pass)) {}
  InPass(const InPass&) = delete;
  InPass& operator=(const InPass&) = delete;
  ~InPass() { current_pass = before_; }

 private:
  Reordering* before_;
};

/// After the pass, signals read weights, gradients and outputs that may be channels-last. They write to none, so a copy
/// serves where a view is impossible.
void view_or_copy(const KernelCall& call) {
  const Tensor x = call.tensor(0);
  if (x && !x.is_contiguous()) {
    call.results[0] = result_of(sluice::call<"aten::reshape">(x, call.arguments[1]));
  } else {
    call.fall_back();
  }
}

class ChannelsLast : public Kernels {
 public:
  explicit ChannelsLast(const Context& context)
      : taken_(Counter::of_taken(context)),
        not_images_(Counter::of_passed_on(context, "input that is not a batch of images")),
        out_of_reach_(Counter::of_passed_on(context, "the model calls no convolution by name, as in the native tier")) {
    for (const sluice_parameter* parameter : parameters(context.run())) {
      const Tensor tensor = Tensor::borrow(parameter->tensor);
      if (tensor.rank() == 4 && std::string_view(parameter->name).ends_with("weight")) filters_.push_back(tensor);
    }
    if (inactive_if(context, filters_.empty(), "no convolutions")) return;
    for (const Tensor& filter : filters_) call_all<"aten::set_data">(filter, kernels::channels_last(detach(filter)));
    substitute(context, [this](std::string_view name) { return kernel_for(name); }, SLUICE_ORDER_LAYOUT);
    wrap(context, SLUICE_SEAM_FORWARD, sized<sluice_forward_seam>(this, callback<&ChannelsLast::forward>), next_,
         SLUICE_ORDER_LAYOUT);
  }

 private:
  Kernel kernel_for(std::string_view name) {
    static const std::set<std::string_view> convolutions{"aten::conv2d.padding", "aten::convolution",
                                                         "aten::conv_transpose2d.input"};
    const bool convolves = kernels::conv2d::is_convolution(name) || convolutions.contains(name);
    const bool carries = layout::works_in_any_layout(name);
    const bool views = name == "aten::view" || name == "aten::_unsafe_view";
    return [=, this](const KernelCall& call) {
      Reordering* pass = current_pass;
      const InPass inside_a_kernel(nullptr);
      if (pass == nullptr && views) {
        view_or_copy(call);
      } else if (pass == nullptr) {
        call.fall_back();
      } else if (convolves) {
        convolve(*pass, call);
      } else if (carries) {
        pass->carry(call);
      } else {
        pass->call_in_usual_layout(call);
      }
    };
  }

  void convolve(Reordering& pass, const KernelCall& call) {
    has_seen_convolution_ = true;
    const auto has_rank_4 = [&](int argument) { return call.tensor(argument) && call.tensor(argument).rank() == 4; };
    if (has_rank_4(0) && has_rank_4(1)) {
      taken_.add();
      pass.convolve(call);
    } else {
      not_images_.add();
      pass.call_in_usual_layout(call);
    }
  }

  void forward(const sluice_pass* pass) {
    Reordering reordering(filters_);
    // A model that calls LibTorch itself would meet the filters' layout unguarded.
    if (!has_seen_convolution_) reordering.restore_filters();
    const InPass scope(&reordering);
    check(next_->forward(next_->self, pass));
    if (!has_seen_convolution_) out_of_reach_.add();
  }

  Counter taken_;
  Counter not_images_;
  Counter out_of_reach_;
  std::vector<Tensor> filters_;
  bool has_seen_convolution_ = false;
  const sluice_forward_seam* next_ = nullptr;
};

}  // namespace

SLUICE_PLUGIN(ChannelsLast, .name = "channels_last",
              .help = "Keeps images and convolution weights in the layout that their kernels want",
              .accuracy = SLUICE_WITHIN_ROUNDING)
