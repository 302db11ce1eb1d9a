#include "common/ops/text_kernels.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "common/ops/panel_product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/ops/text_kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// This one needs highway.h.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace likeness::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::CappedTag<float, 16> d;
using Vector = hn::Vec<decltype(d)>;
constexpr int64_t kLanes = hn::MaxLanes(d);

constexpr int kTileRows = 8;

struct Matrix {
  const float* values;
  int64_t rows;
  int64_t columns;
  int64_t row_step;
  int64_t column_step = 1;
};

// The first kTileRows rows of `left`, or its last one again, times a column of vectors.
HWY_INLINE void MultiplyTile(const Matrix& left, const float* right, float* tile) {
  const float* rows[kTileRows];
  Vector sums[kTileRows];
  HWY_UNROLL(8)
  for (int64_t r = 0; r < kTileRows; ++r) {
    rows[r] = left.values + std::min(r, left.rows - 1) * left.row_step;
    sums[r] = hn::Zero(d);
  }
  for (int64_t k = 0; k < left.columns; ++k) {
    const Vector column = hn::Load(d, right + k * kLanes);
    HWY_UNROLL(8)
    for (int r = 0; r < kTileRows; ++r) {
      sums[r] = hn::MulAdd(hn::Set(d, rows[r][k * left.column_step]), column, sums[r]);
    }
  }
  HWY_UNROLL(8)
  for (int r = 0; r < kTileRows; ++r) hn::Store(sums[r], d, tile + r * kLanes);
}

// Zero well before it would be denormal, which is slow.
HWY_INLINE Vector ExpOrZero(Vector x) {
  const Vector least = hn::Set(d, -60);
  return hn::IfThenZeroElse(x < least, hn::Exp(d, hn::Max(x, least)));
}

HWY_INLINE Vector TimesSigmoid(Vector x, Vector of) {
  return x / (hn::Set(d, 1) + ExpOrZero(hn::Min(hn::Neg(of), hn::Set(d, 60))));
}

// With Abramowitz and Stegun's 7.1.26 for the error function, which is within 1.5e-7.
HWY_INLINE Vector Gelu(Vector x) {
  const Vector one = hn::Set(d, 1);
  const Vector z = hn::Abs(x) * hn::Set(d, std::numbers::sqrt2_v<float> / 2);
  const Vector t = one / hn::MulAdd(hn::Set(d, 0.3275911f), z, one);
  Vector series = hn::Set(d, 1.061405429f / 2);
  HWY_UNROLL(4)
  for (const float term : {-1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f}) {
    series = hn::MulAdd(series, t, hn::Set(d, term / 2));
  }
  const Vector tail = series * t * ExpOrZero(hn::Neg(z * z));
  return x * hn::IfNegativeThenElse(x, tail, one - tail);
}

HWY_INLINE Vector Activate(Vector x, Activation activation) {
  switch (activation) {
    case Activation::kNone:
      break;
    case Activation::kRelu:
      return hn::ZeroIfNegative(x);
    case Activation::kGelu:
      return Gelu(x);
    case Activation::kTanhGelu: {
      constexpr float kSlope = 1.5957691216f;  // 2 √(2/π), since (1 + tanh y) / 2 is σ(2y).
      return TimesSigmoid(
          x, x * hn::MulAdd(x * x, hn::Set(d, 0.044715f * kSlope), hn::Set(d, kSlope)));
    }
    case Activation::kQuickGelu:
      return TimesSigmoid(x, x * hn::Set(d, kQuickGeluSlope));
  }
  return x;
}

// Calls step(first, count) for each vector of a row. All but the last have a constant count.
template <typename Step>
HWY_INLINE void ForEachVector(int64_t width, Step step) {
  int64_t first = 0;
  for (; first + kLanes <= width; first += kLanes) step(first, kLanes);
  if (first < width) step(first, width - first);
}

HWY_INLINE Vector LoadSome(const float* from, int64_t count) {
  return count == kLanes ? hn::LoadU(d, from) : hn::LoadN(d, from, count);
}

HWY_INLINE void StoreSome(Vector x, float* to, int64_t count) {
  count == kLanes ? hn::StoreU(x, d, to) : hn::StoreN(x, d, to, count);
}

}  // namespace

void FinishEachRow(const float* sums, int64_t rows, int64_t columns, const float* bias,
                   Epilogue epilogue, float* output, int64_t step) {
  for (int64_t row = 0; row < rows; ++row, sums += kPanelColumns, output += step) {
    ForEachVector(columns, [&](int64_t i, int64_t n) HWY_ATTR {
      __builtin_prefetch(output + kPanelColumns + i, 1, 2);
      Vector sum = hn::Load(d, sums + i) + LoadSome(bias + i, n);
      if (epilogue.adds_residual) sum += LoadSome(output + i, n);
      StoreSome(Activate(sum, epilogue.activation), output + i, n);
    });
  }
}

