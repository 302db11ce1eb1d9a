// The gradient of tuned synthesis by its latent. Since the weights stay as they are, each layer
// takes one convolution, as it does forwards. Thread-safe.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "common/checkpoints/stylegan_layout.h"
#include "services/faces/generator/generator.h"

namespace likeness::faces {

class BackPass {
 public:
  // Those of its weights, and those of one image's records and gradients.
  static double WeightBytes(const StyleGan& gan);
  static double WorkingBytes(const StyleGan& gan);

  // The generator outlives the result.
  static absl::StatusOr<std::unique_ptr<const BackPass>> Make(const StyleGan& gan,
                                                              Context& context);
  explicit BackPass(const StyleGan& gan) : gan_(gan), layers_(gan.layers.size()) {}

  // From the gradient by one image, [1, channel, y, x], to that by its latent, [row, unit]. It runs
  // on the calling thread, and overwrites the records' activations.
  at::Tensor Run(at::Tensor by_image, std::span<const LayerRecord> records,
                 Workspace& workspace) const;

 private:
  // Channels are padded, and the activation's gain of √2 is folded in, as they are forwards.
  struct Layer {
    OwnedOp convolution;
    at::Tensor powers;  // [input, output].
    at::Tensor bias;
    at::Tensor noise;
    at::Tensor colours;  // [3, channel].
  };

  Layer Pack(int64_t index) const;
  // Gives the sums of BackThroughEnd.
  at::Tensor ThroughEnd(int64_t index, const LayerRecord& record, const at::Tensor& by_next_input,
                        const at::Tensor& by_image) const;
  at::Tensor ThroughConvolution(int64_t index, const at::Tensor& by_sums,
                                Workspace& workspace) const;

  const StyleGan& gan_;
  std::vector<Layer> layers_;
};

}  // namespace likeness::faces
