// The arithmetic of a training step on the CPU. Matrices are in the panels of panel_product.h.
#pragma once

#include <cstdint>

#include "common/ops/panel_product.h"

namespace likeness::faces {

// A row for each face of a batch.
struct Rows {
  float* operator[](int64_t face) const { return values + face * step; }

  float* values;
  int64_t faces;
  int64_t width;
  int64_t step;
};

// A matrix in training, with Adam's moments in the same layout. What pads its last panel is zero,
// and stays so.
struct PackedMatrix {
  int64_t columns() const { return (outputs + kPanelColumns - 1) / kPanelColumns * kPanelColumns; }

  int64_t inputs;
  int64_t outputs;
  float* weights;
  float* mean;
  float* square;
};

// weight = keep × weight - rate × mean / (√square × root_scale + ε).
struct AdamFactors {
  float keep;
  float rate;
  float root_scale;
};

// The next batch's inputs to a matrix, and the sums to add their products to.
struct NextProduct {
  Rows inputs;
  Rows sums;
};

// Takes Adam's step on the gradient inputsᵀ × errors, which never leaves the registers. The new
// weights meet any next batch before they do, in the order of MultiplyByPanels. The errors and the
// sums are as wide as the matrix's columns().
void Descend(const PackedMatrix& matrix, Rows inputs, Rows errors, AdamFactors factors,
             NextProduct next = {});

// The faces of a batch, rounded up to whole vectors.
constexpr int64_t PaddedFaces(int64_t faces) { return (faces + 15) / 16 * 16; }

// Adds errors × matrixᵀ, for as many inputs as `out` is wide. `scratch` has PaddedFaces for each of
// those inputs and of the outputs.
void Propagate(const PackedMatrix& matrix, Rows errors, Rows out, float* scratch);

// ReLU, as wide as `out`.
void Rectify(Rows sums, Rows out);
// Clears the errors of the units that ReLU silenced.
void MaskErrors(Rows rectified, Rows errors);

// A coupling's affine map. It leaves exp(-s) in place of the shifts among its network's `outputs`.
void Couple(Rows before, Rows outputs, Rows after);
// Takes the gradient of a batch's loss back through it: from `after` to `before` in `errors`, and
// to the network in `outputs`.
void Uncouple(Rows after, Rows outputs, Rows errors);

}  // namespace likeness::faces
