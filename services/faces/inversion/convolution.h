#pragma once

#include <vector>

#include "common/ops/device.h"
#include "common/ops/winograd_convolution.h"

namespace likeness::faces {

// With no activation, for one square map at a time. It goes Winograd's way where that gains.
inline OwnedOp MakePlainConvolution(const Affine& kernel, int64_t side, Sweep sweep) {
  const std::vector<int64_t> input = {1, side, side, kernel.weight.size(1)};
  if (!OnDevice::Current().portable && SuitsWinograd(kernel, input, sweep)) {
    return MakeWinogradConvolution(kernel, TileEnd::kLinear);
  }
  return MakeConvolution(kernel, input, sweep);
}

}  // namespace likeness::faces
