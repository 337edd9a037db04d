#include <set>
#include <sluice/functions.hpp>
#include <sluice/optimization.hpp>

#include "kernels/conv2d.hpp"

namespace {

using namespace sluice;

constexpr int64_t usual_length = 32;
constexpr std::string_view linear = "aten::linear";
constexpr std::string_view conv2d = "aten::conv2d";
constexpr std::string_view attention = "aten::scaled_dot_product_attention";

/// Calls the operator with its tensors of type `from` converted to `dtype`, among the first `count` arguments.
void call_converted(const KernelCall& call, sluice_dtype from, sluice_dtype dtype, int32_t count = INT32_MAX) {
  const auto has_type = [&](const Tensor& tensor) { return tensor && tensor.dtype() == from; };
  const auto may_change = [&](const sluice_value& argument) {
    if (argument.type != SLUICE_VALUE_TENSORS) return has_type(tensor_in(argument));
    return std::ranges::any_of(borrow_all(argument.as.tensors, argument.count), has_type);
  };
  // Most calls of a small model change nothing, and its step would feel the copies below.
  if (std::none_of(call.arguments, call.arguments + call.op.argument_count, may_change)) {
    call.fall_back();
    return;
  }
  std::vector arguments(call.arguments, call.arguments + call.op.argument_count);
  std::vector<Tensor> converted;
  std::deque<std::vector<Tensor>> lists;
  for (sluice_value& argument : std::span(arguments).first(std::min(count, call.op.argument_count))) {
    if (argument.type == SLUICE_VALUE_TENSORS) {
      std::vector<Tensor>& list = lists.emplace_back(borrow_all(argument.as.tensors, argument.count));
      for (Tensor& item : list) item = has_type(item) ? to(item, dtype) : item;
      argument = to_value(list);
    }
    const Tensor tensor = tensor_in(argument);
    if (has_type(tensor)) argument = to_value(converted.emplace_back(to(tensor, dtype)));
  }
  call.fall_back(arguments.data());
}

void call_in_float32(const KernelCall& call) { call_converted(call, SLUICE_BFLOAT16, SLUICE_FLOAT32); }

bool is_depthwise(const KernelCall& call) {
  const Tensor weight = call.tensor(1);
  return call.op.name == conv2d && call.arguments[kernels::conv2d::groups].as.integer > 1 && weight &&
         weight.rank() == 4 && weight.size(1) == 1;
}

/// Of conv1d, conv3d or a padded conv2d, which all have the arguments of conv2d. Empty for a depthwise one.
std::optional<int64_t> work_of_convolution(const KernelCall& call) {
  const Tensor x = call.tensor(0);
  const Tensor weight = call.tensor(1);
  if (weight.rank() < 3 || weight.numel() == 0) return 0;
  const int64_t groups = std::max<int64_t>(call.arguments[kernels::conv2d::groups].as.integer, 1);
  if (groups > 1 && weight.size(1) == 1) return {};
  const sluice_value& strides = call.arguments[kernels::conv2d::stride];
  const int64_t skipped = element_count({strides.as.integers, static_cast<size_t>(strides.count)});
  return x.numel() / (groups * weight.size(1)) / std::max<int64_t>(skipped, 1) * weight.numel();
}

/// Of matmul and its kin, whose factors are its last two tensors.
int64_t work_of_product(const KernelCall& call) {
  const int first = call.op.argument_count > 2 ? 1 : 0;
  const Tensor left = call.tensor(first);
  const Tensor right = call.tensor(first + 1);
  return std::max(left.numel() * (right.rank() > 1 ? right.size(-1) : 1),
                  right.numel() * (left.rank() > 1 ? left.size(-2) : 1));
}

/// The mean of images is a pooling. Any other may be a loss.
void pool(const KernelCall& call) {
  if (call.tensor(0).rank() == 4 && call.arguments[1].count == 2) {
    call.fall_back();
  } else {
    call_in_float32(call);
  }
}

/// A factor for each image and channel, as from a sigmoid, would turn whole images into float32.
void scale(const KernelCall& call) {
  const auto is_gate_of = [](const Tensor& gate, const Tensor& x) {
    return x && gate && x.dtype() == SLUICE_BFLOAT16 && x.rank() == 4 && gate.rank() == 4 &&
           gate.size(0) == x.size(0) && gate.size(2) * gate.size(3) == 1;
  };
  if (is_gate_of(call.tensor(0), call.tensor(1)) || is_gate_of(call.tensor(1), call.tensor(0))) {
    call_converted(call, SLUICE_FLOAT32, SLUICE_BFLOAT16);
  } else {
    call.fall_back();
  }
}

/// For an operator that writes into its first argument, and wants the others in the same type.
void write_into(const KernelCall& call) {
  const sluice_dtype dtype = call.tensor(0).dtype();
  call_converted(call, dtype == SLUICE_BFLOAT16 ? SLUICE_FLOAT32 : SLUICE_BFLOAT16, dtype);
}

/// On a CPU, the kernels get a layer's weights in float32, and round them as they pack them. This stands behind the
/// kernels, and gives ATen one type in the calls that none of them took.
class BeforeAten : public Kernels {
 public:
  void install(const Context& context) {
    substitute(context, kernel_for, SLUICE_ORDER_KERNEL - SLUICE_ORDER_PRECISION);
  }

