#include "services/faces/generator/traced.h"

#include <ATen/ops/conv2d.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <numbers>

namespace likeness::faces {
namespace {

constexpr auto kChannelsLast = at::MemoryFormat::ChannelsLast;
constexpr int64_t kMostValuesInBatch = 1 << 26;
constexpr int kMapsAtOnce = 5;

at::Tensor PerChannel(const at::Tensor& values) { return values.unsqueeze(-1).unsqueeze(-1); }

}  // namespace

// The activation's gain of √2 is folded into what comes before it.
TracedSynthesis::TracedSynthesis(const StyleGan& gan, const Device& device) : device_(device) {
  const auto placed = [&](const at::Tensor& tensor) { return tensor.to(device.place); };
  const auto style = [&](const ModulatedLayer& layer) {
    return Affine{placed(layer.style.weight), placed(layer.style.bias)};
  };
  const at::Tensor taps = at::tensor({0.25f, 0.75f, 0.75f, 0.25f});
  filter_ = placed(taps.outer(taps));
  constant_ = placed(gan.constant.unsqueeze(0).contiguous(kChannelsLast));
  for (const ModulatedLayer& layer : gan.layers) {
    const at::Tensor weight = layers_.size() % 2 == 1 ? layer.weight.transpose(0, 1) : layer.weight;
    layers_.push_back({style(layer), placed(weight.contiguous(kChannelsLast)),
                       placed(layer.KernelPowers().t()),
                       placed(PerChannel(layer.bias.mul(std::numbers::sqrt2))),
                       placed(layer.noise.mul(layer.noise_strength * std::numbers::sqrt2))});
    largest_map_ = std::max(largest_map_, layer.noise.numel() * layer.bias.numel());
  }
  for (const ModulatedLayer& layer : gan.colours) {
    colours_.push_back({style(layer), placed(layer.weight.flatten(1).t()), {}, placed(layer.bias)});
  }
}

at::Tensor TracedSynthesis::FilterFor(const at::Tensor& x) const {
  return filter_.expand({x.size(1), 1, 4, 4});
}

// To scale the inputs and outputs is to scale the weights, and lets all faces share them.
at::Tensor TracedSynthesis::Apply(int64_t index, const at::Tensor& x, const at::Tensor& w) const {
  const Layer& layer = layers_[index];
  const at::Tensor style = at::linear(w, layer.style.weight, layer.style.bias);
  const at::Tensor gain = style.square().mm(layer.power).add(kDemodulationEpsilon).rsqrt();
  at::Tensor y = x.mul(PerChannel(style));
  if (index % 2 == 1) {
    y = at::conv_transpose2d(y, layer.weight, {}, /*stride=*/2);
    y = at::conv2d(y, FilterFor(y), {}, 1, /*padding=*/1, 1, /*groups=*/y.size(1));
  } else {
    y = at::conv2d(y, layer.weight, {}, 1, /*padding=*/1);
  }
  y = y.mul(PerChannel(gain.mul(std::numbers::sqrt2))).add_(layer.noise).add_(layer.bias);
  return at::leaky_relu_(y, kLeak);
}

at::Tensor TracedSynthesis::AddColours(int64_t level, const at::Tensor& x, const at::Tensor& w,
                                       const at::Tensor& image) const {
  const Layer& layer = colours_[level];
  const at::Tensor style = at::linear(w, layer.style.weight, layer.style.bias);
  const at::Tensor pixels = x.permute({0, 2, 3, 1}).flatten(1, 2);
  const at::Tensor colours = layer.bias.baddbmm(pixels, style.unsqueeze(2).mul(layer.weight))
                                 .unflatten(1, {x.size(2), x.size(3)})
                                 .permute({0, 3, 1, 2});
  if (level == 0) return colours;
  return colours.add(at::conv_transpose2d(image, FilterFor(image), {}, /*stride=*/2, /*padding=*/1,
                                          0, /*groups=*/3));
}

at::Tensor TracedSynthesis::Trace(const at::Tensor& latents) const {
  const std::vector<at::Tensor> rows = latents.to(device_.place).unbind(1);
  at::Tensor x = constant_, image;
  for (int64_t i = 0; i < std::ssize(layers_); ++i) {
    x = Apply(i, x, rows.at(i));
    if (i % 2 == 0) image = AddColours(i / 2, x, rows.at(i + 1), image);
  }
  return image;
}

class TracedSynthesis::OwnPainter : public Painter {
 public:
  explicit OwnPainter(const TracedSynthesis& synthesis) : synthesis_(synthesis) {}

  absl::StatusOr<at::Tensor> Paint(const at::Tensor& latents, Context&) override {
    std::unique_lock lock(synthesis_.gpu_, std::defer_lock);
    if (!synthesis_.device_.place.is_cpu()) lock.lock();
    return synthesis_.Trace(latents).permute({0, 2, 3, 1}).contiguous().cpu();
  }

 private:
  const TracedSynthesis& synthesis_;
};

std::unique_ptr<Painter> TracedSynthesis::NewPainter() const {
  return std::make_unique<OwnPainter>(*this);
}

Generator::Needs TracedSynthesis::PaintingNeeds() const {
  const int64_t batch = std::clamp<int64_t>(kMostValuesInBatch / largest_map_, 1,
                                            std::max<int64_t>(device_.batch_size, 1));
  const int64_t values =
      device_.place.is_cpu() ? kMapsAtOnce * largest_map_ : 3 * layers_.back().noise.numel();
  return {batch, 0, 1.0 * batch * values * sizeof(float)};
}

}  // namespace likeness::faces
