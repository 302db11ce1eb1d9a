// The two kinds of layer of tuned synthesis. Each cuts its work into parts for the threads, and no
// value depends on where the cuts fall or on the other faces of a batch. Thread-safe.
#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <span>
#include <vector>

#include "common/compute/context.h"
#include "common/ops/workspace.h"
#include "services/faces/generator/kernels.h"

namespace likeness::faces {

// A batch's way through one layer. Maps are [face, y, x, channel].
struct LayerPass {
  int64_t faces;
  int64_t side;  // Of the input.
  float* input;  // Already scaled by the layer's style.
  float* output;
  float* image;
  const float* noise;
  std::vector<Ending> endings;   // For each face.
  std::span<Workspace> scratch;  // For each of the context's slots.
};

class TunedLayer {
 public:
  virtual ~TunedLayer() = default;
  virtual absl::Status Run(const LayerPass& pass, Context& context) const = 0;
};

// These take a weight [output, input, 3, 3] with padded channels.

// Winograd's convolution, which also adds to the image.
std::unique_ptr<TunedLayer> MakePlainLayer(const at::Tensor& weight);
// The transposed convolution and its blur.
std::unique_ptr<TunedLayer> MakeDoublingLayer(const at::Tensor& weight);

// The most scratch values that a thread needs for a layer with so many channels, and this input.
int64_t ScratchValues(int64_t channels, int64_t side);

}  // namespace likeness::faces