 private:
  static Kernel kernel_for(std::string_view name) {
    if (name == "aten::layer_norm") return call_in_float32;
    return name == linear || name == conv2d || name == attention ? unify : Kernel();
  }

  static void unify(const KernelCall& call) {
    if (!call.tensor(0) || call.tensor(0).dtype() != SLUICE_BFLOAT16) {
      call.fall_back();
    } else if (is_depthwise(call)) {  // which ATen computes faster in float32
      call_in_float32(call);
    } else {
      call_converted(call, SLUICE_FLOAT32, SLUICE_BFLOAT16);
    }
  }
};

bool kernels_would_emulate() {
  const char* limit = std::getenv("SLUICE_KERNELS");
  return limit != nullptr && std::set<std::string_view>{"baseline", "avx2", "avx512"}.contains(limit);
}

/// Weights, gradients and the optimizer stay in float32. bfloat16 has float32's range, so the loss needs no scaling.
class MixedPrecision : public Kernels {
 public:
  explicit MixedPrecision(const Context& context)
      : on_cpu_(context.run().device == cpu),
        batch_size_(context.run().batch_size),
        min_work_(context.integer("min_work")),
        taken_(Counter::of_taken(context)),
        other_type_(Counter::of_passed_on(context, "input that is not float32")),
        too_small_(Counter::of_passed_on(context, "too little arithmetic to pay for converting the input")) {
    const char* lack = on_cpu_ ? "this processor has no bfloat16 instructions" : "this device has no bfloat16";
    if (!context.flag("emulate") && (inactive_if(context, context.run().has_bfloat16 == 0, lack) ||
                                     inactive_if(context, on_cpu_ && kernels_would_emulate(),
                                                 "SLUICE_KERNELS leaves the bfloat16 instructions out")))
      return;
    substitute(context, [this](std::string_view name) { return kernel_for(name); }, SLUICE_ORDER_PRECISION);
    if (on_cpu_) before_aten_.install(context);
  }

 private:
  /// The multiplications of a linear layer or a convolution. They are those of a full batch, and of sequences of a
  /// usual length, so that a layer has the same precision in every batch.
  int64_t work_of(const KernelCall& call) const {
    const Tensor x = call.tensor(0);
    const int64_t for_each_row = batch_size_ * call.tensor(1).numel();
    if (!kernels::conv2d::is_convolution(call.op.name))
      return for_each_row * (x.rank() > 2 || x.size(0) > batch_size_ ? usual_length : 1);
    const auto [down, across] = kernels::conv2d::pair_of(call.arguments[kernels::conv2d::stride]);
    return for_each_row * x.size(-2) * x.size(-1) / std::max<int64_t>(down * across, 1);
  }

  /// For a linear layer or a convolution on the CPU. An input that is in bfloat16 already stays so.
  bool is_faster_as_it_is(const KernelCall& call) const {
    const Tensor x = call.tensor(0);
    if (x.dtype() != SLUICE_FLOAT32 || x.rank() < 2 || !call.tensor(1) || call.tensor(1).dtype() != SLUICE_FLOAT32)
      return false;
    return is_depthwise(call) || work_of(call) < min_work_;
  }

  /// It converts the first `count` arguments.
  void multiply(const KernelCall& call, int32_t count) const {
    const bool is_einsum = call.arguments[0].type == SLUICE_VALUE_STRING;
    const sluice_dtype given = (is_einsum ? Tensor::borrow(call.arguments[1].as.tensors[0]) : call.tensor(0)).dtype();
    if (given == SLUICE_FLOAT32 || given == SLUICE_BFLOAT16) {
      taken_.add();
      call_converted(call, SLUICE_FLOAT32, SLUICE_BFLOAT16, count);
    } else {
      other_type_.add();
      call.fall_back();
    }
  }

  void run_layer(const KernelCall& call) const {
    if (is_faster_as_it_is(call)) {
      too_small_.add();
      call_in_float32(call);
    } else {
      multiply(call, 1);
    }
  }

