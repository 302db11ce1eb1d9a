// StyleGAN2's generator, as rosinality's stylegan2-pytorch saves it, and as e4e and pSp keep it
// for their decoder.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string>
#include <vector>

#include "common/checkpoints/model_files.h"
#include "common/ops/ops.h"

namespace likeness {

inline constexpr float kLeak = 0.2f;  // The slope of every activation below zero.
inline constexpr double kDemodulationEpsilon = 1e-8;

// Of its output, and of its noise.
constexpr int64_t SideOfLayer(int64_t layer) { return int64_t{4} << (layer + 1) / 2; }

// A convolution whose input channels a latent scales.
struct ModulatedLayer {
  // The sum of the squares of each kernel: [output, input].
  at::Tensor KernelPowers() const { return weight.square().sum({2, 3}); }

  Affine style;       // From a latent to those scales.
  at::Tensor weight;  // [output, input, y, x].
  at::Tensor bias;
  // For those of 3 × 3. The noise is [y, x], or undefined if the checkpoint has none.
  at::Tensor noise;
  float noise_strength = 0;
};

// Each tensor is at the scale at which it is used: the equalised learning rate is folded in.
struct StyleGan {
  int64_t side() const { return int64_t{2} << colours.size(); }
  int64_t rows() const { return 2 * std::ssize(colours); }
  int64_t units() const { return mapping[0].weight.size(0); }

  std::vector<Affine> mapping;
  at::Tensor mean_w;    // [unit], or undefined if the checkpoint has none.
  at::Tensor constant;  // [channel, 4, 4].
  // Layer i takes row i of W+, and doubles the side if i is odd.
  std::vector<ModulatedLayer> layers;
  // Those of 1 × 1. Number i follows layer 2i, takes row 2i + 1, and adds to the image.
  std::vector<ModulatedLayer> colours;
};

// Its sizes follow from its tensors' shapes. Checks every one of them, and says what the file is if
// it is no such generator. Other networks in the file are passed over.
absl::StatusOr<StyleGan> ReadStyleGan(const ModelFiles& files, Context& context);

}  // namespace likeness
