#include "services/faces/generator/tuned.h"

#include <ATen/ops/ones_like.h>

#include <algorithm>
#include <numbers>

#include "common/ops/winograd.h"

namespace likeness::faces {
namespace {

constexpr int64_t kMostFacesInBatch = 16;
constexpr int64_t kMostValuesInBatch = 1 << 23;
// Added to a style, it changes only 0, so that activations can be told from their record.
constexpr double kLeastStyle = 1e-18;

float* RowOf(const at::Tensor& tensor, int64_t row) {
  return tensor.defined() ? tensor.data_ptr<float>() + row * tensor.stride(0) : nullptr;
}

}  // namespace

TunedSynthesis::Style::Style(const Affine& affine)
    : weight(affine.weight), bias(Padded(affine.bias, 1)) {}

// The activation's gain of √2 is folded into what comes before it.
TunedSynthesis::Layer TunedSynthesis::Pack(int64_t index) const {
  const ModulatedLayer& source = gan_.layers[index];
  Layer layer{Style(source.style), PackedMatrix(Padded(source.KernelPowers(), 2)),
              (index % 2 == 1 ? MakeDoublingLayer : MakePlainLayer)(Padded(source.weight, 2)),
              Padded(source.bias, 1).mul(std::numbers::sqrt2),
              source.noise.mul(source.noise_strength * std::numbers::sqrt2).contiguous()};
  if (index % 2 == 0) {
    layer.colour_style = Style(gan_.colours[index / 2].style);
    layer.colours = Padded(gan_.colours[index / 2].weight.flatten(1).t(), 1).t().contiguous();
  }
  return layer;
}

absl::Status TunedSynthesis::Prepare(Context& context) const {
  const std::lock_guard lock(mutex_);
  if (!layers_.empty()) return absl::OkStatus();
  std::vector<Layer> layers(gan_.layers.size());
  RETURN_IF_ERROR(context.ParallelFor(std::ssize(layers), [&](int64_t index, int) {
    KeepWorkOnThisThread();
    layers[index] = Pack(index);
    return absl::OkStatus();
  }));
  layers_ = std::move(layers);
  return absl::OkStatus();
}

int64_t TunedSynthesis::LargestInput(bool doubling) const {
  int64_t largest = 0;
  for (int64_t i = doubling ? 1 : 0; i < std::ssize(gan_.layers); i += 2) {
    const int64_t side = SideOfLayer(i / 2 * 2);
    largest = std::max(largest, side * side * PaddedChannels(gan_.layers[i].weight.size(1)));
  }
  return largest;
}

class TunedSynthesis::OwnPainter : public Painter {
 public:
  OwnPainter(const TunedSynthesis& synthesis, std::vector<LayerRecord>* records)
      : synthesis_(synthesis),
        gan_(synthesis.gan_),
        layers_(synthesis.layers_),
        records_(records) {}

