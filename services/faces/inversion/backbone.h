// The layers of ArcFace's improved residual network (Deng et al. 2019), with squeeze and excitation
// (Hu, Shen & Sun 2018). Maps are one image each, [1, y, x, channel]. They are made and run on the
// current device. Thread-safe.
#pragma once

#include <map>
#include <string>

#include "common/checkpoints/e4e_layout.h"
#include "common/ops/ops.h"

namespace likeness::faces {

// By their names within a layer.
using Tensors = std::map<std::string, at::Tensor>;

class Stem {
 public:
  Stem() = default;
  explicit Stem(const Tensors& tensors);
  at::Tensor operator()(const at::Tensor& image, Workspace& workspace) const;

 private:
  OwnedOp convolution_;
  at::Tensor slopes_;
};

class ResidualUnit {
 public:
  // Roughly what its weights take, as it holds them.
  static double Bytes(const EncoderLayout::Unit& design);

  ResidualUnit() = default;
  ResidualUnit(const EncoderLayout::Unit& design, const Tensors& tensors);
  at::Tensor operator()(const at::Tensor& map, Workspace& workspace) const;

 private:
  int64_t stride_ = 1;
  Affine norm_;  // It cannot be folded into the kernel after it, which must see a padding of zeros.
  OwnedOp first_;
  at::Tensor slopes_;
  OwnedOp second_;
  at::Tensor squeeze_;
  at::Tensor excite_;
  OwnedOp projection_;  // Null if the unit keeps its width.
};

}  // namespace likeness::faces
