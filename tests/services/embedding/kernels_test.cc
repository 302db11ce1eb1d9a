// The vector kernels on every instruction set that this processor has, and not only its best.
#include <ATen/Context.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/randn.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "common/images/resize.h"
#include "common/ops/ops.h"
#include "tests/services/embedding/every_target.h"

namespace likeness::embedding {
namespace {

// Expected values: ATen's own convolution, in double.
TEST(Convolution, MatchesAtenForAnyShape) {
  KeepWorkOnThisThread();
  at::manual_seed(1);
  std::mt19937 random(1);
  const auto pick = [&](const std::vector<int64_t>& from) { return from[random() % from.size()]; };
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t size = pick({1, 3, 3, 3, 5, 7});
    const int64_t stride = pick({1, 1, 1, 2});
    const at::Tensor input = at::randn(
        {pick({1, 4}), pick({1, 7, 16, 45}), pick({2, 13, 28, 41}), pick({3, 16, 32, 48})});
    const int64_t channels = pick({5, 64, 64, 128});
    const Affine kernel{at::randn({channels, input.size(3), size, size}), at::randn({channels})};
    const bool adds = pick({0, 1}) == 1;
    const at::Tensor residual =
        at::randn(Sweep::Same(size, stride).Output(input.sizes(), channels));
    const at::Tensor expected =
        at::conv2d(input.permute({0, 3, 1, 2}).to(at::kDouble), kernel.weight.to(at::kDouble),
                   kernel.bias.to(at::kDouble), stride, size / 2)
            .permute({0, 2, 3, 1})
            .add(residual, adds ? 1 : 0)
            .relu();
    OnEveryTarget([&] {
      Workspace workspace;
      const OwnedOp op = MakeConvolution(kernel, input.sizes(), Sweep::Same(size, stride),
                                         {adds, Activation::kRelu});
      const at::Tensor output = (*op)(input, workspace, adds ? residual.clone() : at::Tensor());
      ASSERT_EQ(output.sizes(), expected.sizes());
      EXPECT_LE(output.sub(expected).norm().item<double>(), 1e-5 * expected.norm().item<double>())
          << "input " << input.sizes() << ", kernel " << kernel.weight.sizes();
    });
  }
}

// Expected values: ATen's own, in double.
TEST(PooledConvolution, MatchesAtenForOddSidesAndAnyNumberOfImages) {
  KeepWorkOnThisThread();
  at::manual_seed(2);
  for (const int64_t size : {3, 5}) {
    for (const Sweep pool : {Sweep{2, 2}, Sweep{3, 2}}) {
      for (const int64_t inputs : {3, 16}) {
        const at::Tensor input = at::randn({3, 23, 18, inputs});
        const Affine kernel{at::randn({64, inputs, size, size}), at::randn({64})};
        const at::Tensor map =
            at::conv2d(input.permute({0, 3, 1, 2}).to(at::kDouble), kernel.weight.to(at::kDouble),
                       kernel.bias.to(at::kDouble), 1, size / 2);
        const at::Tensor expected =
            at::max_pool2d(map.relu(), pool.size, pool.stride).permute({0, 2, 3, 1});
        OnEveryTarget([&] {
          Workspace workspace;
          const OwnedOp op =
              MakePooledConvolution(kernel, {1, 23, 18, inputs}, Sweep::Same(size), pool);
          const at::Tensor output = (*op)(input, workspace);
          ASSERT_EQ(output.sizes(), expected.sizes());
          EXPECT_LE(output.sub(expected).norm().item<double>(),
                    1e-5 * expected.norm().item<double>());
          EXPECT_TRUE((*op)(input.narrow(0, 2, 1), workspace).equal(output.narrow(0, 2, 1)));
        });
      }
    }
  }
}

// Expected values: the whole image, resized with the best instruction set, which the end-to-end
// tests hold equal to Pillow's.
TEST(Resize, WindowIsThatPartOfTheWholeOnEveryTarget) {
  std::mt19937 random(2);
  const auto below = [&](int64_t bound) -> int64_t { return random() % bound; };
  for (int trial = 0; trial < 100; ++trial) {
    Image image({1 + below(200), 1 + below(200)}, {below(2) == 1, below(2) == 1, below(2) == 1});
    std::generate_n(image.row(0), 3 * image.size().area(), std::ref(random));
    const Size resized{1 + below(90), 1 + below(90)};
    Window window{below(resized.width), below(resized.height)};
    window.size = {1 + below(resized.width - window.left), 1 + below(resized.height - window.top)};
    const Filter& filter = Filters()[below(std::ssize(Filters()))];
    const bool height_first = below(2) == 1;
    const Image whole = Resize(image, resized, {0, 0, resized}, filter, height_first);
    OnEveryTarget([&] {
      const Image part = Resize(image, resized, window, filter, height_first);
      ASSERT_EQ(part.size(), window.size);
      for (int64_t y = 0; y < window.size.height; ++y) {
        ASSERT_TRUE(
            std::equal(part.row(y), part.row(y + 1), whole.row(window.top + y) + 3 * window.left))
            << "trial " << trial << ", row " << y;
      }
    });
  }
}

TEST(Workspace, LendsABufferAgainOnlyOnceItIsReturned) {
  Workspace workspace;
  at::Tensor view = BorrowTensor({4, 8}, workspace).select(0, 0);
  const void* first = view.data_ptr();
  EXPECT_NE(BorrowTensor({4, 8}, workspace).data_ptr(), first);
  const at::Tensor second = BorrowTensor({4, 8}, workspace);
  view.reset();
  EXPECT_EQ(BorrowTensor({30}, workspace).data_ptr(), first);
}

}  // namespace
}  // namespace likeness::embedding
