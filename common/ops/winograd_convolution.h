#pragma once

#include "common/ops/ops.h"
#include "common/ops/winograd.h"

namespace likeness {

// True if a convolution can go Winograd's way, and gains by it.
bool SuitsWinograd(const Affine& kernel, at::IntArrayRef input, Sweep sweep);

// Takes any number of images.
OwnedOp MakeWinogradConvolution(const Affine& kernel, TileEnd end);

}  // namespace likeness
