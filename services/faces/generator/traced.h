// Synthesis in plain ATen, which runs on any device and can be differentiated. Thread-safe.
#pragma once

#include <mutex>
#include <vector>

#include "common/checkpoints/stylegan_layout.h"
#include "common/ops/device.h"
#include "services/faces/generator/generator.h"

namespace likeness::faces {

class TracedSynthesis {
 public:
  // The generator has all its noise.
  TracedSynthesis(const StyleGan& gan, const Device& device);

  // As in Generator.
  at::Tensor Trace(const at::Tensor& latents) const;
  std::unique_ptr<Painter> NewPainter() const;
  Generator::Needs PaintingNeeds() const;

 private:
  class OwnPainter;
  struct Layer {
    Affine style;
    at::Tensor weight;  // With its inputs first, if it doubles the side.
    at::Tensor power;   // [input, output]: the sum of the squares of a kernel.
    at::Tensor bias;
    at::Tensor noise;
  };

  at::Tensor Apply(int64_t index, const at::Tensor& x, const at::Tensor& w) const;
  at::Tensor AddColours(int64_t level, const at::Tensor& x, const at::Tensor& w,
                        const at::Tensor& image) const;
  at::Tensor FilterFor(const at::Tensor& x) const;

  const Device device_;
  at::Tensor constant_;
  at::Tensor filter_;
  std::vector<Layer> layers_;
  std::vector<Layer> colours_;
  int64_t largest_map_ = 0;  // In values.
  mutable std::mutex gpu_;   // Its memory holds one batch.
};

}  // namespace likeness::faces