void NormalizeEachRow(const float* input, int64_t rows, int64_t width, const float* scale,
                      const float* shift, float epsilon, float* output) {
  for (int64_t row = 0; row < rows; ++row, input += width, output += width) {
    Vector sum = hn::Zero(d);
    ForEachVector(width, [&](int64_t i, int64_t n) HWY_ATTR { sum += LoadSome(input + i, n); });
    const Vector mean = hn::Set(d, hn::ReduceSum(d, sum) / width);
    Vector squares = hn::Zero(d);
    ForEachVector(width, [&](int64_t i, int64_t n) HWY_ATTR {
      const Vector x = hn::IfThenElseZero(hn::FirstN(d, n), LoadSome(input + i, n) - mean);
      squares = hn::MulAdd(x, x, squares);
    });
    const Vector factor = hn::Set(d, 1 / std::sqrt(hn::ReduceSum(d, squares) / width + epsilon));
    ForEachVector(width, [&](int64_t i, int64_t n) HWY_ATTR {
      const Vector x = (LoadSome(input + i, n) - mean) * factor;
      StoreSome(hn::MulAdd(x, LoadSome(scale + i, n), LoadSome(shift + i, n)), output + i, n);
    });
  }
}

// Each lane holds a query, so that softmax never sums across a vector.
void AttendByLanes(const AttentionHead& head, float* scratch) {
  const auto [queries, tokens, width, channels, window, bias, output] = head;
  float* const turned = scratch;  // [channel, query]: first Q, and then the result.
  float* const scores = turned + (channels + kTileRows) * kLanes;  // [key, query]
  // K and V are copied, since tokens that lie 3 × width apart crowd into few of the cache's sets.
  float* const keys = scores + (tokens + kTileRows) * kLanes;
  float* const values = keys + tokens * channels;
  for (int64_t t = 0; t < tokens; ++t) {
    std::copy_n(queries + (3 * t + 1) * width, channels, keys + t * channels);
    std::copy_n(queries + (3 * t + 2) * width, channels, values + t * channels);
  }
  const Vector lowest = hn::Set(d, std::numeric_limits<float>::lowest());
  for (int64_t first = 0; first < tokens; first += kLanes) {
    const int64_t count = std::min(kLanes, tokens - first);
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      const float* query = queries + 3 * (first + std::min(lane, count - 1)) * width;
      for (int64_t c = 0; c < channels; ++c) turned[c * kLanes + lane] = query[c];
    }
    const int64_t begin = window > 0 ? std::max<int64_t>(first - window + 1, 0) : 0;
    const int64_t seen = (window > 0 ? first + count : tokens) - begin;
    for (int64_t k = 0; k < seen; k += kTileRows) {
      MultiplyTile({keys + (begin + k) * channels, seen - k, channels, channels}, turned,
                   scores + k * kLanes);
    }
    Vector highest = lowest;
    for (int64_t k = 0; k < seen; ++k) {
      Vector score = hn::Load(d, scores + k * kLanes);
      if (bias != nullptr) score += LoadSome(bias + first - begin - k, count);
      if (window > 0) {
        const Vector distance = hn::Iota(d, 0) + hn::Set(d, first - begin - k);
        score = hn::IfThenElse(hn::And(distance >= hn::Zero(d), distance < hn::Set(d, window)),
                               score, lowest);
      }
      hn::Store(score, d, scores + k * kLanes);
      highest = hn::Max(highest, score);
    }
    Vector total = hn::Zero(d);
    for (int64_t k = 0; k < seen; ++k) {
      const Vector weight = ExpOrZero(hn::Load(d, scores + k * kLanes) - highest);
      hn::Store(weight, d, scores + k * kLanes);
      total += weight;
    }
    for (int64_t c = 0; c < channels; c += kTileRows) {
      MultiplyTile({values + begin * channels + c, channels - c, seen, 1, channels}, scores,
                   turned + c * kLanes);
    }
    HWY_ALIGN float factors[kLanes];
    hn::Store(hn::Set(d, 1) / total, d, factors);
    for (int64_t lane = 0; lane < count; ++lane) {
      float* const to = output + (first + lane) * width;
      for (int64_t c = 0; c < channels; ++c) to[c] = turned[c * kLanes + lane] * factors[lane];
    }
  }
}

}  // namespace likeness::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace likeness {

HWY_EXPORT(FinishEachRow);
HWY_EXPORT(NormalizeEachRow);
HWY_EXPORT(AttendByLanes);

void FinishPanel(const float* sums, int64_t rows, int64_t columns, const float* bias,
                 Epilogue epilogue, float* output, int64_t step) {
  HWY_DYNAMIC_DISPATCH(FinishEachRow)(sums, rows, columns, bias, epilogue, output, step);
}

void NormalizeRows(const float* input, int64_t rows, int64_t width, const float* scale,
                   const float* shift, float epsilon, float* output) {
  HWY_DYNAMIC_DISPATCH(NormalizeEachRow)(input, rows, width, scale, shift, epsilon, output);
}

// For the widest vectors, and a tile's overhang.
int64_t AttentionScratchBytes(int64_t tokens, int64_t head_width) {
  return (16 * (tokens + head_width + 16) + 2 * tokens * head_width) * sizeof(float);
}

void Attend(const AttentionHead& head, float* scratch) {
  HWY_DYNAMIC_DISPATCH(AttendByLanes)(head, scratch);
}

}  // namespace likeness
#endif
