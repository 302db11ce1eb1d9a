#include "services/faces/flows/packed_flow.h"

#include <algorithm>
#include <cmath>

#include "common/ops/adam_constants.h"
#include "common/ops/workspace.h"

namespace likeness::faces {
namespace {

// Keeps a weight and its moments out of one set of the cache, and what is fetched ahead within the
// buffer.
constexpr int64_t kGapFloats = 21 * kPanelColumns;

// `out` is as far apart as the matrix's columns().
void Multiply(Rows inputs, const PackedMatrix& matrix, Rows out, bool adds = false) {
  MultiplyByPanels({inputs.values, inputs.faces, matrix.inputs, matrix.weights, matrix.columns(),
                    out.values, adds, inputs.step});
}

void Clear(Rows rows) { std::fill_n(rows.values, rows.faces * rows.step, 0.0f); }

AdamFactors FactorsAt(int64_t step, const Recipe& recipe) {
  const double rate = recipe.RateAt(step);
  return {.keep = static_cast<float>(1 - rate * recipe.weight_decay),
          .rate = static_cast<float>(rate / (1 - std::pow(kAdamBeta1, step))),
          .root_scale = static_cast<float>(1 / std::sqrt(1 - std::pow(kAdamBeta2, step)))};
}

const float* RowOf(const at::Tensor& matrix, int64_t row) {
  return matrix.const_data_ptr<float>() + row * matrix.stride(0);
}

}  // namespace

PackedFlow::PackedFlow(const FlowShape& shape, const TrainingSet& set, const Recipe& recipe,
                       const FlowState& state, int64_t flow, int64_t steps)
    : shape_(shape), set_(set), recipe_(recipe), state_(state), flow_(flow), steps_(steps) {
  int64_t floats = kGapFloats;
  for (const at::Tensor& weights : state.weights) {
    matrices_.push_back({weights.size(1), weights.size(2)});
    floats += matrices_.back().inputs * matrices_.back().columns();
  }
  panels_ = AllocateBuffer(3 * floats * sizeof(float));
  float* next = static_cast<float*>(panels_.get());
  for (PackedMatrix& matrix : matrices_) {
    matrix = {matrix.inputs, matrix.outputs, next, next + floats, next + 2 * floats};
    next += matrix.inputs * matrix.columns();
  }
  Copy(Towards::kPanels);

  const int64_t hidden = shape.hidden;
  const int64_t columns = matrices_[kHidden].columns();
  for (int64_t coupling = 0; coupling < shape.couplings; ++coupling) {
    const PackedMatrix* matrices = &matrices_[coupling * kMatricesPerCoupling];
    couplings_.push_back({matrices, NewRows(hidden, columns), NewRowsWithOnes(hidden),
                          NewRowsWithOnes(hidden),
                          NewRows(matrices[kOutput].outputs, matrices[kOutput].columns()),
                          NewRows(hidden, columns)});
  }
  const auto new_half = [&](int64_t half) {
    return NewRows(shape.Changed(half), shape.Changed(half));
  };
  for (int64_t half = 0; half < shape.couplings + 2; ++half) halves_.push_back(new_half(half));
  half_errors_ = {new_half(0), new_half(1)};
  conditions_ = {NewRowsWithOnes(shape.conditions), NewRowsWithOnes(shape.conditions)};
  second_sums_ = NewRows(hidden, columns);
  scratch_.resize(PaddedFaces(recipe.batch_size) * (2 * hidden + shape.directions + 1));

  LoadNextBatch();
  for (const Coupling& coupling : couplings_) {
    Multiply(conditions_[(steps_ + 1) % 2], coupling.matrices[kFromCondition], coupling.first_sums);
  }
}

void PackedFlow::Copy(Towards towards) const {
  const auto copy = [&](const at::Tensor& all, const PackedMatrix& matrix, float* packed) {
    float* const plain = all.data_ptr<float>() + flow_ * all.stride(0);
    for (int64_t column = 0; column < matrix.outputs; column += kPanelColumns) {
      const int64_t count = std::min(kPanelColumns, matrix.outputs - column);
      for (int64_t input = 0; input < matrix.inputs; ++input, packed += kPanelColumns) {
        float* const row = plain + input * matrix.outputs + column;
        if (towards == Towards::kState) {
          std::copy_n(packed, count, row);
        } else {
          std::fill(std::copy_n(row, count, packed), packed + kPanelColumns, 0.0f);
        }
      }
    }
  };
  for (size_t index = 0; index < matrices_.size(); ++index) {
    const PackedMatrix& matrix = matrices_[index];
    copy(state_.weights[index], matrix, matrix.weights);
    copy(state_.mean[index], matrix, matrix.mean);
    copy(state_.square[index], matrix, matrix.square);
  }
}

void PackedFlow::Unpack() const { Copy(Towards::kState); }

Rows PackedFlow::NewRows(int64_t width, int64_t step) {
  return {buffers_.emplace_back(recipe_.batch_size * step, 0.0f).data(), recipe_.batch_size, width,
          step};
}

Rows PackedFlow::NewRowsWithOnes(int64_t width) {
  const Rows rows = NewRows(width, width + 1);
  for (int64_t face = 0; face < rows.faces; ++face) rows[face][width] = 1;
  return rows;
}

void PackedFlow::LoadNextBatch() {
  const Batch batch = recipe_.BatchAt(steps_ + 1, set_.conditions.size(0));
  const at::Tensor points = set_.points[flow_];
  const float* const scale = RowOf(set_.jitter_scale, flow_);
  for (int64_t face = 0; face < recipe_.batch_size; ++face) {
    std::copy_n(RowOf(set_.conditions, batch.faces[face]), shape_.conditions,
                conditions_[(steps_ + 1) % 2][face]);
    const float* const point = RowOf(points, batch.faces[face]);
    const float* const jitter = RowOf(set_.jitter_pool, batch.jitter_starts[face]);
    for (const int half : {0, 1}) {
      float* out = halves_[half][face];
      for (int64_t unit = 1 - half; unit < shape_.directions; unit += 2) {
        *out++ = point[unit] + scale[unit] * jitter[unit];
      }
    }
  }
}

void PackedFlow::Forward() {
  for (int64_t index = 0; index < shape_.couplings; ++index) {
    const Coupling& coupling = couplings_[index];
    Multiply(halves_[index + 1], coupling.matrices[kFromKept], coupling.first_sums, /*adds=*/true);
    Rectify(coupling.first_sums, coupling.first);
    Multiply(coupling.first, coupling.matrices[kHidden], second_sums_);
    Rectify(second_sums_, coupling.second);
    Multiply(coupling.second, coupling.matrices[kOutput], coupling.outputs);
    Couple(halves_[index], coupling.outputs, halves_[index + 2]);
  }
}

void PackedFlow::Backward(AdamFactors factors) {
  for (const int64_t half : {shape_.couplings, shape_.couplings + 1}) {
    const Rows z = halves_[half];
    std::transform(z.values, z.values + z.faces * z.step, half_errors_[half % 2].values,
                   [share = 1.0f / z.faces](float value) { return value * share; });
  }
  // Errors pass through a matrix before it changes.
  const auto back_through = [&](const PackedMatrix& matrix, Rows rectified, Rows errors, Rows out) {
    Clear(out);
    Propagate(matrix, errors, out, scratch_.data());
    MaskErrors(rectified, out);
    Descend(matrix, rectified, errors, factors);
  };
  const Rows second_errors = second_sums_;
  for (int64_t index = shape_.couplings - 1; index >= 0; --index) {
    const Coupling& coupling = couplings_[index];
    Uncouple(halves_[index + 2], coupling.outputs, half_errors_[index % 2]);
    back_through(coupling.matrices[kOutput], coupling.second, coupling.outputs, second_errors);
    back_through(coupling.matrices[kHidden], coupling.first, second_errors, coupling.first_errors);
    const PackedMatrix& from_kept = coupling.matrices[kFromKept];
    if (index > 0) {
      Propagate(from_kept, coupling.first_errors, half_errors_[1 - index % 2], scratch_.data());
    }
    Descend(from_kept, halves_[index + 1], coupling.first_errors, factors);
  }
}

void PackedFlow::Step() {
  const AdamFactors factors = FactorsAt(++steps_, recipe_);
  Forward();
  Backward(factors);
  LoadNextBatch();
  for (int64_t turn = 0; turn < shape_.couplings; ++turn) {
    // To and fro, since the matrix that came last is the likeliest to be in the cache still.
    const Coupling& coupling = couplings_[steps_ % 2 ? turn : shape_.couplings - 1 - turn];
    Clear(coupling.first_sums);
    Descend(coupling.matrices[kFromCondition], conditions_[steps_ % 2], coupling.first_errors,
            factors, {conditions_[(steps_ + 1) % 2], coupling.first_sums});
  }
}

}  // namespace likeness::faces
