#include "services/faces/inversion/same_generator.h"

#include <algorithm>
#include <vector>

#include "common/checkpoints/stylegan_layout.h"
#include "common/models/origin.h"

namespace likeness::faces {
namespace {

// bfloat16 rounds by up to this share.
constexpr double kRounding = 1.0 / 256;

absl::StatusOr<std::vector<at::Tensor>> SynthesisWeights(const v1::Model& model, Context& context) {
  ASSIGN_OR_RETURN(const StyleGan gan, ReadStyleGan(FilesOf(model, context), context));
  std::vector<at::Tensor> tensors = {gan.constant};
  for (const std::vector<ModulatedLayer>* layers : {&gan.layers, &gan.colours}) {
    for (const ModulatedLayer& layer : *layers) {
      tensors.insert(tensors.end(), {layer.weight, layer.bias, layer.style.weight, layer.style.bias});
    }
  }
  return tensors;
}

bool AreAlike(const at::Tensor& one, const at::Tensor& other) {
  return one.sizes() == other.sizes() &&
         one.dist(other).item<double>() <= kRounding * one.norm().item<double>();
}

}  // namespace

absl::StatusOr<bool> HoldSameGenerator(const v1::Model& one, const v1::Model& other,
                                       Context& context) {
  if (Fingerprint(one) == Fingerprint(other)) return true;
  ASSIGN_OR_RETURN(const std::vector<at::Tensor> ones, SynthesisWeights(one, context));
  ASSIGN_OR_RETURN(const std::vector<at::Tensor> others, SynthesisWeights(other, context));
  return std::ranges::equal(ones, others, AreAlike);
}

}  // namespace likeness::faces
