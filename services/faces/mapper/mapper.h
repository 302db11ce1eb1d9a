// A mapper: for each row of a latent, a conditional Gaussian and then a flow on its first
// directions. It is applied on the CPU, whatever the process's device.
#pragma once

#include <map>
#include <string>

#include "likeness/v1/mapper.pb.h"
#include "services/faces/flows/flow.h"
#include "services/faces/mapper/feature_space.h"
#include "services/faces/mapper/gaussians.h"

namespace likeness::faces {

FlowShape ShapeOf(const v1::MapperRecord& record);

struct Mapper {
  absl::StatusOr<Conditions> Condition(const at::Tensor& features, Context& context) const {
    return ConditionsOf(space, features, record.options().components(), context);
  }

  // From latents [face, flow, unit] to the Gaussians' points, [flow, face, direction].
  absl::StatusOr<at::Tensor> Whiten(const at::Tensor& latents, const Conditions& conditions,
                                    Context& context) const;
  // From z to latents, both [face, flow, unit].
  absl::StatusOr<at::Tensor> Decode(const at::Tensor& z, const Conditions& conditions,
                                    Context& context) const;

  v1::MapperRecord record;
  FeatureSpace space;
  Gaussians gaussians;
  FlowWeights weights;
};

// The memory that it takes to load a mapper and apply it to so many faces.
double BytesToApply(const v1::MapperRecord& record, int64_t faces);

// From [face, flow, unit], in the shape of the mapper's latents. Refuses values that are not
// finite.
absl::StatusOr<v1::Array> WriteLatentArray(const at::Tensor& values, const v1::Dimension& stimuli,
                                           const v1::MapperRecord& record, const v1::Origin& origin,
                                           Context& context);

struct Flowed {
  at::Tensor z;  // [flow, face, direction]
  // [flow, face], in doubles: the points' log density under the flows, less that under standard
  // normals.
  at::Tensor gain;
};

// `points` has the directions that the flows act on.
absl::StatusOr<Flowed> RunFlows(const FlowWeights& weights, const at::Tensor& points,
                                const at::Tensor& seen, Context& context);

// Tensors by their names in a file. Each has a place to be read into, and a shape.
struct TensorSlot {
  at::Tensor* tensor;
  std::vector<int64_t> shape;
};
using TensorSlots = std::map<std::string, TensorSlot>;

// Gives `weights` a matrix for each slot, if it has none.
void AddFlowSlots(std::string_view prefix, const FlowShape& shape, FlowWeights& weights,
                  TensorSlots& slots);
// Names the model in its errors.
absl::Status ReadSlots(const v1::Input& model, const std::string& path, const TensorSlots& slots,
                       Context& context);
absl::StatusOr<v1::File> WriteSlots(std::string_view path, const TensorSlots& slots,
                                    Context& context);

absl::StatusOr<Mapper> LoadMapper(const v1::Input& model, v1::MapperRecord record,
                                  Context& context);
absl::StatusOr<v1::Model> StoreMapper(Mapper mapper, Context& context);

}  // namespace likeness::faces
