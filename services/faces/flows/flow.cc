#include "services/faces/flows/flow.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/zeros.h>

#include <array>
#include <cmath>
#include <span>

#include "common/compute/random.h"

namespace likeness::faces {
namespace {

// Coupling c changes halves[c % 2].
using Halves = std::array<at::Tensor, 2>;

at::Tensor Coordinates(const at::Tensor& points, int64_t first) {
  return points.slice(2, first, points.size(2), 2);
}

Halves Split(const at::Tensor& points) { return {Coordinates(points, 1), Coordinates(points, 0)}; }

at::Tensor Joined(const Halves& halves) {
  const at::Tensor points = halves[0].new_empty(
      {halves[0].size(0), halves[0].size(1), halves[0].size(2) + halves[1].size(2)});
  Coordinates(points, 1).copy_(halves[0]);
  Coordinates(points, 0).copy_(halves[1]);
  return points;
}

at::Tensor WithOnes(const at::Tensor& inputs) {
  return at::cat({inputs, inputs.new_ones({inputs.size(0), inputs.size(1), 1})}, 2);
}

struct Affinity {
  at::Tensor log_scale;
  at::Tensor shift;
};

// `conditions` has its ones.
Affinity RunNetwork(const FlowWeights& weights, int64_t coupling, const at::Tensor& kept,
                    const at::Tensor& conditions) {
  const auto matrices = std::span(weights).subspan(coupling * kMatricesPerCoupling);
  const at::Tensor first =
      conditions.bmm(matrices[kFromCondition]).baddbmm(kept, matrices[kFromKept]).relu();
  const at::Tensor second = WithOnes(first).bmm(matrices[kHidden]).relu();
  const std::vector<at::Tensor> outputs = WithOnes(second).bmm(matrices[kOutput]).chunk(2, 2);
  return {outputs[0].div(outputs[0].abs().div(kMostLogScale).add(1)), outputs[1]};
}

at::Tensor ForEachFlow(const at::Tensor& conditions, const at::Tensor& points) {
  return WithOnes(conditions.unsqueeze(0)).expand({points.size(0), -1, -1});
}

int64_t CouplingsOf(const FlowWeights& weights) {
  return std::ssize(weights) / kMatricesPerCoupling;
}

}  // namespace

std::vector<int64_t> FlowShape::MatrixShape(int64_t matrix) const {
  const int64_t coupling = matrix / kMatricesPerCoupling;
  switch (matrix % kMatricesPerCoupling) {
    case kFromCondition:
      return {flows, conditions + 1, hidden};
    case kFromKept:
      return {flows, Kept(coupling), hidden};
    case kHidden:
      return {flows, hidden + 1, hidden};
    default:
      return {flows, hidden + 1, 2 * Changed(coupling)};
  }
}

double FlowShape::Bytes() const {
  double bytes = 0;
  for (int64_t matrix = 0; matrix < matrices(); ++matrix) {
    const std::vector<int64_t> sizes = MatrixShape(matrix);
    bytes += 4.0 * sizes[0] * sizes[1] * sizes[2];
  }
  return bytes;
}

std::string MatrixName(int64_t matrix) {
  constexpr const char* kNames[] = {"from_condition", "from_kept", "hidden", "output"};
  return absl::StrCat("couplings.", matrix / kMatricesPerCoupling, ".",
                      kNames[matrix % kMatricesPerCoupling]);
}

absl::StatusOr<FlowWeights> InitialWeights(const FlowShape& shape, int64_t seed, Context& context) {
  FlowWeights weights;
  for (int64_t matrix = 0; matrix < shape.matrices(); ++matrix) {
    RETURN_IF_ERROR(context.KeepGoing());
    weights.push_back(at::zeros(shape.MatrixShape(matrix)));
  }
  RETURN_IF_ERROR(context.ParallelFor(shape.flows * shape.matrices(), [&](int64_t index, int) {
    const int64_t matrix = index % shape.matrices();
    const int64_t role = matrix % kMatricesPerCoupling;
    if (role == kOutput) return absl::OkStatus();
    const int64_t inputs = role == kHidden
                               ? shape.hidden
                               : shape.conditions + shape.Kept(matrix / kMatricesPerCoupling);
    const double bound = 1 / std::sqrt(inputs);
    const at::Tensor values = weights[matrix][index / shape.matrices()];
    RandomStream random(seed, RandomPurpose::kFlowWeights, index);
    for (float& value : std::span(values.data_ptr<float>(), values.numel())) {
      value = bound * (2 * random.Fraction() - 1);
    }
    return absl::OkStatus();
  }));
  return weights;
}

FlowWeights WeightsOfFlow(const FlowWeights& weights, int64_t flow) {
  FlowWeights own;
  for (const at::Tensor& matrix : weights) own.push_back(matrix.narrow(0, flow, 1));
  return own;
}

NormalPoints ToNormal(const FlowWeights& weights, const at::Tensor& points,
                      const at::Tensor& conditions) {
  const at::Tensor given = ForEachFlow(conditions, points);
  Halves halves = Split(points);
  at::Tensor log_determinant = points.new_zeros({points.size(0), points.size(1)});
  for (int64_t coupling = 0; coupling < CouplingsOf(weights); ++coupling) {
    const auto [log_scale, shift] = RunNetwork(weights, coupling, halves[1 - coupling % 2], given);
    halves[coupling % 2] = halves[coupling % 2].sub(shift).mul(log_scale.neg().exp());
    log_determinant = log_determinant.sub(log_scale.sum(2));
  }
  return {Joined(halves), log_determinant};
}

at::Tensor FromNormal(const FlowWeights& weights, const at::Tensor& z,
                      const at::Tensor& conditions) {
  const at::Tensor given = ForEachFlow(conditions, z);
  Halves halves = Split(z);
  for (int64_t coupling = CouplingsOf(weights) - 1; coupling >= 0; --coupling) {
    const auto [log_scale, shift] = RunNetwork(weights, coupling, halves[1 - coupling % 2], given);
    halves[coupling % 2] = shift.addcmul(halves[coupling % 2], log_scale.exp());
  }
  return Joined(halves);
}

}  // namespace likeness::faces
