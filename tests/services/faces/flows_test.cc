#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randn.h>
#include <gtest/gtest.h>

#include "common/ops/device.h"
#include "services/faces/flows/training.h"
#include "tests/services/embedding/every_target.h"
#include "tests/support/test_context.h"

namespace likeness::faces {
namespace {

constexpr FlowShape kShape{
    .flows = 2, .directions = 71, .conditions = 14, .hidden = 67, .couplings = 3};
constexpr Recipe kRecipe{
    .batch_size = 37, .rate = 0.002, .decay_step = 4, .weight_decay = 1, .seed = 0};

// In one call for each of `ends`.
FlowState TrainedTo(std::initializer_list<int64_t> ends) {
  TestContext job;
  const at::Generator random = at::detail::createCPUGenerator(0);
  const TrainingSet set{at::randn({kShape.flows, 50, kShape.directions}, random),
                        at::randn({50, kShape.conditions}, random),
                        at::randn({kShape.flows, kShape.directions}, random).abs(),
                        at::randn({kJitterStarts + kShape.directions}, random)};
  FlowState state{InitialWeights(kShape, 0, job.context).value()};
  for (const at::Tensor& matrix : state.weights) {
    state.mean.push_back(matrix.new_zeros(matrix.sizes()));
    state.square.push_back(matrix.new_zeros(matrix.sizes()));
  }
  int64_t step = 0;
  for (const int64_t end : ends) {
    EXPECT_TRUE(
        TrainFlows(kShape, set, kRecipe, {std::exchange(step, end), end}, state, job.context).ok());
  }
  return state;
}

double RelativeError(const at::Tensor& ours, const at::Tensor& expected) {
  return ours.sub(expected).norm().div(expected.norm()).item<double>();
}

// The expected values come from LibTorch's autograd and AdamW.
TEST(Flows, EveryInstructionSetTrainsAsAutogradDoesAndResumesToTheSameBits) {
  ProcessDevice().portable = true;
  const FlowState expected = TrainedTo({6});
  ProcessDevice().portable = false;
  embedding::OnEveryTarget([&] {
    const FlowState whole = TrainedTo({6}), cut = TrainedTo({1, 4, 6});
    for (int64_t matrix = 0; matrix < kShape.matrices(); ++matrix) {
      SCOPED_TRACE(MatrixName(matrix));
      EXPECT_LT(RelativeError(whole.weights[matrix], expected.weights[matrix]), 1e-3);
      EXPECT_LT(RelativeError(whole.mean[matrix], expected.mean[matrix]), 1e-3);
      EXPECT_LT(RelativeError(whole.square[matrix], expected.square[matrix]), 1e-3);
      EXPECT_TRUE(cut.weights[matrix].equal(whole.weights[matrix]));
    }
  });
}

}  // namespace
}  // namespace likeness::faces
