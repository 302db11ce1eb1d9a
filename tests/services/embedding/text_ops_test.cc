// Expected values: ATen's own operations, in double.
#include <ATen/Context.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/randn.h>
#include <gtest/gtest.h>

#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "common/ops/ops.h"
#include "tests/services/embedding/every_target.h"

namespace likeness::embedding {
namespace {

class TextOps : public testing::Test {
 protected:
  TextOps() {
    KeepWorkOnThisThread();
    at::manual_seed(1);
  }

  int64_t Pick(const std::vector<int64_t>& from) { return from[random_() % from.size()]; }
  static at::Tensor Exact(const at::Tensor& x) { return x.to(at::kDouble); }
  static void ExpectNear(const at::Tensor& ours, const at::Tensor& expected) {
    ASSERT_EQ(ours.sizes(), expected.sizes());
    EXPECT_LE(ours.sub(expected).norm().item<double>(), 1e-5 * expected.norm().item<double>())
        << ours.sizes();
  }

  std::mt19937 random_{1};
  Workspace workspace_;
};

TEST_F(TextOps, LinearMatchesAtenAndARowIsTheSameAlone) {
  for (int trial = 0; trial < 40; ++trial) {
    const at::Tensor input = at::randn({Pick({1, 5, 7, 289}), Pick({1, 19, 768, 800})});
    const Affine affine{at::randn({input.size(1), Pick({3, 64, 150})}).t(), {}};
    const at::Tensor bias = at::randn({affine.weight.size(0)});
    const at::Tensor residual = at::randn({input.size(0), bias.size(0)});
    const Epilogue epilogue{Pick({0, 1}) == 1, static_cast<Activation>(trial % 5)};
    const at::Tensor sum = Exact(input)
                               .mm(Exact(affine.weight).t())
                               .add(bias)
                               .add(residual, epilogue.adds_residual ? 1 : 0);
    const at::Tensor activated[] = {sum, sum.relu(), at::gelu(sum), at::gelu(sum, "tanh"),
                                    sum.mul(sum.mul(1.702).sigmoid())};
    OnEveryTarget([&] {
      const OwnedOp op = MakeLinear({affine.weight, bias}, epilogue);
      const auto from_row = [&](int64_t row) {
        return (*op)(input.slice(0, row), workspace_,
                     epilogue.adds_residual ? residual.slice(0, row).clone() : at::Tensor());
      };
      const at::Tensor output = from_row(0);
      ExpectNear(output, activated[trial % 5]);
      EXPECT_TRUE(from_row(-1)[0].equal(output[-1]));
    });
  }
}

TEST_F(TextOps, LayerNormMatchesAtenFarFromZero) {
  for (const int64_t width : {2, 16, 37, 384}) {
    const at::Tensor input = at::randn({9, width}).add(10);
    const Affine affine{at::randn({width}), at::randn({width})};
    OnEveryTarget([&] {
      ExpectNear(
          (*MakeLayerNorm(affine, 1e-2))(input, workspace_),
          at::layer_norm(Exact(input), width, Exact(affine.weight), Exact(affine.bias), 1e-2));
    });
  }
}

TEST_F(TextOps, AttentionMatchesAMaskedSoftmax) {
  constexpr int64_t kLongest = 70;
  for (int trial = 0; trial < 40; ++trial) {
    TextAttention design{{Pick({1, 3, 16, 17}), Pick({8, 33, kLongest}), Pick({1, 9})},
                         Pick({1, 3}),
                         Pick({0, 0, 1, 5, 16, 20, 100})};
    if (Pick({0, 1}) == 1) design.bias = at::randn({design.heads, 2 * kLongest - 1});
    const int64_t width = design.heads * Pick({1, 12, 64});
    const at::Tensor input =
        at::randn({std::reduce(design.lengths.begin(), design.lengths.end()), 3 * width})
            .mul(Pick({1, 3}));
    OnEveryTarget([&] {
      const auto outputs =
          (*MakeTextAttention(design))(input, workspace_).split_with_sizes(design.lengths);
      const auto texts = Exact(input).split_with_sizes(design.lengths);
      for (size_t i = 0; i < texts.size(); ++i) {
        const at::Tensor qkv = texts[i].unflatten(1, {3, design.heads, -1}).permute({1, 2, 0, 3});
        const at::Tensor places = at::arange(design.lengths[i]);
        const at::Tensor distances = places.unsqueeze(1).sub(places);
        at::Tensor scores = qkv[0].bmm(qkv[1].mT());
        if (design.bias.defined()) {
          scores.add_(
              design.bias.index_select(1, distances.flatten().add(kLongest - 1)).view_as(scores));
        }
        if (design.window > 0) {
          scores.masked_fill_(distances.lt(0).logical_or(distances.ge(design.window)),
                              -std::numeric_limits<double>::infinity());
        }
        ExpectNear(outputs[i], scores.softmax(2).bmm(qkv[2]).transpose(0, 1).flatten(1));
      }
    });
  }
}

}  // namespace
}  // namespace likeness::embedding
