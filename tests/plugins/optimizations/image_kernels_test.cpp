#include "kernel_cases.hpp"
#include "optimizations/fused_batch_norm/fused.hpp"

namespace sluice {
namespace {

Tensor activated(const Tensor& x, const kernels::Activation& activation) {
  switch (activation.kind) {
    case kernels::Activation::relu: return relu(x);
    case kernels::Activation::hardtanh: return call<"aten::hardtanh">(x, activation.first, activation.second);
    case kernels::Activation::leaky_relu: return call<"aten::leaky_relu">(x, activation.first);
    case kernels::Activation::hardswish: return call<"aten::hardswish">(x);
    case kernels::Activation::silu: return call<"aten::silu">(x);
    case kernels::Activation::gelu: return call<"aten::gelu">(x);
    case kernels::Activation::tanh_gelu: return call<"aten::gelu">(x, "tanh");
    default: return x;
  }
}

/// Of an image, a filter and perhaps a bias.
auto convolution(const auto&... settings) {
  return [=](const auto& x) { return call<"aten::conv2d">(x[0], x[1], x.size() > 2 ? x[2] : Tensor(), settings...); };
}

TEST(kernels, fast_convolution_matches_aten) {
  for_cases("fast_convolution", 80, [](Random& random, int /*threads*/) {
    const auto pair = [&](int64_t least, int64_t choices) {
      return Shape{least + random.below(choices), least + random.below(choices)};
    };
    const Shape window = pair(1, 4);
    const Shape stride = pair(1, 3);
    const Shape padding = pair(0, 3);
    const Shape dilation = pair(1, 2);
    const int64_t groups = random.below(10) == 0 ? 2 : 1;
    const int64_t channels = 1 + random.below(random.below(2) == 0 ? 4 : 80);
    const int64_t outputs = groups * (1 + random.below(80));
    const Shape size = pair(7, 7);
    std::vector inputs{random_tensor(random, {1 + random.below(5), channels * groups, size[0], size[1]}, true),
                       random_tensor(random, {outputs, channels, window[0], window[1]})};
    if (random.below(3) > 0) inputs.push_back(random_tensor(random, {outputs}));
    expect_like_aten(convolution(stride, padding, dilation, groups), inputs);
    // ATen, which takes the others, wants one type.
    const bool is_taken = groups == 1 && padding[0] <= window[0] * dilation[0] && padding[1] <= window[1] * dilation[1];
    if (is_taken && random.below(3) == 0)
      expect_like_aten_in_bfloat16(convolution(stride, padding, dilation), inputs, {0});
  });
}

TEST(kernels, fast_convolution_answers_in_the_layout_that_aten_would) {
  for_cases("fast_convolution", 200, [](Random& random, int /*threads*/) {
    const auto laid_out = [&](const Shape& shape) {
      Tensor x = random_tensor(random, shape);
      if (random.below(2) == 0) return x;
      const Tensor wider =
          call<"aten::zero_">(kernels::empty_channels_last({shape[0], shape[1] + random.below(2), shape[2], shape[3]}));
      return call<"aten::narrow">(wider, 1, 0, shape[1]);
    };
    const int64_t channels = 1 + random.below(3);
    // For a filter of one value, ATen's own answer depends on the backend that it picks.
    const int64_t window = channels == 1 ? 2 : 1 + random.below(2);
    const Tensor x = laid_out({1 + random.below(2), channels, window + random.below(3), window + random.below(3)});
    const Tensor weight = laid_out({1 + random.below(3), channels, window, window});
    const Tensor ours = call<"aten::conv2d">(x, weight);
    const Tensor atens = call<"aten::convolution">(x, weight, none, Shape{1}, Shape{0}, Shape{1}, false, Shape{0}, 1);
    EXPECT_EQ(ours.is_contiguous(), atens.is_contiguous())
        << text(x.shape(), x.strides(), weight.shape(), weight.strides());
  });
}

TEST(kernels, channels_last_lets_a_signal_view_a_filter) {
  const Session session = session_with(Json::array({"channels_last"}), 1);
  int reordered = 0;
  for (const Tensor& weight : session.model.tensors_with({SLUICE_TRAINABLE})) {
    reordered += weight.is_contiguous() ? 0 : 1;
    EXPECT_EQ(to_vector<float>(call<"aten::view">(weight, Shape{-1})), to_vector<float>(weight));
  }
  EXPECT_GT(reordered, 0);
}

TEST(kernels, wide_pointwise_convolution_matches_aten) {
  for_cases("fast_convolution", 4, [](Random& random, int /*threads*/) {
    const int64_t channels = 128 + random.below(100);
    const int64_t outputs = 128 + random.below(400);
    expect_like_aten(convolution(),
                     {random_tensor(random, {1 + random.below(6), channels, 15, 14}),
                      random_tensor(random, {outputs, channels, 1, 1}), random_tensor(random, {outputs})});
  });
}

TEST(kernels, wide_convolution_matches_aten_in_bfloat16) {
  for_cases("fast_convolution", 8, [](Random& random, int /*threads*/) {
    const int64_t window = random.below(3) == 0 ? 1 : 3;
    const int64_t channels = 128 + random.below(40);
    const int64_t outputs = 1 + random.below(70);
    // On one row of pixels, some taps meet nothing but padding.
    const Shape images{1 + random.below(9), channels, 1 + (6 * random.below(2)), 1 + random.below(12)};
    expect_like_aten_in_bfloat16(
        convolution(1 + random.below(2), window / 2),
        {random_tensor(random, images), random_tensor(random, {outputs, channels, window, window})}, {0});
  });
}

TEST(kernels, fast_pooling_matches_aten) {
  for_cases("fast_pooling", 12, [](Random& random, int /*threads*/) {
    const int64_t kind = random.below(3);
    const auto pooled = [&](const std::vector<Tensor>& x) {
      const Tensor images = kernels::channels_last(x[0]);
      return kind == 0 ? call<"aten::adaptive_avg_pool2d">(images, Shape{1, 1})
                       : call<"aten::mean.dim">(images, Shape{-1, 2}, kind == 1);
    };
    const std::vector inputs{
        random_tensor(random, {1 + random.below(9), 1 + random.below(70), 1 + random.below(20), 9}, true)};
    expect_like_aten(pooled, inputs);
    expect_like_aten_in_bfloat16(pooled, inputs, {0});
  });
}

TEST(kernels, depthwise_convolution_matches_aten) {
  for_cases("fast_convolution", 60, [](Random& random, int /*threads*/) {
    const auto pair = [&](int64_t least, int64_t choices) {
      return Shape{least + random.below(choices), least + random.below(choices)};
    };
    const bool is_usual = random.below(2) == 0;
    const Shape window = is_usual ? Shape(2, 3 + (2 * random.below(3))) : pair(1, 4);
    const Shape stride = is_usual ? Shape(2, 1 + random.below(2)) : pair(1, 3);
    const Shape padding = is_usual ? Shape(2, window[0] / 2) : pair(0, 2);
    const Shape dilation = pair(1, is_usual ? 1 : 2);
    const Shape size = is_usual ? pair(1, random.below(6) == 0 ? 70 : 12) : pair(7, 9);
    const int64_t channels = 2 + random.below(50);
    std::vector inputs{random_tensor(random, {1 + random.below(3), channels, size[0], size[1]}, true),
                       random_tensor(random, {channels, 1, window[0], window[1]})};
    if (random.below(2) == 0) inputs.push_back(random_tensor(random, {channels}));
    expect_like_aten(convolution(stride, padding, dilation, channels), inputs);
    if (random.below(3) == 0)
      expect_like_aten_in_bfloat16(convolution(stride, padding, dilation, channels), inputs, {0});
  });
}

TEST(kernels, winograd_matches_aten) {
  for_cases("winograd", 8, [](Random& random, int /*threads*/) {
    const Shape padding{random.below(3), random.below(3)};
    const int64_t channels = 64 + random.below(40);
    const int64_t outputs = 64 + random.below(40);
    std::vector inputs{
        random_tensor(random, {3 + random.below(3), channels, 23 + random.below(9), 23 + random.below(9)}),
        random_tensor(random, {outputs, channels, 3, 3})};
    if (random.below(2) == 0) inputs.push_back(random_tensor(random, {outputs}));
    expect_like_aten(convolution(1, padding), inputs);
  });
}

TEST(kernels, winograd_matches_aten_in_bfloat16) {
  for_cases("winograd", 1, [](Random& random, int /*threads*/) {
    const int64_t channels = 100 + random.below(30);
    expect_like_aten_in_bfloat16(
        convolution(1, 1), {random_tensor(random, {5, channels, 31, 28}), random_tensor(random, {100, channels, 3, 3})},
        {0});
  });
}

TEST(kernels, fused_batch_norm_matches_aten_with_every_tail) {
  for_cases(nullptr, 150, [](Random& random, int threads) {
    const Shape shape{1 + random.below(9), 1 + random.below(70), 4 + random.below(9), 4 + random.below(9)};
    const bool training = random.below(3) > 0;
    fusion::Tail tail{.activation = {random.below(3) > 0 ? kernels::Activation::relu : kernels::Activation::none}};
    std::vector inputs{random_tensor(random, shape, true), random_tensor(random, {shape[1]}),
                       random_tensor(random, {shape[1]})};
    if (const int64_t kind = random.below(3); kind == 0) {
      inputs.push_back(random_tensor(random, shape));
    } else if (kind == 1) {
      std::tie(tail.window, tail.stride, tail.padding) =
          std::tuple(2 + random.below(3), 1 + random.below(3), random.below(2));
    } else {
      tail.activation = {static_cast<kernels::Activation::Kind>(random.below(kernels::Activation::kind_count)), 0.25,
                         1.5};
      inputs[1] = inputs[1] * 4;  // to reach hardswish's bends
      // At a NaN, ATen's gradients of these two depend on whether it lies in a whole vector.
      if (tail.activation.kind == kernels::Activation::hardtanh ||
          tail.activation.kind == kernels::Activation::hardswish)
        inputs[0] = call<"aten::nan_to_num">(inputs[0]);
    }
    // On running statistics, ATen's weight gradient also takes up a NaN that lies in no window; ours does not.
    if (!training && tail.window > 0) inputs[0] = call<"aten::nan_to_num">(inputs[0]);
    const std::array statistics{uniform({shape[1]}, -1, 1), uniform({shape[1]}, 0.5, 2)};
    const std::array exact{to(statistics[0], SLUICE_FLOAT64), to(statistics[1], SLUICE_FLOAT64)};

    const bool row_major = random.below(4) == 0;
    const auto ours = [&](const std::vector<Tensor>& x) {
      const std::array dense{row_major ? contiguous(x[0]) : kernels::channels_last(x[0]), contiguous(x[1]),
                             contiguous(x[2])};
      const std::array arguments{to_value(dense[0]),      to_value(dense[1]),      to_value(dense[2]),
                                 to_value(statistics[0]), to_value(statistics[1]), to_value(training),
                                 to_value(0.1),           to_value(1e-5)};
      if (x.size() > 3) tail.residual = x[3];
      return fusion::batch_norm(arguments.data(), tail, threads);
    };
    const auto reference = [&](const std::vector<Tensor>& x) {
      Tensor y = call<"aten::batch_norm">(contiguous(x[0]), contiguous(x[1]), contiguous(x[2]), exact[0], exact[1],
                                          training, 0.1, 1e-5, false);
      if (x.size() > 3) y = y + x[3];
      y = activated(y, tail.activation);
      return tail.window > 0 ? call<"aten::max_pool2d">(y, tail.window, tail.stride, tail.padding) : y;
    };
    expect_like_aten(ours, inputs, reference, 1e-4);
    for (size_t i = 0; i < 2; ++i) expect_close(to_vector<double>(statistics[i]), to_vector<double>(exact[i]), 1e-6);
    if (random.below(4) > 0) return;
    // With pooling, a value's gradient is rounded for each window that it wins.
    const double tolerance = tail.window > tail.stride ? 0x1p-6 : 1e-4;
    expect_like_aten_in_bfloat16(ours, inputs, inputs.size() > 3 ? std::set<size_t>{0, 3} : std::set<size_t>{0},
                                 reference, tolerance);
  });
}

}  // namespace
}  // namespace sluice
