#include "services/faces/inversion/back_pass.h"

#include <ATen/ops/zeros.h>

#include <algorithm>
#include <numbers>

#include "services/faces/generator/packed.h"
#include "services/faces/inversion/back_kernels.h"
#include "services/faces/inversion/convolution.h"

namespace likeness::faces {
namespace {

bool Doubles(int64_t layer) { return layer % 2 == 1; }

float* ValuesOf(const at::Tensor& tensor, int64_t skipped = 0) {
  return tensor.defined() ? tensor.data_ptr<float>() + skipped : nullptr;
}

// The reverse of doubling an image [y, x, channel] along its first axis.
at::Tensor BackThroughDoubling(const at::Tensor& by_larger) {
  const at::Tensor even = by_larger.slice(0, 0, {}, 2), odd = by_larger.slice(0, 1, {}, 2);
  const at::Tensor result = even.add(odd).mul_(0.75);
  result.slice(0, 1).add_(odd.slice(0, 0, -1), 0.25);
  result.slice(0, 0, -1).add_(even.slice(0, 1), 0.25);
  return result;
}

// Adds to the gradient by a row of the latent what comes through a style that is made of it.
void AddThroughStyle(const Affine& style, const at::Tensor& by_style, const at::Tensor& by_row) {
  by_row.addmv_(style.weight.t(), by_style.narrow(0, 0, style.weight.size(0)));
}

}  // namespace

double BackPass::WeightBytes(const StyleGan& gan) {
  double values = 0;
  for (int64_t i = 0; const ModulatedLayer& layer : gan.layers) {
    values += (Doubles(i++) ? 9 : kWinogradPoints) * PaddedChannels(layer.weight.size(0)) *
              PaddedChannels(layer.weight.size(1));
  }
  return values * sizeof(float);
}

double BackPass::WorkingBytes(const StyleGan& gan) {
  double all = 0, largest = 0;
  for (const ModulatedLayer& layer : gan.layers) {
    const double map = layer.noise.nbytes() * PaddedChannels(layer.bias.numel());
    all += map;
    largest = std::max(largest, map);
  }
  return all + 2 * largest;
}

absl::StatusOr<std::unique_ptr<const BackPass>> BackPass::Make(const StyleGan& gan,
                                                               Context& context) {
  auto pass = std::make_unique<BackPass>(gan);
  RETURN_IF_ERROR(context.ParallelFor(std::ssize(gan.layers), [&](int64_t index, int) {
    KeepWorkOnThisThread();
    pass->layers_[index] = pass->Pack(index);
    return absl::OkStatus();
  }));
  return pass;
}

BackPass::Layer BackPass::Pack(int64_t index) const {
  const ModulatedLayer& source = gan_.layers[index];
  const at::Tensor weight = Padded(source.weight, 2).transpose(0, 1);
  const at::Tensor no_bias = at::zeros({weight.size(0)});
  const int64_t side = SideOfLayer(index);
  Layer layer{
      Doubles(index)
          ? MakePlainConvolution({weight.contiguous(), no_bias}, side + 1, {3, 2, 0})
          : MakePlainConvolution({weight.flip({2, 3}).contiguous(), no_bias}, side, Sweep::Same(3)),
      Padded(source.KernelPowers(), 2).t(), Padded(source.bias, 1).mul(std::numbers::sqrt2),
      source.noise.mul(source.noise_strength * std::numbers::sqrt2).contiguous()};
  if (!Doubles(index)) {
    layer.colours = Padded(gan_.colours[index / 2].weight.flatten(1).t(), 1).t().contiguous();
  }
  return layer;
}

at::Tensor BackPass::ThroughEnd(int64_t index, const LayerRecord& record,
                                const at::Tensor& by_next_input, const at::Tensor& by_image) const {
  const Layer& layer = layers_[index];
  const int64_t side = SideOfLayer(index), channels = layer.bias.numel();
  const at::Tensor over_next_style = record.next_style.reciprocal();
  const LayerEnd end{.channels = channels,
                     .gain = ValuesOf(record.gain),
                     .bias = ValuesOf(layer.bias),
                     .next_style = ValuesOf(record.next_style),
                     .over_next_style = ValuesOf(over_next_style),
                     .colours = ValuesOf(layer.colours),
                     .colour_style = ValuesOf(record.colour_style)};
  // One running sum over a million pixels would lose its last digits.
  const at::Tensor sums = at::zeros({side, kBackSums, channels});
  for (int64_t y = 0; y < side; ++y) {
    const int64_t first = y * side;
    BackThroughEnd(end,
                   {side, ValuesOf(layer.noise, first), ValuesOf(by_next_input, first * channels),
                    ValuesOf(by_image, first * 3), ValuesOf(record.activations, first * channels)},
                   ValuesOf(sums, y * kBackSums * channels));
  }
  return sums.sum(0);
}

at::Tensor BackPass::ThroughConvolution(int64_t index, const at::Tensor& by_sums,
                                        Workspace& workspace) const {
  const Op& convolution = *layers_[index].convolution;
  if (!Doubles(index)) return convolution(by_sums, workspace);
  const int64_t side = by_sums.size(1), channels = by_sums.size(3);
  const at::Tensor sharp = BorrowTensor({1, side + 1, side + 1, channels}, workspace);
  BackThroughBlur(ValuesOf(by_sums), side, channels, ValuesOf(sharp));
  return convolution(sharp, workspace);
}

at::Tensor BackPass::Run(at::Tensor by_image, std::span<const LayerRecord> records,
                         Workspace& workspace) const {
  const at::Tensor by_latent = at::zeros({gan_.rows(), gan_.units()});
  by_image = by_image[0].permute({1, 2, 0}).contiguous();
  at::Tensor by_input;
  for (int64_t i = std::ssize(layers_) - 1; i >= 0; --i) {
    const LayerRecord& record = records[i];
    const at::Tensor sums = ThroughEnd(i, record, by_input, Doubles(i) ? at::Tensor() : by_image);
    if (by_input.defined()) {
      AddThroughStyle(gan_.layers[i + 1].style, sums[kByNextStyle], by_latent[i + 1]);
    }
    if (!Doubles(i)) {
      AddThroughStyle(gan_.colours[i / 2].style, sums[kByColourStyle], by_latent[i + 1]);
      by_image = BackThroughDoubling(BackThroughDoubling(by_image).transpose(0, 1))
                     .transpose(0, 1)
                     .contiguous();
    }
    // The gain is √(2 / Σ power × style²).
    const at::Tensor by_power = sums[kByLogGain].mul(record.gain[0].square()).mul_(-0.5);
    AddThroughStyle(gan_.layers[i].style, layers_[i].powers.mv(by_power).mul_(record.style[0]),
                    by_latent[i]);
    by_input.reset();
    by_input = ThroughConvolution(i, record.activations, workspace);
  }
  const at::Tensor constant = Padded(gan_.constant, 1).permute({1, 2, 0});
  AddThroughStyle(gan_.layers[0].style, by_input[0].mul(constant).flatten(0, 1).sum(0),
                  by_latent[0]);
  return by_latent;
}

}  // namespace likeness::faces
