// Each Op's twin in plain ATen, for any device and for training. A factory of ops.h starts with
//
//   if (portable::Wanted()) return portable::MakeThing(...);
#pragma once

#include "common/ops/device.h"
#include "common/ops/ops.h"

namespace likeness::portable {

inline bool Wanted() { return OnDevice::Current().portable; }

OwnedOp MakeConvolution(const Affine& kernel, Sweep sweep, Epilogue epilogue);
OwnedOp MakeMaxPool(Sweep sweep);
OwnedOp MakeLinear(const Affine& affine, Epilogue epilogue);
OwnedOp MakeLayerNorm(const Affine& affine, double epsilon);
OwnedOp MakeAttention(int64_t queries, int64_t heads);
OwnedOp MakeTextAttention(const TextAttention& design);

}  // namespace likeness::portable