  /// The products that no kernel takes on the CPU. ATen's are slower in float32 than the kernels', so converting pays
  /// from less work on. The choice depends on nothing but the call, so resume is exact.
  void run_other_product(const KernelCall& call) const {
    const std::string_view name = call.op.name;
    std::optional<int64_t> work = 0;
    bool is_converted = false;
    if (name == "aten::einsum") {
      for (const Tensor& operand : borrow_all(call.arguments[1].as.tensors, call.arguments[1].count)) {
        work = std::max(*work, operand.numel() * usual_length);
        is_converted |= operand.dtype() != SLUICE_FLOAT32;
      }
    } else {
      work = name.starts_with("aten::conv") ? work_of_convolution(call) : work_of_product(call);
      is_converted = call.tensor(0).dtype() != SLUICE_FLOAT32;
    }
    if (work && (is_converted || *work >= min_work_ / 4)) {
      multiply(call, INT32_MAX);
    } else {
      too_small_.add();
      call_in_float32(call);
    }
  }

  /// On the CPU it follows the layers that made its inputs.
  void attend(const KernelCall& call) const {
    constexpr int32_t inputs = 3;
    for (int i = 0; i < inputs; ++i) {
      if (call.tensor(i).dtype() != SLUICE_FLOAT32) {
        multiply(call, inputs);
        return;
      }
    }
    too_small_.add();
    call_in_float32(call);
  }

  /// Whether its result may have the type of its input, as under PyTorch's autocast.
  bool takes_either_type(std::string_view name) const {
    // clang-format off
    static const std::set<std::string_view> anywhere{
        "aten::relu", "aten::gelu", "aten::silu", "aten::hardswish", "aten::dropout", "aten::max_pool2d",
        "aten::batch_norm", "aten::add.Tensor", "aten::mul.Tensor", "aten::upsample_nearest2d",
        "aten::sym_size.int", "aten::sym_numel", "aten::_version", "aten::empty_like"};
    static const std::set<std::string_view> on_cpu{
        "aten::relu6", "aten::hardtanh", "aten::leaky_relu", "aten::hardsigmoid", "aten::layer_norm",
        "aten::avg_pool2d", "aten::adaptive_avg_pool2d", "aten::cat", "aten::stack", "aten::pad", "aten::roll",
        "aten::clone", "aten::new_empty"};
    // clang-format on
    return anywhere.contains(name) || (on_cpu_ && on_cpu.contains(name)) ||
           name.starts_with("fused::");  // a fusion declines what it cannot take
  }

  Kernel kernel_for(std::string_view name) const {
    // clang-format off
    static const std::set<std::string_view> products{
        linear, conv2d, attention, "aten::matmul", "aten::einsum", "aten::mm", "aten::bmm", "aten::addmm",
        "aten::baddbmm", "aten::conv1d", "aten::conv3d", "aten::conv2d.padding", "aten::conv_transpose2d.input"};
    static const std::set<std::string_view> writers{
        "aten::index_put_", "aten::index_add_", "aten::index_copy_", "aten::scatter_.src", "aten::scatter_add_",
        "aten::scatter_reduce_.two", "aten::masked_scatter_", "aten::addmm_", "aten::baddbmm_", "aten::lerp_.Scalar"};
    // clang-format on
    // Such a fusion's first two arguments are the input and the weight of a linear layer.
    const bool is_fused = name.starts_with("fused::linear");
    if (on_cpu_ && (name == linear || kernels::conv2d::is_convolution(name) || is_fused))
      return [this](const KernelCall& call) { run_layer(call); };
    if (is_fused) return [this](const KernelCall& call) { multiply(call, 1); };
    if (on_cpu_ && name == attention) return [this](const KernelCall& call) { attend(call); };
    if (on_cpu_ && name == "aten::conv_transpose2d.input") return call_in_float32;  // which ATen computes faster
    if (on_cpu_ && products.contains(name)) return [this](const KernelCall& call) { run_other_product(call); };
    if (products.contains(name)) return [this](const KernelCall& call) { multiply(call, INT32_MAX); };
    if (on_cpu_ && name == "aten::mul.Tensor") return scale;
    if (takes_either_type(name)) return {};
    if (writers.contains(name)) return write_into;
    if (on_cpu_ && name == "aten::mean.dim") return pool;
    // Anything else, losses and sums above all, computes in float32. Views and in-place operators must keep their
    // tensor.
    return [](const KernelCall& call) {
      if (std::string_view(call.op.schema).find("Tensor(") != std::string_view::npos) {
        call.fall_back();
      } else {
        call_in_float32(call);
      }
    };
  }

  bool on_cpu_;
  int64_t batch_size_;
  int64_t min_work_;
  Counter taken_;
  Counter other_type_;
  Counter too_small_;
  BeforeAten before_aten_;
};

}  // namespace

SLUICE_PLUGIN(MixedPrecision, .name = "mixed_precision", .help = "Products, convolutions and activations in bfloat16",
              .accuracy = SLUICE_APPROXIMATE,
              .options = {{"emulate", SLUICE_VALUE_BOOL, "false",
                           "Run without bfloat16 instructions too, slowly, to see its accuracy"},
                          {"min_work", SLUICE_VALUE_INT, "16000000",
                           "On a CPU, the multiplications for a batch from which a layer converts its input", 0, 1e18}})