  absl::StatusOr<at::Tensor> Paint(const at::Tensor& latents, Context& context) override {
    RETURN_IF_ERROR(synthesis_.Prepare(context));
    scratch_.resize(context.threads());
    const int64_t faces = latents.size(0);
    if (records_ != nullptr) records_->clear();
    // Each kind of layer reads its own, and writes the other's.
    at::Tensor maps[] = {BorrowTensor({faces * synthesis_.LargestInput(false)}, workspace_),
                         BorrowTensor({faces * synthesis_.LargestInput(true)}, workspace_)};
    at::Tensor style = layers_[0].style.Of(latents.select(1, 0));
    const at::Tensor first =
        Padded(gan_.constant, 1).permute({1, 2, 0}).mul(style.view({faces, 1, 1, -1}));
    maps[0].narrow(0, 0, first.numel()).view_as(first).copy_(first);

    at::Tensor image;
    for (int64_t i = 0; i < std::ssize(layers_); ++i) {
      const Layer& layer = layers_[i];
      const bool is_last = i + 1 == std::ssize(layers_);
      const at::Tensor gain = layer.powers.Times(style.square())
                                  .add_(kDemodulationEpsilon)
                                  .rsqrt_()
                                  .mul_(std::numbers::sqrt2);
      const at::Tensor next_row = latents.select(1, i + 1);
      const at::Tensor own_style = style;
      style = is_last ? at::Tensor() : layers_[i + 1].style.Of(next_row);
      at::Tensor colour_style, colours;
      if (i % 2 == 0) {
        colour_style = layer.colour_style.Of(next_row);
        colours = colour_style.unsqueeze(1).mul(layer.colours).contiguous();
        ASSIGN_OR_RETURN(image, Enlarged(image, faces, i / 2, context));
      }
      if (records_ != nullptr) {
        style = is_last ? at::ones_like(gain) : style.add_(kLeastStyle);
        const int64_t side = SideOfLayer(i);
        maps[1 - i % 2] = BorrowTensor({faces, side, side, gain.size(1)}, workspace_);
        records_->push_back({gain, colour_style, own_style, style, maps[1 - i % 2]});
      }
      LayerPass pass{.faces = faces,
                     .side = SideOfLayer(i / 2 * 2),
                     .input = maps[i % 2].data_ptr<float>(),
                     .output = style.defined() ? maps[1 - i % 2].data_ptr<float>() : nullptr,
                     .image = image.data_ptr<float>(),
                     .noise = layer.noise.data_ptr<float>(),
                     .scratch = scratch_};
      for (int64_t face = 0; face < faces; ++face) {
        pass.endings.push_back({gain.size(1), RowOf(gain, face), layer.bias.data_ptr<float>(),
                                RowOf(style, face), RowOf(colours, face)});
      }
      RETURN_IF_ERROR(layer.convolution->Run(pass, context));
    }
    return image;
  }

 private:
  // What a level's colours are added to: its bias, and the image so far at twice its size.
  absl::StatusOr<at::Tensor> Enlarged(const at::Tensor& image, int64_t faces, int64_t level,
                                      Context& context) {
    constexpr int64_t kRowsInPart = 64;
    const int64_t side = SideOfLayer(2 * level), rows = faces * side;
    const at::Tensor bias = gan_.colours[level].bias.contiguous();
    const at::Tensor larger = BorrowTensor({faces, side, side, 3}, workspace_);
    if (level == 0) return larger.copy_(bias);
    const int64_t parts = (rows + kRowsInPart - 1) / kRowsInPart;
    RETURN_IF_ERROR(context.ParallelFor(parts, [&](int64_t part, int) {
      for (int64_t row = part * kRowsInPart; row < std::min(rows, (part + 1) * kRowsInPart);
           ++row) {
        DoubleImageRow(RowOf(image, row / side), side / 2, row % side, bias.data_ptr<float>(),
                       RowOf(larger, 0) + row * side * 3);
      }
      return absl::OkStatus();
    }));
    return larger;
  }

  const TunedSynthesis& synthesis_;
  const StyleGan& gan_;
  const std::vector<Layer>& layers_;
  std::vector<LayerRecord>* const records_;
  Workspace workspace_;
  std::vector<Workspace> scratch_;
};

std::unique_ptr<Painter> TunedSynthesis::NewPainter(std::vector<LayerRecord>* records) const {
  return std::make_unique<OwnPainter>(*this, records);
}

Generator::Needs TunedSynthesis::PaintingNeeds(int threads) const {
  double weights = 0;
  int64_t scratch = 0;
  for (int64_t i = 0; i < std::ssize(gan_.layers); ++i) {
    const int64_t outputs = PaddedChannels(gan_.layers[i].weight.size(0));
    weights += (i % 2 == 0 ? kWinogradPoints : 9) * outputs * gan_.layers[i].weight.size(1);
    scratch = std::max(scratch, ScratchValues(outputs, SideOfLayer(i / 2 * 2)));
  }
  const int64_t face = LargestInput(false) + LargestInput(true) + 4 * gan_.side() * gan_.side();
  const int64_t batch = std::clamp<int64_t>(kMostValuesInBatch / face, 1, kMostFacesInBatch);
  return {batch, weights * sizeof(float), 1.0 * (batch * face + threads * scratch) * sizeof(float)};
}

}  // namespace likeness::faces
