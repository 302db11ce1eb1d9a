// StyleGAN2 (Karras et al. 2020). Tensors are float32. Thread-safe.
#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <string>
#include <vector>

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/data.pb.h"

namespace likeness {
struct StyleGan;
}  // namespace likeness

namespace likeness::faces {

// Draws batches of faces for one thread, which others may help. It keeps its memory between them.
class Painter {
 public:
  virtual ~Painter() = default;
  // From W+ [face, row, unit] to images [face, y, x, channel], both on the CPU and contiguous. The
  // images last until the next call.
  virtual absl::StatusOr<at::Tensor> Paint(const at::Tensor& latents, Context& context) = 0;
};

// What a tuned layer made of a batch, for those who follow a gradient back. Channels are padded.
struct LayerRecord {
  at::Tensor gain;          // [face, channel]: its demodulation, times √2.
  at::Tensor colour_style;  // [face, channel], if it adds to the image.
  at::Tensor style;         // [face, input channel].
  at::Tensor next_style;    // [face, channel], and nowhere 0. After the last layer, it is 1.
  at::Tensor activations;   // [face, y, x, channel], times `next_style`.
};

class Generator {
 public:
  virtual ~Generator() = default;

  // The side of its images, and the rows and units of its W+.
  virtual int64_t side() const = 0;
  virtual int64_t rows() const = 0;
  virtual int64_t units() const = 0;
  // On the CPU, with all its noise.
  virtual const StyleGan& weights() const = 0;

  // From Z to W, both [face, unit] and on the same device. No face depends on the others.
  virtual at::Tensor MapToW(const at::Tensor& z) const = 0;
  // The mean of W, [unit], on the CPU.
  virtual at::Tensor MeanW() const = 0;

  // From W+ [face, row, unit] to images [face, channel, y, x] of about -1 to 1, with the fixed
  // noise, in plain ATen: on the process's device, and differentiable.
  virtual at::Tensor Trace(const at::Tensor& latents) const = 0;

  // The quickest way to the same images. It must not outlive the generator.
  virtual std::unique_ptr<Painter> NewPainter() const = 0;
  // A tuned painter, which fills `records` anew with each batch.
  virtual std::unique_ptr<Painter> NewRecorder(std::vector<LayerRecord>& records) const = 0;
  struct Needs {
    int64_t batch;        // The faces to paint at once.
    double shared_bytes;  // For all painters together.
    double painter_bytes;
  };
  virtual Needs PaintingNeeds(int threads) const = 0;

  // For a methods sentence: where its noise and its mean come from.
  virtual std::string DescribeNoise() const = 0;
  virtual std::string DescribeMean() const = 0;
};

// From a model of the architecture stylegan2, or the decoder within one of e4e. The last few stay
// loaded.
absl::StatusOr<std::shared_ptr<const Generator>> LoadGenerator(const v1::Input& model,
                                                               Context& context);

}  // namespace likeness::faces
