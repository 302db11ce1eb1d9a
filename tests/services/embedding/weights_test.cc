#include "common/checkpoints/weights.h"

#include <ATen/ops/arange.h>
#include <gtest/gtest.h>

#include "common/checkpoints/safetensors.h"
#include "common/data/chunks.h"
#include "tests/support/assertions.h"
#include "tests/support/test_context.h"

namespace likeness::embedding {
namespace {

class WeightsTest : public testing::Test {
 protected:
  ModelFiles Write(std::string_view path, const std::map<std::string, at::Tensor>& tensors) {
    *model_.add_files() = WriteSafetensors(path, tensors, test_.context).value();
    return FilesOf(model_, test_.context);
  }

  TestContext test_;
  v1::Model model_;
};

// The expected bytes follow the format's specification.
TEST_F(WeightsTest, WrittenFileHasAnAlignedHeaderAndThenFloats) {
  Write("model.safetensors", {{"a", at::arange(1, 3, at::kDouble)}});
  const std::string header =
      R"({"__metadata__":{"format":"pt"},"a":{"data_offsets":[0,8],"dtype":"F32","shape":[2]}}   )";
  EXPECT_EQ(
      ReadFile(model_.files(0), test_.context).value(),
      std::string("\x58\0\0\0\0\0\0\0", 8) + header + std::string("\0\0\x80\x3f\0\0\0\x40", 8));
}

TEST_F(WeightsTest, TensorsOfAnyLayoutAndOfSeveralChunksAreReadAsWritten) {
  const std::map<std::string, at::Tensor> tensors = {
      {"empty", at::arange(0, at::kFloat)},
      {"large", at::arange(3'000'003, at::kFloat).view({3, -1}).t()},
      {"scalar", at::arange(5, at::kFloat).requires_grad_()[4]}};
  const ModelFiles files = Write("model.safetensors", tensors);
  const auto weights = OpenWeights(files).value();
  for (const auto& [name, tensor] : tensors) {
    EXPECT_TRUE(weights->Read(name, tensor.sizes()).value().equal(tensor)) << name;
  }
  ASSERT_OK(weights->CheckAllRead());
}

TEST_F(WeightsTest, MissingTensorFailsAtOnceUnlessItIsToBeCounted) {
  const ModelFiles files = Write("2_Dense/own.safetensors", {{"a", at::arange(2, at::kFloat)}});
  const std::string words = R"(2_Dense/own.safetensors: The tensor "b" is missing)";
  EXPECT_THAT(OpenWeights(files, "2_Dense/own.safetensors").value()->Read("b", {2}),
              FailsWith(words));
  const auto counting = OpenWeights(files, "2_Dense/own.safetensors", Missing::kIsCounted).value();
  ASSERT_OK(counting->Read("b", {2}));
  EXPECT_THAT(counting->CheckAllRead(), FailsWith(words));
}

}  // namespace
}  // namespace likeness::embedding
