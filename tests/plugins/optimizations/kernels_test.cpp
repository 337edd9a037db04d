// Each substituted kernel against ATen's in double precision, forward and backward.
#include <functional>

#include "kernels/product.hpp"
#include "optimizations/fused_batch_norm/fused.hpp"
#include "support.hpp"
#include "training/optimizer.hpp"
#include "training/session.hpp"

namespace sluice {
namespace {

using Function = std::function<Tensor(const std::vector<Tensor>&)>;

Session session_with(const Json& optimizations, int threads) {
  Json config = Json::parse(R"({"device": "cpu", "model": "cnn", "data": {"train": "synthetic"}})");
  config.update({{"optimizations", optimizations}, {"threads", threads}});
  return {config_of(config), Placement()};
}

/// Dense, with its dimensions reversed in memory, or with gaps. Sometimes one value is NaN.
Tensor random_tensor(Random& random, Shape shape, bool may_hold_nan = false) {
  const int64_t layout = random.below(3);
  if (layout == 2) shape.back() *= 2;
  Tensor x = uniform(shape, -1, 1);
  if (may_hold_nan && random.below(4) == 0) x.data<float>()[random.below(x.numel())] = NAN;
  if (layout == 1) x = call<"aten::transpose.int">(contiguous(call<"aten::transpose.int">(x, 0, -1)), 0, -1);
  return layout == 2 ? call<"aten::slice.Tensor">(x, -1, none, none, 2) : x;
}

/// The result, and then the gradient of each input.
std::vector<std::vector<double>> differentiate(const Function& function, std::vector<Tensor> inputs,
                                               sluice_dtype dtype) {
  for (Tensor& input : inputs) backend::require_gradient(input = detach(to(input, dtype)));
  const GradMode with_gradients(true);
  const Tensor y = function(inputs);
  backend::backward(y, to(reshape(call<"aten::cos">(call<"aten::arange">(y.numel())), y.shape()), dtype));
  std::vector<std::vector<double>> all{to_vector<double>(detach(y))};
  for (const Tensor& input : inputs) all.push_back(to_vector<double>(gradient(input)));
  return all;
}

void expect_close(const std::vector<double>& actual, const std::vector<double>& expected, double tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  double scale = 1;
  for (const double value : expected) scale = std::fmax(scale, std::abs(value));
  for (size_t i = 0; i < actual.size(); ++i) {
    const bool agrees =
        std::isnan(expected[i]) ? std::isnan(actual[i]) : std::abs(actual[i] - expected[i]) <= tolerance * scale;
    ASSERT_TRUE(agrees) << "at " << i << ": " << actual[i] << ", not " << expected[i];
  }
}

/// The plugins leave doubles to ATen, so one function serves as its own reference.
void expect_like_aten(const Function& ours, const std::vector<Tensor>& inputs, const Function& reference = {},
                      double tolerance = 2e-5) {
  const auto actual = differentiate(ours, inputs, SLUICE_FLOAT32);
  const auto expected = differentiate(reference ? reference : ours, inputs, SLUICE_FLOAT64);
  for (size_t i = 0; i < actual.size(); ++i) {
    SCOPED_TRACE(text("result ", i, " with the input ", inputs[0].shape()));
    expect_close(actual[i], expected[i], tolerance);
  }
}

bool processor_has(std::string_view instructions) {
#ifdef __x86_64__
  if (instructions == "avx2") return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (instructions == "avx512") return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq");
#endif
  return instructions == "baseline";
}

/// SLUICE_KERNELS only caps the choice, so without this a test of missing instructions would run narrower ones again.
void require_instructions_asked_for() {
  const char* asked = std::getenv("SLUICE_KERNELS");
  if (asked == nullptr) return;
  if (!processor_has(asked)) GTEST_SKIP() << "this processor has no " << asked;
  ASSERT_STREQ(kernels::routines().name, asked);
}

int64_t calls_taken(const Session& session) { return session.seams.reports().at(0).taken; }

/// A null `optimization` is for a test that calls the kernel itself.
void for_cases(const char* optimization, int count, const std::function<void(Random&, int)>& test) {
  require_instructions_asked_for();
  if (testing::Test::IsSkipped()) return;
  for (const int threads : {1, 3}) {
    const Session session =
        session_with(optimization != nullptr ? Json::array({optimization}) : Json::array(), threads);
    for (int seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
      SCOPED_TRACE(text("seed ", seed, " on ", threads, " threads"));
      Random random((seed * 10) + threads);
      test(random, threads);
    }
    if (optimization != nullptr) {
      EXPECT_GT(calls_taken(session), count * 3 / 4) << "most cases must reach the kernel";
    }
  }
}

TEST(kernels, fast_linear_matches_aten) {
  for_cases("fast_linear", 150, [](Random& random, int /*threads*/) {
    const int64_t depth = 1 + random.below(random.below(8) == 0 ? 9000 : 90);
    const int64_t width = 1 + random.below(150);
    const Shape shape =
        random.below(3) == 0 ? Shape{3, 1 + random.below(100), depth % 50 + 1} : Shape{1 + random.below(70), depth};
    std::vector inputs{random_tensor(random, shape, true), random_tensor(random, {width, shape.back()}, true)};
    if (random.below(3) > 0) inputs.push_back(random_tensor(random, {width}));
    // Zeros in the input and in the gradient take the sparse kernel.
    const bool is_sparse = random.below(2) == 0;
    if (is_sparse) inputs[0] = relu(inputs[0] - 0.3);
    Shape result = shape;
    result.back() = width;
    const Tensor gate = is_sparse ? relu(uniform(result, -2, 1)) : ones(result);
    expect_like_aten(
        [&](const auto& x) { return call<"aten::linear">(x[0], x[1], x.size() > 2 ? x[2] : Tensor()) * gate; }, inputs);
  });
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
    expect_like_aten(
        [&](const auto& x) {
          return call<"aten::conv2d">(x[0], x[1], x.size() > 2 ? x[2] : Tensor(), stride, padding, dilation, groups);
        },
        inputs);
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

TEST(kernels, fused_loss_matches_aten) {
  for_cases("fused_loss", 40, [](Random& random, int /*threads*/) {
    const int64_t classes = 1 + random.below(40);
    std::vector<int64_t> labels(1 + random.below(70));
    for (int64_t& label : labels) label = random.below(10) == 0 ? -100 : random.below(classes);
    const double spread = random.below(2) == 0 ? 1 : 200;
    expect_like_aten([&](const auto& x) { return cross_entropy(x[0] * spread, Tensor::copy_of(labels)); },
                     {random_tensor(random, {std::ssize(labels), classes}, true)});
  });
}

TEST(kernels, fused_batch_norm_matches_aten_with_every_tail) {
  for_cases(nullptr, 100, [](Random& random, int threads) {
    const Shape shape{1 + random.below(9), 1 + random.below(70), 4 + random.below(9), 4 + random.below(9)};
    const bool training = random.below(3) > 0;
    fusion::Tail tail{.relu = random.below(3) > 0};
    std::vector inputs{random_tensor(random, shape, true), random_tensor(random, {shape[1]}),
                       random_tensor(random, {shape[1]})};
    if (const int64_t kind = random.below(3); kind == 0) {
      inputs.push_back(random_tensor(random, shape));
    } else if (kind == 1) {
      std::tie(tail.window, tail.stride, tail.padding) =
          std::tuple(2 + random.below(3), 1 + random.below(3), random.below(2));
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
      if (tail.relu) y = relu(y);
      return tail.window > 0 ? call<"aten::max_pool2d">(y, tail.window, tail.stride, tail.padding) : y;
    };
    expect_like_aten(ours, inputs, reference, 1e-4);
    for (size_t i = 0; i < 2; ++i) expect_close(to_vector<double>(statistics[i]), to_vector<double>(exact[i]), 1e-6);
  });
}

TEST(kernels, one_pass_adam_matches_aten) {
  require_instructions_asked_for();
  if (IsSkipped()) return;
  const auto weights_after_steps = [](const char* optimizer, const Json& optimizations) {
    Json config = Json::parse(
        R"({"device": "cpu", "threads": 2, "model": {"plugin": "mlp", "hidden": [173, 31]}, "data": {"train": "synthetic"}})");
    config.update(
        {{"optimizer", {{"name", optimizer}, {"lr", 0.01}, {"weight_decay", 0.1}}}, {"optimizations", optimizations}});
    const Session session(config_of(config), Placement());
    Optimizer updater(session.settings, session.model, session.seams.optimizer);
    const std::vector<Tensor> weights = session.model.tensors_with({SLUICE_TRAINABLE});
    Random random(1);
    for (int step = 0; step < 8; ++step) {
      for (const Tensor& weight : weights) {
        if (random.below(4) > 0) backend::backward(weight, random_tensor(random, weight.shape(), true));
      }
      updater.step([](double) { return 0.01; });
    }
    if (!optimizations.empty()) {
      EXPECT_EQ(calls_taken(session), 8);
    }
    std::vector<Tensor> flat(weights.size());
    std::ranges::transform(weights, flat.begin(), [](const Tensor& weight) { return flatten(weight); });
    return to_vector<double>(cat(flat));
  };
  for (const char* name : {"adam", "adamw"})
    expect_close(weights_after_steps(name, {"one_pass_adam"}), weights_after_steps(name, Json::array()), 1e-6);
}

}  // namespace
}  // namespace sluice
