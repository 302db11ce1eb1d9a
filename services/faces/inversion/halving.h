// Convolutions of 3 × 3 with a stride of 2 and a padding of 1, where many kernels read one map.
// What they share is computed once. Maps are one image each, [1, side, side, channel], and their
// side is even. Thread-safe.
#pragma once

#include <vector>

#include "common/ops/ops.h"
#include "services/faces/generator/packed.h"

namespace likeness::faces {

class Halving {
 public:
  // The bytes that the weights take, as it holds them.
  static double Bytes(int64_t side, int64_t channels);
  // A map, as every Halving of its side reads it.
  static at::Tensor Prepare(const at::Tensor& map, Workspace& workspace);

  // The kernel has as many outputs as inputs, and is for maps of this side.
  Halving(const Affine& kernel, int64_t side);

  at::Tensor operator()(const at::Tensor& prepared, Workspace& workspace) const;

 private:
  int64_t side_;
  at::Tensor bias_;
  // It has one of these.
  OwnedOp of_patches_;
  std::vector<PackedMatrix> of_points_;
};

}  // namespace likeness::faces
