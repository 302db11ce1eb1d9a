#include "services/faces/flows/kernels.h"

#include <algorithm>

#include "common/ops/adam_constants.h"
#include "services/faces/flows/flow.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "services/faces/flows/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// After highway.h.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace likeness::faces::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> d;
using Vector = hn::Vec<decltype(d)>;

constexpr int kLanes = hn::MaxLanes(d);
// Blocks of sums that fit the registers: 32 of them with AVX-512, and otherwise 16.
constexpr bool kManyRegisters = HWY_TARGET <= HWY_AVX3;
constexpr int kGradientRows = 4;
constexpr int kGradientVectors = kManyRegisters ? 4 : 2;
constexpr int kPropagatedSums = kManyRegisters ? 16 : 8;
constexpr int kFloatsAhead = 16 * kPanelColumns;

// sums[row, vector] = Σ factors[row, k] × vectors[k, vector].
template <int kRows, int kVectors>
HWY_INLINE void AddProducts(const float* factors, int64_t row_step, int64_t factor_step,
                            const float* vectors, int64_t vector_step, int64_t depth,
                            Vector (&sums)[kRows * kVectors]) {
  for (int64_t k = 0; k < depth; ++k, factors += factor_step, vectors += vector_step) {
    Vector right[kVectors];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) right[v] = hn::LoadU(d, vectors + v * kLanes);
    HWY_UNROLL(16)
    for (int row = 0; row < kRows; ++row) {
      const Vector factor = hn::Set(d, factors[row * row_step]);
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        sums[row * kVectors + v] = hn::MulAdd(factor, right[v], sums[row * kVectors + v]);
      }
    }
  }
}

template <int kRows>
HWY_INLINE void AddNextProducts(const Vector (&weights)[kRows * kGradientVectors], int64_t input,
                                int64_t column, NextProduct next) {
  for (int64_t face = 0; face < next.sums.faces; ++face) {
    Vector inputs[kRows];
    HWY_UNROLL(4)
    for (int row = 0; row < kRows; ++row) inputs[row] = hn::Set(d, next.inputs[face][input + row]);
    HWY_UNROLL(4)
    for (int v = 0; v < kGradientVectors; ++v) {
      float* const place = next.sums[face] + column + v * kLanes;
      Vector sum = hn::LoadU(d, place);
      HWY_UNROLL(4)
      for (int row = 0; row < kRows; ++row) {
        sum = hn::MulAdd(inputs[row], weights[row * kGradientVectors + v], sum);
      }
      hn::StoreU(sum, d, place);
    }
  }
}

template <int kRows>
HWY_INLINE void DescendRows(const PackedMatrix& matrix, int64_t panel, int64_t input, Rows inputs,
                            Rows errors, AdamFactors factors, NextProduct next) {
  for (int column = 0; column < kPanelColumns; column += kGradientVectors * kLanes) {
    const int64_t first = panel * matrix.inputs + input * kPanelColumns + column;
    float* const weights = matrix.weights + first;
    float* const means = matrix.mean + first;
    float* const squares = matrix.square + first;
    Vector gradients[kRows * kGradientVectors];
    HWY_UNROLL(16)
    for (Vector& gradient : gradients) gradient = hn::Zero(d);
    AddProducts<kRows, kGradientVectors>(inputs.values + input, 1, inputs.step,
                                         errors.values + panel + column, errors.step, errors.faces,
                                         gradients);
    Vector updated[kRows * kGradientVectors];
    HWY_UNROLL(16)
    for (int i = 0; i < kRows * kGradientVectors; ++i) {
      const int at = i / kGradientVectors * kPanelColumns + i % kGradientVectors * kLanes;
      __builtin_prefetch(weights + at + kFloatsAhead, 1);
      __builtin_prefetch(means + at + kFloatsAhead, 1);
      __builtin_prefetch(squares + at + kFloatsAhead, 1);
      const Vector mean = hn::MulAdd(hn::Set(d, kAdamBeta1), hn::Load(d, means + at),
                                     hn::Set(d, 1 - kAdamBeta1) * gradients[i]);
      const Vector square = hn::MulAdd(hn::Set(d, kAdamBeta2), hn::Load(d, squares + at),
                                       hn::Set(d, 1 - kAdamBeta2) * gradients[i] * gradients[i]);
      const Vector root =
          hn::MulAdd(hn::Sqrt(square), hn::Set(d, factors.root_scale), hn::Set(d, kAdamEpsilon));
      hn::Store(mean, d, means + at);
      hn::Store(square, d, squares + at);
      updated[i] = hn::NegMulAdd(hn::Set(d, factors.rate), mean / root,
                                 hn::Set(d, factors.keep) * hn::Load(d, weights + at));
      hn::Store(updated[i], d, weights + at);
    }
    AddNextProducts<kRows>(updated, input, panel + column, next);
  }
}

