#include <ATen/dlpack.h>

#include "support.hpp"

namespace sluice {
namespace {

Tensor numbers(const std::vector<float>& values) { return Tensor::copy_of(values); }

TEST(abi, an_operator_takes_defaults_keywords_and_numbers_for_tensors) {
  const Tensor x = numbers({1, 2});
  EXPECT_EQ(to_vector<float>(call<"aten::add.Tensor">(x, x)), (std::vector<float>{2, 4}));
  EXPECT_EQ(to_vector<float>(call<"aten::add.Tensor">(x, 1.5, named("alpha", 2))), (std::vector<float>{4, 5}));
  EXPECT_EQ((x * 0.5).dtype(), SLUICE_FLOAT32);
  // An optional number that is left out is none, not zero.
  EXPECT_GT(to_vector<float>(call<"aten::nan_to_num">(x / 0))[0], 1e38);
}

TEST(abi, a_wrong_call_is_an_error_that_shows_the_schema) {
  const Tensor x = numbers({1, 2});
  EXPECT_SAYS(call<"aten::add.Tensor">(x, "one"), "\"other\" must be Tensor, not a string");
  EXPECT_SAYS(call<"aten::softmax.int">(x), "aten::softmax.int(Tensor self, int dim");
  EXPECT_SAYS(call<"aten::leaky_relu">(x, named("slope", 1)), "no argument \"slope\"");
  EXPECT_SAYS(call<"aten::softmax.nope">(x), "aten::softmax.int");
  EXPECT_SAYS(x + numbers({1, 2, 3}), "must match the size");
}

TEST(abi, dlpack_shares_memory_in_both_directions) {
  const Tensor x = numbers({1, 2});
  DLManagedTensor* managed = nullptr;
  check(tensors().to_dlpack(x.get(), &managed));
  EXPECT_EQ(managed->dl_tensor.data, x.data());
  sluice_tensor* back = nullptr;
  check(tensors().from_dlpack(managed, &back));
  EXPECT_EQ(Tensor::take(back).data(), x.data());
}

TEST(abi, an_unknown_extension_or_revision_is_null) {
  EXPECT_NE(host->extension(SLUICE_TENSORS, 1), nullptr);
  EXPECT_EQ(host->extension(SLUICE_TENSORS, 2), nullptr);
  EXPECT_EQ(host->extension("sluice.unknown", 1), nullptr);
}

}  // namespace
}  // namespace sluice
