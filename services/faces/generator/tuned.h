// Synthesis for the CPU, with channels last. A layer scales its activations by the next one's style
// as it stores them, so all faces share the packed weights, and each map is written and read once.
// Thread-safe.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "common/checkpoints/stylegan_layout.h"
#include "services/faces/generator/generator.h"
#include "services/faces/generator/packed.h"
#include "services/faces/generator/tuned_layers.h"

namespace likeness::faces {

class TunedSynthesis {
 public:
  // The generator has all its noise, and outlives this.
  explicit TunedSynthesis(const StyleGan& gan) : gan_(gan) {}

  // As in Generator.
  std::unique_ptr<Painter> NewPainter(std::vector<LayerRecord>* records = nullptr) const;
  Generator::Needs PaintingNeeds(int threads) const;

 private:
  class OwnPainter;
  struct Style {
    Style() = default;
    explicit Style(const Affine& affine);
    // [face, channel].
    at::Tensor Of(const at::Tensor& w) const { return weight.Times(w).add_(bias); }

    PackedMatrix weight;
    at::Tensor bias;
  };
  struct Layer {
    Style style;
    PackedMatrix powers;
    std::unique_ptr<TunedLayer> convolution;
    at::Tensor bias;
    at::Tensor noise;
    // For one that adds to the image.
    Style colour_style;
    at::Tensor colours;  // [3, channel].
  };

  // Packs the weights when they are first needed, since sampling has no use for them.
  absl::Status Prepare(Context& context) const;
  Layer Pack(int64_t index) const;
  // The values in one face's largest map that a plain layer reads, or a doubling one.
  int64_t LargestInput(bool doubling) const;

  const StyleGan& gan_;
  mutable std::mutex mutex_;
  mutable std::vector<Layer> layers_;
};

}  // namespace likeness::faces