void Descend(const PackedMatrix& matrix, Rows inputs, Rows errors, AdamFactors factors,
             NextProduct next) {
  for (int64_t panel = 0; panel < matrix.outputs; panel += kPanelColumns) {
    int64_t input = 0;
    for (; input + kGradientRows <= matrix.inputs; input += kGradientRows) {
      DescendRows<kGradientRows>(matrix, panel, input, inputs, errors, factors, next);
    }
    for (; input < matrix.inputs; ++input) {
      DescendRows<1>(matrix, panel, input, inputs, errors, factors, next);
    }
  }
}

// The errors and the result are [unit, face], so that the weights need not be transposed.
template <int kRows, int kVectors>
void PropagateRows(const PackedMatrix& matrix, int64_t input, const float* errors, float* out,
                   int64_t faces) {
  Vector sums[kRows * kVectors];
  HWY_UNROLL(16)
  for (Vector& sum : sums) sum = hn::Zero(d);
  for (int64_t panel = 0; panel < matrix.outputs; panel += kPanelColumns) {
    AddProducts<kRows, kVectors>(matrix.weights + panel * matrix.inputs + input * kPanelColumns,
                                 kPanelColumns, 1, errors + panel * faces, faces,
                                 std::min(kPanelColumns, matrix.outputs - panel), sums);
  }
  HWY_UNROLL(16)
  for (int i = 0; i < kRows * kVectors; ++i) {
    hn::StoreU(sums[i], d, out + (input + i / kVectors) * faces + i % kVectors * kLanes);
  }
}

template <int kVectors>
void PropagateFaces(const PackedMatrix& matrix, int64_t inputs, const float* errors, float* out,
                    int64_t faces) {
  constexpr int kRows = kPropagatedSums / kVectors;
  int64_t input = 0;
  for (; input + kRows <= inputs; input += kRows) {
    PropagateRows<kRows, kVectors>(matrix, input, errors, out, faces);
  }
  for (; input < inputs; ++input) PropagateRows<1, kVectors>(matrix, input, errors, out, faces);
}

void Propagate(const PackedMatrix& matrix, Rows errors, Rows out, float* scratch) {
  const int64_t faces = PaddedFaces(errors.faces);
  float* const sums = scratch + matrix.outputs * faces;
  const auto rows_apart = hn::Iota(hn::RebindToSigned<decltype(d)>(), 0) *
                          hn::Set(hn::RebindToSigned<decltype(d)>(), errors.step);
  for (int64_t face = 0; face < errors.faces; face += kLanes) {
    for (int64_t unit = 0; unit < matrix.outputs; ++unit) {
      hn::StoreU(hn::GatherIndexN(d, errors[face] + unit, rows_apart, errors.faces - face), d,
                 scratch + unit * faces + face);
    }
  }
  int64_t face = 0;
  for (; face + kLanes < errors.faces; face += 2 * kLanes) {
    PropagateFaces<2>(matrix, out.width, scratch + face, sums + face, faces);
  }
  if (face < errors.faces) PropagateFaces<1>(matrix, out.width, scratch + face, sums + face, faces);
  for (face = 0; face < out.faces; ++face) {
    float* const row = out[face];
    for (int64_t unit = 0; unit < out.width; ++unit) row[unit] += sums[unit * faces + face];
  }
}

