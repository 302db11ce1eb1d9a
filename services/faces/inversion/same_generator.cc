#include "services/faces/inversion/same_generator.h"

#include <algorithm>
#include <vector>

namespace likeness::faces {
namespace {

// bfloat16 rounds by up to this share.
constexpr double kRounding = 1.0 / 256;

std::vector<at::Tensor> SynthesisWeights(const StyleGan& gan) {
  std::vector<at::Tensor> tensors = {gan.constant};
  for (const std::vector<ModulatedLayer>* layers : {&gan.layers, &gan.colours}) {
    for (const ModulatedLayer& layer : *layers) {
      tensors.insert(tensors.end(),
                     {layer.weight, layer.bias, layer.style.weight, layer.style.bias});
    }
  }
  return tensors;
}

bool AreAlike(const at::Tensor& one, const at::Tensor& other) {
  return one.sizes() == other.sizes() &&
         one.dist(other).item<double>() <= kRounding * one.norm().item<double>();
}

}  // namespace

bool AreSameGenerator(const StyleGan& one, const StyleGan& other) {
  return std::ranges::equal(SynthesisWeights(one), SynthesisWeights(other), AreAlike);
}

}  // namespace likeness::faces
