#include "services/faces/mapper/mapper.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/checkpoints/safetensors.h"
#include "common/checkpoints/weights.h"
#include "common/data/array.h"
#include "common/errors/wording.h"
#include "common/models/mapper_record.h"
#include "common/models/origin.h"
#include "services/faces/mapper/algebra.h"

namespace likeness::faces {
namespace {

constexpr char kWeightsFile[] = "model.safetensors";
constexpr int64_t kBlockFaces = 256;

absl::Status ForEachFlowAndBlock(int64_t flows, int64_t faces, Context& context,
                                 absl::FunctionRef<void(int64_t flow, int64_t, int64_t)> body) {
  const int64_t blocks = (faces + kBlockFaces - 1) / kBlockFaces;
  return ForEachBlock(flows * blocks, 1, context, [&](int64_t index, int64_t) {
    const int64_t first = index % blocks * kBlockFaces;
    body(index / blocks, first, std::min(kBlockFaces, faces - first));
    return absl::OkStatus();
  });
}

TensorSlots SlotsOf(Mapper& mapper) {
  const FlowShape shape = ShapeOf(mapper.record);
  const int64_t width = mapper.record.feature_units(), units = mapper.record.latent_units();
  const int64_t components = mapper.record.ridge_components();
  TensorSlots slots = {
      {"features.mean", {&mapper.space.mean, {width}}},
      {"features.gain", {&mapper.space.gain, {width}}},
      {"features.axes", {&mapper.space.axes, {width, components}}},
      {"latents.mean", {&mapper.gaussians.mean, {shape.flows, units}}},
      {"latents.basis", {&mapper.gaussians.basis, {shape.flows, units, units}}},
      {"latents.slopes", {&mapper.gaussians.slopes, {shape.flows, components, units}}},
      {"latents.deviation", {&mapper.gaussians.deviation, {shape.flows, units}}}};
  AddFlowSlots("", shape, mapper.weights, slots);
  return slots;
}

absl::Status Read(const v1::Model& model, const std::string& path, const TensorSlots& slots,
                  Context& context) {
  double bytes = 0;
  for (const auto& [name, slot] : slots) {
    bytes += std::accumulate(slot.shape.begin(), slot.shape.end(), 4.0, std::multiplies());
  }
  RETURN_IF_ERROR(context.RequireMemory(bytes, "Loading it"));
  const ModelFiles files = FilesOf(model, context);
  RETURN_IF_ERROR(RequireFile(files, path));
  ASSIGN_OR_RETURN(const std::unique_ptr<Weights> stored, OpenWeights(files, path));
  for (const auto& [name, slot] : slots) {
    RETURN_IF_ERROR(context.KeepGoing());
    ASSIGN_OR_RETURN(*slot.tensor, stored->Read(name, slot.shape));
  }
  return stored->CheckAllRead();
}

}  // namespace

FlowShape ShapeOf(const v1::MapperRecord& record) {
  const v1::FitMapperRequest& options = record.options();
  return {.flows = std::max(record.rows(), 1),
          .directions = options.directions(),
          .conditions = options.components() > 0 ? options.components() : record.feature_units(),
          .hidden = options.hidden_units(),
          .couplings = options.couplings()};
}

absl::StatusOr<at::Tensor> Mapper::Whiten(const at::Tensor& latents, const Conditions& conditions,
                                          Context& context) const {
  const at::Tensor points = latents.new_empty({latents.size(1), latents.size(0), latents.size(2)});
  RETURN_IF_ERROR(ForEachFlowAndBlock(
      latents.size(1), latents.size(0), context, [&](int64_t flow, int64_t first, int64_t count) {
        points[flow]
            .narrow(0, first, count)
            .copy_(gaussians.Whiten(flow, latents.select(1, flow).narrow(0, first, count),
                                    conditions.Faces(first, count).scores));
      }));
  return points;
}

absl::StatusOr<at::Tensor> Mapper::Decode(const at::Tensor& z, const Conditions& conditions,
                                          Context& context) const {
  const at::Tensor latents = z.new_empty(z.sizes());
  RETURN_IF_ERROR(ForEachFlowAndBlock(
      z.size(1), z.size(0), context, [&](int64_t flow, int64_t first, int64_t count) {
        const Conditions own = conditions.Faces(first, count);
        const at::Tensor points = z.select(1, flow).narrow(0, first, count).clone();
        const at::Tensor flowing = points.narrow(1, 0, record.options().directions()).unsqueeze(0);
        flowing.copy_(FromNormal(WeightsOfFlow(weights, flow), flowing, own.seen));
        latents.select(1, flow)
            .narrow(0, first, count)
            .copy_(gaussians.Colour(flow, points, own.scores));
      }));
  return latents;
}

double BytesToApply(const v1::MapperRecord& record, int64_t faces) {
  const FlowShape shape = ShapeOf(record);
  const double width = record.feature_units(), components = record.ridge_components();
  const double latent = 1.0 * shape.flows * record.latent_units();
  return shape.Bytes() + 4 * (width * components + latent * (record.latent_units() + components) +
                              faces * (2 * width + components + 3 * latent));
}

absl::StatusOr<v1::Array> WriteLatentArray(const at::Tensor& values, const v1::Dimension& stimuli,
                                           const v1::MapperRecord& record, const v1::Origin& origin,
                                           Context& context) {
  const at::Tensor packed = values.contiguous();
  const std::span<const float> elements(packed.const_data_ptr<float>(), packed.numel());
  if (!std::ranges::all_of(elements, [](float value) { return std::isfinite(value); })) {
    return BadInput("The mapper gives numbers that are not finite. Train it again.");
  }
  std::vector<v1::Dimension> dimensions = {stimuli};
  if (record.rows() > 0) dimensions.push_back(MakeDimension("row", record.rows()));
  dimensions.push_back(MakeDimension(kUnitDimension, record.latent_units()));
  if (IsKnown(origin)) *dimensions.back().mutable_origin() = origin;
  return WriteArray(dimensions, elements, context);
}

absl::StatusOr<Flowed> RunFlows(const FlowWeights& weights, const at::Tensor& points,
                                const at::Tensor& seen, Context& context) {
  const Flowed all{points.new_empty(points.sizes()),
                   points.new_empty({points.size(0), points.size(1)}, at::kDouble)};
  RETURN_IF_ERROR(ForEachFlowAndBlock(
      points.size(0), points.size(1), context, [&](int64_t flow, int64_t first, int64_t count) {
        const auto part = [&](const at::Tensor& whole) {
          return whole.narrow(0, flow, 1).narrow(1, first, count);
        };
        const auto [z, log_determinant] =
            ToNormal(WeightsOfFlow(weights, flow), part(points), seen.narrow(0, first, count));
        const at::Tensor shrinkage =
            part(points).square().sub(z.square()).sum(2, /*keepdim=*/false, at::kDouble);
        part(all.z).copy_(z);
        part(all.gain).copy_(shrinkage.div(2).add(log_determinant));
      }));
  return all;
}

void AddFlowSlots(std::string_view prefix, const FlowShape& shape, FlowWeights& weights,
                  TensorSlots& slots) {
  weights.resize(shape.matrices());
  for (int64_t matrix = 0; matrix < shape.matrices(); ++matrix) {
    slots[absl::StrCat(prefix, MatrixName(matrix))] = {&weights[matrix], shape.MatrixShape(matrix)};
  }
}

absl::Status ReadSlots(const v1::Input& model, const std::string& path, const TensorSlots& slots,
                       Context& context) {
  return Within("Model " + Quoted(model.label()),
                Read(model.value().model(), path, slots, context));
}

absl::StatusOr<v1::File> WriteSlots(std::string_view path, const TensorSlots& slots,
                                    Context& context) {
  std::map<std::string, at::Tensor> tensors;
  for (const auto& [name, slot] : slots) tensors[name] = *slot.tensor;
  return WriteSafetensors(path, tensors, context);
}

absl::StatusOr<Mapper> LoadMapper(const v1::Input& model, v1::MapperRecord record,
                                  Context& context) {
  Mapper mapper{.record = std::move(record)};
  RETURN_IF_ERROR(ReadSlots(model, kWeightsFile, SlotsOf(mapper), context));
  if (mapper.gaussians.deviation.min().item<float>() <= 0) {
    return BadInput("Model ", Quoted(model.label()),
                    ": Its deviations are not all positive. Export the mapper again.");
  }
  return mapper;
}

absl::StatusOr<v1::Model> StoreMapper(Mapper mapper, Context& context) {
  v1::Model model;
  model.set_source(kMapperArchitecture);
  model.set_architecture(kMapperArchitecture);
  ASSIGN_OR_RETURN(*model.add_files(), WriteMapperRecord(mapper.record, context));
  ASSIGN_OR_RETURN(*model.add_files(), WriteSlots(kWeightsFile, SlotsOf(mapper), context));
  return model;
}

}  // namespace likeness::faces
