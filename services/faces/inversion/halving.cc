// Small maps are cut into patches, which one product turns into outputs.
//
// Large ones take fewer multiplications. Along an axis, four outputs read nine inputs: the middle
// tap reads the four odd ones, and the outer taps are a filter of two over the five even ones,
// which Winograd's F(4, 2) does with five products. So a tile of 4 × 4 takes 81 products in place
// of 144.
#include "services/faces/inversion/halving.h"

#include <ATen/ops/from_blob.h>
#include <ATen/ops/kron.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>

#include "common/ops/device.h"

namespace likeness::faces {
namespace {

constexpr int64_t kTile = 4;
constexpr int64_t kPoints = 9;
// The last four points all have the middle tap as their weight.
constexpr int64_t kWeights = 6;

// Polynomials are evaluated at 0, 1, -1, 2 and infinity.
// clang-format off
constexpr float kFromTaps[kWeights][3] = {
    { 1.f / 2, 0,        0},
    {-1.f / 2, 0, -1.f / 2},
    {-1.f / 6, 0,  1.f / 6},
    { 1.f / 6, 0,  1.f / 3},
    {       0, 0,        1},
    {       0, 1,        0}};
constexpr float kFromInputs[kPoints][kPoints] = {
    {2, 0, -1, 0, -2, 0,  1, 0, 0},
    {0, 0, -2, 0, -1, 0,  1, 0, 0},
    {0, 0,  2, 0, -3, 0,  1, 0, 0},
    {0, 0, -1, 0,  0, 0,  1, 0, 0},
    {0, 0,  2, 0, -1, 0, -2, 0, 1},
    {0, 1,  0, 0,  0, 0,  0, 0, 0},
    {0, 0,  0, 1,  0, 0,  0, 0, 0},
    {0, 0,  0, 0,  0, 1,  0, 0, 0},
    {0, 0,  0, 0,  0, 0,  0, 1, 0}};
constexpr float kToOutputs[kTile][kPoints] = {
    {1, 1,  1, 1, 0, 1, 0, 0, 0},
    {0, 1, -1, 2, 0, 0, 1, 0, 0},
    {0, 1,  1, 4, 0, 0, 0, 1, 0},
    {0, 1, -1, 8, 1, 0, 0, 0, 1}};
// clang-format on

// The weights grow fourfold, which pays only if enough tiles share the reading of them.
bool IsTiled(int64_t side) { return side >= 64 && !OnDevice::Current().portable; }
// On a map of 2 × 2, the first row and column of taps see only padding.
int64_t LiveTaps(int64_t side) { return side == 2 ? 2 : 3; }

// Applies a matrix along both axes of squares, which are the first two dimensions of `x`.
template <size_t kRows, size_t kColumns>
at::Tensor Transform(const float (&matrix)[kRows][kColumns], const at::Tensor& x,
                     Workspace& workspace) {
  const at::Tensor one = at::from_blob(const_cast<float*>(matrix[0]), {kRows, kColumns});
  const at::Tensor columns = x.view({kColumns * kColumns, -1});
  at::Tensor result = BorrowTensor({kRows * kRows, columns.size(1)}, workspace);
  return at::mm_out(result, at::kron(one, one), columns);
}

at::Tensor Dense(const at::Tensor& view, Workspace& workspace) {
  return BorrowTensor(view.sizes(), workspace).copy_(view);
}

}  // namespace

double Halving::Bytes(int64_t side, int64_t channels) {
  const int64_t weights = IsTiled(side) ? kWeights : LiveTaps(side);
  return 1.0 * weights * weights * channels * channels * sizeof(float);
}

at::Tensor Halving::Prepare(const at::Tensor& map, Workspace& workspace) {
  const int64_t side = map.size(1), channels = map.size(3);
  if (side == 2) return map.view({1, -1});
  at::Tensor padded = BorrowTensor({side + 1, side + 1, channels}, workspace);
  padded.select(0, 0).zero_();
  padded.select(1, 0).zero_();
  padded.narrow(0, 1, side).narrow(1, 1, side).copy_(map[0]);
  // [y, x, channel, y within, x within].
  const auto windows = [&](int64_t size) {
    return padded.unfold(0, size, size - 1).unfold(1, size, size - 1);
  };
  if (!IsTiled(side)) {
    return Dense(windows(3).permute({0, 1, 3, 4, 2}), workspace).view({-1, 9 * channels});
  }
  const at::Tensor tiles = Dense(windows(kPoints).permute({3, 4, 0, 1, 2}), workspace);
  return Transform(kFromInputs, tiles, workspace).view({kPoints * kPoints, -1, channels});
}

Halving::Halving(const Affine& kernel, int64_t side) : side_(side), bias_(kernel.bias) {
  if (!IsTiled(side)) {
    const int64_t taps = LiveTaps(side);
    const at::Tensor live = kernel.weight.narrow(2, 3 - taps, taps).narrow(3, 3 - taps, taps);
    products_.push_back(MakeLinear({live.permute({0, 2, 3, 1}).flatten(1), bias_}));
    return;
  }
  Workspace workspace;
  const at::Tensor weights =
      Transform(kFromTaps, kernel.weight.permute({2, 3, 0, 1}).contiguous(), workspace);
  for (const at::Tensor& weight : weights.unbind()) {
    products_.push_back(MakeLinear({weight.view({bias_.size(0), -1}), at::zeros_like(bias_)}));
  }
}

at::Tensor Halving::operator()(const at::Tensor& prepared, Workspace& workspace) const {
  const int64_t half = side_ / 2, channels = bias_.size(0);
  if (!IsTiled(side_)) return (*products_[0])(prepared, workspace).view({1, half, half, channels});
  const at::Tensor products = BorrowTensor(prepared.sizes(), workspace);
  for (int64_t point = 0; point < kPoints * kPoints; ++point) {
    const int64_t y = std::min(point / kPoints, kWeights - 1);
    const int64_t x = std::min(point % kPoints, kWeights - 1);
    products[point].copy_((*products_[y * kWeights + x])(prepared[point], workspace));
  }
  const at::Tensor tiles = Transform(kToOutputs, products, workspace)
                               .view({kTile, kTile, half / kTile, half / kTile, channels});
  return Dense(tiles.permute({2, 0, 3, 1, 4}), workspace)
      .view({1, half, half, channels})
      .add_(bias_);
}

}  // namespace likeness::faces
