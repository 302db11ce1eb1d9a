#include "services/embedding/networks/network.h"

namespace likeness::embedding {
namespace {

class PixelModel : public Network {
 public:
  explicit PixelModel(Size size) {
    outline_ = {
        .architecture = "pixel model",
        .preprocessing = {.stretched = size, .crop = size},
        .layers = {{"pixels", "the red, green and blue values, from 0 to 255", 3 * size.area()}},
        .default_layer = "pixels"};
  }

  void Run(std::span<const float> batch, const Features& features, Workspace&) const override {
    float* out = features.at("pixels").data();
    for (size_t channel = 0; channel < 3; ++channel) {
      for (size_t i = channel; i < batch.size(); i += 3) *out++ = batch[i];
    }
  }
};

}  // namespace

std::unique_ptr<Network> MakePixelModel(Size size) { return std::make_unique<PixelModel>(size); }

}  // namespace likeness::embedding
