// Conditional RealNVP (Dinh et al. 2017): several independent flows of one shape, side by side.
//
// A point's even and odd coordinates are its two halves. Each coupling changes one half, beginning
// with the odd one, to (x - shift) exp(-s). A network with two hidden ReLU layers gets the shift
// and r from the other half and the condition, and s = r / (1 + |r| / 2), which stays within ±2.
//
// Tensors are float32. The functions are plain ATen: they run on any device, and are
// differentiable.
#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <vector>

#include "common/compute/context.h"
#include "common/errors/status.h"

namespace likeness::faces {

inline constexpr float kMostLogScale = 2;

// The matrices of a coupling's network. The products of the first two add up to its first layer.
enum CouplingMatrix { kFromCondition, kFromKept, kHidden, kOutput, kMatricesPerCoupling };

// Each coupling's matrices in turn, as [flow, input, output]. All but kFromKept have their bias as
// a last input. The outputs of kOutput are r and then the shift.
using FlowWeights = std::vector<at::Tensor>;

struct FlowShape {
  int64_t Changed(int64_t coupling) const { return (directions + coupling % 2) / 2; }
  int64_t Kept(int64_t coupling) const { return directions - Changed(coupling); }
  int64_t matrices() const { return couplings * kMatricesPerCoupling; }
  std::vector<int64_t> MatrixShape(int64_t matrix) const;
  // Of all the flows' weights.
  double Bytes() const;

  int64_t flows;
  int64_t directions;  // A point's coordinates. At least 2.
  int64_t conditions;
  int64_t hidden;
  int64_t couplings;
};

// Such as "couplings.0.hidden".
std::string MatrixName(int64_t matrix);

// Uniform within ±1/√inputs, as in PyTorch. The output layers are zero, so a flow starts as the
// identity.
absl::StatusOr<FlowWeights> InitialWeights(const FlowShape& shape, int64_t seed, Context& context);

// One flow's, as a view.
FlowWeights WeightsOfFlow(const FlowWeights& weights, int64_t flow);

struct NormalPoints {
  at::Tensor z;                // [flow, face, direction]
  at::Tensor log_determinant;  // [flow, face], of dz/dx.
};

// Points and z are [flow, face, direction]. The flows share the conditions, [face, condition].
NormalPoints ToNormal(const FlowWeights& weights, const at::Tensor& points,
                      const at::Tensor& conditions);
at::Tensor FromNormal(const FlowWeights& weights, const at::Tensor& z,
                      const at::Tensor& conditions);

}  // namespace likeness::faces
