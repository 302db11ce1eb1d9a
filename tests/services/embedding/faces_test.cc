#include <ATen/Context.h>
#include <ATen/ops/adaptive_avg_pool2d.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/prelu.h>
#include <ATen/ops/randn.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "common/ops/ops.h"
#include "services/embedding/faces/kernels.h"
#include "services/embedding/faces/suppression.h"
#include "tests/services/embedding/every_target.h"
#include "tests/support/test_context.h"

namespace likeness::embedding {
namespace {

// [map, channel, y, x].
at::Tensor View(const FeatureMaps& maps) {
  return at::from_blob(maps.at(0),
                       {maps.count(), maps.size().height, maps.size().width, maps.channels()})
      .permute({0, 3, 1, 2});
}

// Expected values: ATen's.
TEST(FaceKernels, ConvolveAndPoolAsAtenDoes) {
  KeepWorkOnThisThread();
  at::manual_seed(1);
  std::mt19937 random(1);
  const auto between = [&](int least, int most) { return least + random() % (most - least + 1); };
  for (int trial = 0; trial < 40; ++trial) {
    const int64_t size = between(1, 3), inputs = between(1, 12), outputs = between(1, 70);
    const int64_t pool = between(2, 3);
    FeatureMaps in, convolved, pooled;
    in.Reshape(between(1, 3), Size(between(5, 14), between(5, 14)), inputs);
    View(in).normal_();
    FilterBank bank(size, inputs, outputs);
    const at::Tensor weights = at::randn({outputs, inputs, size, size});
    for (int64_t i = 0; i < weights.numel(); ++i) {
      bank.weights[bank.WeightIndex(i / size / size / inputs, i / size % size, i % size,
                                    i / size / size % inputs)] = weights.data_ptr<float>()[i];
    }
    const at::Tensor biases = at::from_blob(bank.biases.data(), {outputs}).normal_();
    const at::Tensor slopes = at::from_blob(bank.slopes.data(), {outputs}).normal_();
    const at::Tensor expected = at::prelu(at::conv2d(View(in), weights, biases), slopes);
    OnEveryTarget([&] {
      Convolve(in, bank, convolved);
      PoolByMaximum(convolved, pool, pooled);
      EXPECT_TRUE(View(convolved).allclose(expected, 1e-4, 1e-4));
      EXPECT_TRUE(View(pooled).equal(at::max_pool2d(View(convolved), pool, 2, 0, 1, true)));
    });
  }
}

// Expected values: ATen's.
TEST(FaceKernels, ResampleAnyPartAsAtenDoes) {
  std::mt19937 random(2);
  Image image({203, 151});
  std::generate_n(image.row(0), 3 * image.size().area(), [&] { return random(); });
  const auto part_of = [&](Size whole) {
    const Size size(1 + random() % whole.width, 1 + random() % whole.height);
    return Window(random() % (whole.width - size.width + 1),
                  random() % (whole.height - size.height + 1), size);
  };
  const auto cut = [](const at::Tensor& maps, Window part) {
    return maps.narrow(2, part.top, part.size.height).narrow(3, part.left, part.size.width);
  };
  const at::Tensor levels =
      at::from_blob(image.row(0), {1, 151, 203, 3}, at::kByte).permute({0, 3, 1, 2}).to(at::kFloat);
  for (int trial = 0; trial < 100; ++trial) {
    const Window region = part_of(image.size());
    const Size resized(2 + random() % 60, 2 + random() % 60);
    const Window wanted = part_of(resized);
    const at::Tensor means =
        at::adaptive_avg_pool2d(cut(levels, region), {resized.height, resized.width});
    OnEveryTarget([&] {
      FeatureMaps maps;
      maps.Reshape(1, wanted.size, 3);
      ResampleByArea(image, region, resized, wanted, maps, 0);
      EXPECT_TRUE(View(maps).equal(cut(means, wanted).sub(127.5).div(128)));
    });
  }
}

// Expected values: a comparison of all pairs.
TEST(SuppressOverlaps, MissesNoPairAcrossCellsOrBeyondTheImage) {
  TestContext test;
  std::mt19937 random(3);
  std::vector<Candidate> candidates(1500);
  for (float probability = 1; Candidate& candidate : candidates) {
    const float left = random() % 900 - 200.0f, top = random() % 700 - 200.0f;
    const float side = 10 + random() % (random() % 4 == 0 ? 300 : 40);
    candidate.box = {left, top, left + side, top + side};
    candidate.probability = probability *= 0.999;
  }
  for (const Overlap overlap : {Overlap::kOfUnion, Overlap::kOfSmaller}) {
    const double extra = overlap == Overlap::kOfSmaller;
    std::vector<Candidate> expected;
    for (const Candidate& next : candidates) {
      const auto hides = [&](const Candidate& kept) {
        const Box &a = next.box, &b = kept.box;
        const double wide = std::min(a.right, b.right) - std::max(a.left, b.left) + extra;
        const double tall = std::min(a.bottom, b.bottom) - std::max(a.top, b.top) + extra;
        const double whole = extra > 0 ? std::pow(std::min(a.width(), b.width()) + 1, 2)
                                       : a.area() + b.area() - wide * tall;
        return wide > 0 && tall > 0 && wide * tall > whole / 2;
      };
      if (std::ranges::none_of(expected, hides)) expected.push_back(next);
    }
    std::vector<Candidate> kept = candidates;
    std::ranges::shuffle(kept, random);
    ASSERT_TRUE(SuppressOverlaps(kept, overlap, 0.5, {500, 300}, test.context).ok());
    EXPECT_LT(kept.size(), candidates.size());
    EXPECT_TRUE(
        std::ranges::equal(kept, expected, {}, &Candidate::probability, &Candidate::probability));
  }
}

}  // namespace
}  // namespace likeness::embedding
