// Small maps are cut into patches, which one product turns into outputs. Large ones go by tiles.
#include "services/faces/inversion/halving.h"

#include <ATen/ops/empty.h>

#include <algorithm>

#include "common/ops/device.h"
#include "services/faces/inversion/halving_tiles.h"

namespace likeness::faces {
namespace {

constexpr int64_t kCacheLine = 16;  // In values.

// The weights grow fourfold, which pays only if enough tiles share the reading of them.
bool IsTiled(int64_t side, int64_t channels) {
  return side >= 64 && channels % kChannelStep == 0 && !OnDevice::Current().portable;
}
// On a map of 2 × 2, the first row and column of taps see only padding.
int64_t LiveTaps(int64_t side) { return side == 2 ? 2 : 3; }

// The extra line keeps a tile's points from all falling in one set of the cache.
at::Tensor BorrowPoints(int64_t side, int64_t channels, Workspace& workspace) {
  const int64_t across = HalvingTiles{side}.across();
  return BorrowTensor({kHalvingPoints * kHalvingPoints, across * across * channels + kCacheLine},
                      workspace);
}

HalvingTiles TilesIn(const at::Tensor& points, int64_t side, int64_t channels) {
  return {side, channels, points.data_ptr<float>(), points.size(1)};
}

}  // namespace

double Halving::Bytes(int64_t side, int64_t channels) {
  const int64_t weights = IsTiled(side, channels) ? kHalvingWeights : LiveTaps(side);
  return 1.0 * weights * weights * channels * channels * sizeof(float);
}

at::Tensor Halving::Prepare(const at::Tensor& map, Workspace& workspace) {
  const int64_t side = map.size(1), channels = map.size(3);
  if (side == 2) return map.view({1, -1});
  if (IsTiled(side, channels)) {
    at::Tensor points = BorrowPoints(side, channels, workspace);
    TransformHalvingInput(map.data_ptr<float>(), TilesIn(points, side, channels));
    return points;
  }
  const at::Tensor padded = BorrowTensor({side + 1, side + 1, channels}, workspace);
  padded.select(0, 0).zero_();
  padded.select(1, 0).zero_();
  padded.narrow(0, 1, side).narrow(1, 1, side).copy_(map[0]);
  const at::Tensor patches = padded.unfold(0, 3, 2).unfold(1, 3, 2).permute({0, 1, 3, 4, 2});
  return BorrowTensor(patches.sizes(), workspace).copy_(patches).view({-1, 9 * channels});
}

Halving::Halving(const Affine& kernel, int64_t side)
    : side_(side), bias_(kernel.bias.contiguous()) {
  const int64_t channels = bias_.size(0);
  if (!IsTiled(side, channels)) {
    const int64_t taps = LiveTaps(side);
    const at::Tensor live = kernel.weight.narrow(2, 3 - taps, taps).narrow(3, 3 - taps, taps);
    of_patches_ = MakeLinear({live.permute({0, 2, 3, 1}).flatten(1), bias_});
    return;
  }
  const at::Tensor taps = kernel.weight.permute({2, 3, 0, 1}).contiguous();
  const at::Tensor weights = at::empty({kHalvingWeights * kHalvingWeights, channels, channels});
  TransformHalvingTaps(taps.data_ptr<float>(), channels * channels, weights.data_ptr<float>());
  for (const at::Tensor& weight : weights.unbind()) of_points_.emplace_back(weight);
}

at::Tensor Halving::operator()(const at::Tensor& prepared, Workspace& workspace) const {
  const int64_t half = side_ / 2, channels = bias_.size(0);
  if (of_patches_) return (*of_patches_)(prepared, workspace).view({1, half, half, channels});
  const at::Tensor products = BorrowPoints(side_, channels, workspace);
  const HalvingTiles in = TilesIn(prepared, side_, channels),
                     out = TilesIn(products, side_, channels);
  for (int64_t point = 0; point < kHalvingPoints * kHalvingPoints; ++point) {
    const int64_t y = std::min(point / kHalvingPoints, kHalvingWeights - 1);
    const int64_t x = std::min(point % kHalvingPoints, kHalvingWeights - 1);
    of_points_[y * kHalvingWeights + x].Multiply(in.points + point * in.point_stride,
                                                 in.across() * in.across(),
                                                 out.points + point * out.point_stride);
  }
  at::Tensor halved = BorrowTensor({1, half, half, channels}, workspace);
  TransformHalvingOutput(out, bias_.data_ptr<float>(), halved.data_ptr<float>());
  return halved;
}

}  // namespace likeness::faces