// Calls visit(face, unit, count) for each vector of the rows.
template <typename Visit>
HWY_INLINE void ForEachVector(Rows rows, Visit visit) {
  for (int64_t face = 0; face < rows.faces; ++face) {
    for (int64_t unit = 0; unit < rows.width; unit += kLanes) visit(face, unit, rows.width - unit);
  }
}

void Rectify(Rows sums, Rows out) {
  ForEachVector(out, [&](int64_t face, int64_t unit, size_t count) HWY_ATTR {
    hn::StoreN(hn::ZeroIfNegative(hn::LoadN(d, sums[face] + unit, count)), d, out[face] + unit,
               count);
  });
}

void MaskErrors(Rows rectified, Rows errors) {
  ForEachVector(errors, [&](int64_t face, int64_t unit, size_t count) HWY_ATTR {
    const auto active = hn::LoadN(d, rectified[face] + unit, count) > hn::Zero(d);
    hn::StoreN(hn::IfThenElseZero(active, hn::LoadN(d, errors[face] + unit, count)), d,
               errors[face] + unit, count);
  });
}

// r / s.
HWY_INLINE Vector Softening(Vector r) {
  return hn::MulAdd(hn::Abs(r), hn::Set(d, 1 / kMostLogScale), hn::Set(d, 1));
}

void Couple(Rows before, Rows outputs, Rows after) {
  ForEachVector(before, [&](int64_t face, int64_t unit, size_t count) HWY_ATTR {
    float* const shift = outputs[face] + before.width + unit;
    const Vector r = hn::LoadN(d, outputs[face] + unit, count);
    const Vector factor = hn::Exp(d, hn::Neg(r) / Softening(r));
    hn::StoreN((hn::LoadN(d, before[face] + unit, count) - hn::LoadN(d, shift, count)) * factor, d,
               after[face] + unit, count);
    hn::StoreN(factor, d, shift, count);
  });
}

void Uncouple(Rows after, Rows outputs, Rows errors) {
  const Vector share = hn::Set(d, 1.0f / after.faces);
  ForEachVector(after, [&](int64_t face, int64_t unit, size_t count) HWY_ATTR {
    float* const r = outputs[face] + unit;
    float* const factor = r + after.width;
    const Vector error = hn::LoadN(d, errors[face] + unit, count);
    const Vector softening = Softening(hn::LoadN(d, r, count));
    const Vector of_s = hn::NegMulAdd(error, hn::LoadN(d, after[face] + unit, count), share);
    const Vector of_before = error * hn::LoadN(d, factor, count);
    hn::StoreN(of_s / (softening * softening), d, r, count);
    hn::StoreN(hn::Neg(of_before), d, factor, count);
    hn::StoreN(of_before, d, errors[face] + unit, count);
  });
}

}  // namespace
}  // namespace likeness::faces::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace likeness::faces {

HWY_EXPORT(Descend);
HWY_EXPORT(Propagate);
HWY_EXPORT(Rectify);
HWY_EXPORT(MaskErrors);
HWY_EXPORT(Couple);
HWY_EXPORT(Uncouple);

void Descend(const PackedMatrix& matrix, Rows inputs, Rows errors, AdamFactors factors,
             NextProduct next) {
  HWY_DYNAMIC_DISPATCH(Descend)(matrix, inputs, errors, factors, next);
}
void Propagate(const PackedMatrix& matrix, Rows errors, Rows out, float* scratch) {
  HWY_DYNAMIC_DISPATCH(Propagate)(matrix, errors, out, scratch);
}
void Rectify(Rows sums, Rows out) { HWY_DYNAMIC_DISPATCH(Rectify)(sums, out); }
void MaskErrors(Rows rectified, Rows errors) {
  HWY_DYNAMIC_DISPATCH(MaskErrors)(rectified, errors);
}
void Couple(Rows before, Rows outputs, Rows after) {
  HWY_DYNAMIC_DISPATCH(Couple)(before, outputs, after);
}
void Uncouple(Rows after, Rows outputs, Rows errors) {
  HWY_DYNAMIC_DISPATCH(Uncouple)(after, outputs, errors);
}

}  // namespace likeness::faces
#endif
