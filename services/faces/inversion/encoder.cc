#include "services/faces/inversion/encoder.h"

#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/upsample_bilinear2d.h>

#include <cmath>
#include <functional>
#include <mutex>

#include "common/jobs/rehearsal.h"
#include "common/models/origin.h"
#include "common/ops/device.h"

namespace likeness::faces {
namespace {

constexpr double kSlope = 0.01;

Affine AffineOf(const Tensors& tensors, const std::string& start) {
  return {tensors.at(start + "weight"), tensors.at(start + "bias")};
}

at::Tensor Doubled(const at::Tensor& map) {
  const int64_t side = 2 * map.size(1);
  return at::upsample_bilinear2d(map.permute({0, 3, 1, 2}), {side, side}, /*align_corners=*/true)
      .permute({0, 2, 3, 1});
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Encoder>> Encoder::Load(const v1::Model& model,
                                                             Context& context) {
  static std::mutex mutex;
  static auto* const last = new std::pair<std::string, std::shared_ptr<const Encoder>>;
  const std::string fingerprint = Fingerprint(model);
  const std::lock_guard lock(mutex);
  if (last->first == fingerprint) return last->second;

  const ModelFiles files = FilesOf(model, context);
  ASSIGN_OR_RETURN(const std::unique_ptr<Weights> weights, OpenWeights(files));
  const auto encoder = std::make_shared<Encoder>();
  ASSIGN_OR_RETURN(encoder->layout_, ReadEncoderLayout(files, *weights));
  if (ProcessDevice().place.is_cpu()) {
    RETURN_IF_ERROR(context.RequireMemory(encoder->weight_bytes(), "Loading it"));
  }
  if (Rehearsal::Of(context) != nullptr) return encoder;
  *last = {};
  RETURN_IF_ERROR(encoder->Build(*weights, context));
  *last = {fingerprint, encoder};
  return encoder;
}

absl::Status Encoder::Build(Weights& weights, Context& context) {
  // The start of some tensors' names, and what is made of them.
  std::vector<std::pair<std::string, std::function<void(const Tensors&)>>> parts;
  parts.emplace_back("encoder.input_layer.", [&](const Tensors& all) { stem_ = Stem(all); });
  backbone_.resize(layout_.backbone.size());
  for (size_t i = 0; i < backbone_.size(); ++i) {
    parts.emplace_back(absl::StrCat("encoder.body.", i, "."), [this, i](const Tensors& all) {
      backbone_[i] = ResidualUnit(layout_.backbone[i], all);
    });
  }
  parts.emplace_back("encoder.latlayer", [&](const Tensors& all) {
    for (const auto& [start, side] : {std::pair{"1.", 32}, {"2.", 64}}) {
      const auto [weight, bias] = AffineOf(all, start);
      laterals_[side] = MakeLinear({weight.flatten(1), bias});
    }
  });
  heads_.resize(layout_.rows);
  for (int64_t row = 0; row < layout_.rows; ++row) {
    parts.emplace_back(absl::StrCat("encoder.styles.", row, "."), [this, row](const Tensors& all) {
      Head& head = heads_[row];
      for (int64_t side = EncoderLayout::MapSide(row), i = 0; side > 1; side /= 2, i += 2) {
        head.halvings.emplace_back(AffineOf(all, absl::StrCat("convs.", i, ".")), side);
      }
      const auto [weight, bias] = AffineOf(all, "linear.");
      head.linear = MakeLinear({weight.div(std::sqrt(layout_.units)), bias});
    });
  }
  if (layout_.has_mean) {
    parts.emplace_back("latent_avg", [&](const Tensors& all) { mean_ = all.at(""); });
  }

  context.BeginStage("Loading the encoder", std::ssize(parts));
  return context.ParallelFor(std::ssize(parts), [&](int64_t i, int) {
    const OnDevice scope(ProcessDevice());
    KeepWorkOnThisThread();
    ASSIGN_OR_RETURN(Tensors tensors, ReadEncoderPart(layout_, parts[i].first, weights));
    for (auto& [name, tensor] : tensors) tensor = tensor.to(ProcessDevice().place);
    parts[i].second(tensors);
    context.Advance();
    return absl::OkStatus();
  });
}

double Encoder::weight_bytes() const {
  double bytes = 0;
  for (const EncoderLayout::Unit& unit : layout_.backbone) bytes += ResidualUnit::Bytes(unit);
  for (int64_t row = 0; row < layout_.rows; ++row) {
    for (int64_t side = EncoderLayout::MapSide(row); side > 1; side /= 2) {
      bytes += Halving::Bytes(side, layout_.units);
    }
  }
  return bytes;
}

double Encoder::working_bytes() const {
  constexpr double kLargestMapsHeld = 8;
  double largest = 64.0 * 64 * layout_.units;
  for (const EncoderLayout::Unit& unit : layout_.backbone) {
    const double area = unit.input_side * unit.input_side;
    largest = std::max(largest, area * std::max(unit.inputs, unit.outputs));
  }
  return kLargestMapsHeld * largest * sizeof(float);
}

at::Tensor Encoder::Encode(const at::Tensor& image, Workspace& workspace) const {
  const OnDevice scope(ProcessDevice());
  std::map<int64_t, at::Tensor> stages;  // The last map of each side.
  at::Tensor map = stem_(image.to(ProcessDevice().place).unsqueeze(0), workspace);
  for (const ResidualUnit& unit : backbone_) {
    map = unit(map, workspace);
    stages[map.size(1)] = map;
  }

  std::vector<at::Tensor> rows;
  at::Tensor prepared = Halving::Prepare(map, workspace);
  for (const Head& head : heads_) {
    if (const int64_t side = EncoderLayout::MapSide(std::ssize(rows)); side > map.size(1)) {
      map = (*laterals_.at(side))(stages[side], workspace).add_(Doubled(map));
      prepared = Halving::Prepare(map, workspace);
    }
    at::Tensor halved;
    for (const Halving& halving : head.halvings) {
      halved =
          halving(halved.defined() ? Halving::Prepare(halved, workspace) : prepared, workspace);
      at::leaky_relu_(halved, kSlope);
    }
    rows.push_back((*head.linear)(halved, workspace).flatten());
  }
  at::Tensor latent = at::stack(rows);
  if (layout_.has_deltas) latent.slice(0, 1).add_(rows[0]);
  if (layout_.has_mean) latent.add_(mean_);
  return latent.cpu();
}

}  // namespace likeness::faces
