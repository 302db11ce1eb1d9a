#include "common/ops/winograd.h"

#include <algorithm>
#include <array>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/ops/winograd.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace likeness::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::CappedTag<float, kWinogradChannelStep> d;
using Vector = hn::Vec<decltype(d)>;

HWY_INLINE Vector Times(float factor, Vector x) { return hn::Mul(hn::Set(d, factor), x); }
HWY_INLINE Vector TimesPlus(float factor, Vector x, Vector y) {
  return hn::MulAdd(hn::Set(d, factor), x, y);
}

// Each multiplies a column by its matrix, and writes the result `step` apart. They evaluate
// polynomials at 0, ±1, ±2 and infinity.
template <int kKernel>
HWY_INLINE void ApplyG(const Vector* g, Vector* out, int step) {
  Vector even1 = g[0] + g[2], odd1 = g[1];
  Vector even2 = TimesPlus(4, g[2], g[0]), odd2 = Times(2, g[1]);
  if constexpr (kKernel == 5) {
    even1 += g[4];
    odd1 += g[3];
    even2 = TimesPlus(16, g[4], even2);
    odd2 = TimesPlus(8, g[3], odd2);
  }
  out[0] = Times(1.0f / 4, g[0]);
  out[step] = Times(-1.0f / 6, even1 + odd1);
  out[2 * step] = Times(-1.0f / 6, even1 - odd1);
  out[3 * step] = Times(1.0f / 24, even2 + odd2);
  out[4 * step] = Times(1.0f / 24, even2 - odd2);
  out[5 * step] = g[kKernel - 1];
}

HWY_INLINE void ApplyBTransposed(const Vector* x, Vector* out, int step) {
  const Vector even = TimesPlus(-4, x[2], x[4]);
  const Vector odd = TimesPlus(-4, x[1], x[3]);
  out[0] = TimesPlus(4, x[0], TimesPlus(-5, x[2], x[4]));
  out[step] = even + odd;
  out[2 * step] = even - odd;
  out[3 * step] = TimesPlus(2, x[3] - x[1], x[4] - x[2]);
  out[4 * step] = TimesPlus(-2, x[3] - x[1], x[4] - x[2]);
  out[5 * step] = TimesPlus(4, x[1], TimesPlus(-5, x[3], x[5]));
}

template <int kSide>
HWY_INLINE void ApplyATransposed(const Vector* m, Vector* out, int step) {
  out[0] = m[0] + (m[1] + m[2]) + (m[3] + m[4]);
  out[step] = TimesPlus(2, m[3] - m[4], m[1] - m[2]);
  if constexpr (kSide == 4) {
    out[2 * step] = TimesPlus(4, m[3] + m[4], m[1] + m[2]);
    out[3 * step] = TimesPlus(8, m[3] - m[4], m[1] - m[2]);
  }
  out[(kSide - 1) * step] += m[5];
}

// M X Mᵀ, where load(i) gives the elements of X and store(i, value) takes the result's, row by row.
template <int kIn, int kOut, auto kApplyM, typename Load, typename Store>
HWY_INLINE void TransformTile(Load load, Store store) {
  Vector half[kOut * kIn];
  Vector line[6];
  HWY_UNROLL(6)
  for (int x = 0; x < kIn; ++x) {
    HWY_UNROLL(6)
    for (int y = 0; y < kIn; ++y) line[y] = load(y * kIn + x);
    kApplyM(line, half + x, kIn);
  }
  HWY_UNROLL(6)
  for (int y = 0; y < kOut; ++y) {
    kApplyM(half + y * kIn, line, 1);
    HWY_UNROLL(6)
    for (int x = 0; x < kOut; ++x) store(y * kOut + x, line[x]);
  }
}

// The pixels of a tile, where tiles lie `step` apart and begin `margin` before their place. Those
// beyond the edge are `outside`.
template <int kSide>
auto PixelsOf(const FeatureMap& map, const Tiling& tiling, int64_t tile, int64_t step,
              int64_t margin, float* outside) {
  float* const image =
      map.values + tile / tiling.per_image() * map.height * map.width * map.channels;
  const int64_t top = tile / tiling.across % tiling.down * step - margin;
  const int64_t left = tile % tiling.across * step - margin;
  std::array<float*, kSide * kSide> pixels;
  float** next = pixels.data();
  for (int64_t y = top; y < top + kSide; ++y) {
    for (int64_t x = left; x < left + kSide; ++x) {
      const bool inside = y >= 0 && y < map.height && x >= 0 && x < map.width;
      *next++ = inside ? image + (y * map.width + x) * map.channels : outside;
    }
  }
  return pixels;
}

template <int kKernel>
void TransformKernelsOfSize(const float* taps, int64_t count, float* points, int64_t stride) {
  for (int64_t k = 0; k < count; k += hn::Lanes(d)) {
    TransformTile<kKernel, 6, ApplyG<kKernel>>(
        [=](int i) HWY_ATTR { return hn::LoadU(d, taps + i * count + k); },
        [=](int i, Vector value) HWY_ATTR { hn::StoreU(value, d, points + i * stride + k); });
  }
}

void TransformKernels(int64_t kernel, const float* taps, int64_t count, float* points,
                      int64_t stride) {
  (kernel == 3 ? TransformKernelsOfSize<3> : TransformKernelsOfSize<5>)(taps, count, points,
                                                                        stride);
}

void TransformInput(FeatureMap input, const TileBlock& block) {
  const Tiling& tiling = block.tiling;
  const int64_t stride = block.point_stride;
  std::vector<float> zeros(input.channels);
  for (int64_t tile = 0; tile < block.count; ++tile) {
    const auto pixels = PixelsOf<6>(input, tiling, block.first + tile, tiling.side,
                                    tiling.kernel / 2, zeros.data());
    float* const points = block.points + tile * input.channels;
    for (int64_t c = 0; c < input.channels; c += hn::Lanes(d)) {
      TransformTile<6, 6, ApplyBTransposed>(
          [&](int i) HWY_ATTR { return hn::LoadU(d, pixels[i] + c); },
          [&](int i, Vector value) HWY_ATTR { hn::StoreU(value, d, points + i * stride + c); });
    }
  }
}

template <int kSide, bool kPools>
void TransformOutputTiles(const TileBlock& block, const float* bias, TileEnd end,
                          FeatureMap output) {
  const bool adds = end == TileEnd::kAdded, linear = end == TileEnd::kLinear;
  constexpr int kKept = kPools ? kSide / 2 : kSide;
  const int64_t stride = block.point_stride;
  std::vector<float> discarded(output.channels);
  for (int64_t tile = 0; tile < block.count; ++tile) {
    const auto pixels =
        PixelsOf<kKept>(output, block.tiling, block.first + tile, kKept, 0, discarded.data());
    const float* const points = block.points + tile * output.channels;
    for (int64_t c = 0; c < output.channels; c += hn::Lanes(d)) {
      Vector values[kSide * kSide];
      TransformTile<6, kSide, ApplyATransposed<kSide>>(
          [&](int i) HWY_ATTR { return hn::LoadU(d, points + i * stride + c); },
          [&](int i, Vector value) HWY_ATTR { values[i] = value; });
      const Vector offset = hn::LoadU(d, bias + c);
      HWY_UNROLL(16)
      for (int i = 0; i < kKept * kKept; ++i) {
        Vector value = values[i];
        if constexpr (kPools) {
          const Vector* square = values + i / kKept * 2 * kSide + i % kKept * 2;
          value = hn::Max(hn::Max(square[0], square[1]), hn::Max(square[kSide], square[kSide + 1]));
        }
        value += offset;
        if (adds) value += hn::LoadU(d, pixels[i] + c);
        hn::StoreU(linear ? value : hn::ZeroIfNegative(value), d, pixels[i] + c);
      }
    }
  }
}

void TransformOutput(const TileBlock& block, const float* bias, TileEnd end, FeatureMap output) {
  constexpr decltype(&TransformOutputTiles<2, false>) kForms[2][2] = {
      {TransformOutputTiles<2, false>, TransformOutputTiles<2, true>},
      {TransformOutputTiles<4, false>, TransformOutputTiles<4, true>}};
  kForms[block.tiling.side == 4][end == TileEnd::kPooled](block, bias, end, output);
}

}  // namespace
}  // namespace likeness::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace likeness {

HWY_EXPORT(TransformKernels);
HWY_EXPORT(TransformInput);
HWY_EXPORT(TransformOutput);

void WinogradTransformKernels(int64_t kernel, const float* taps, int64_t count, float* points,
                              int64_t point_stride) {
  HWY_DYNAMIC_DISPATCH(TransformKernels)(kernel, taps, count, points, point_stride);
}

void WinogradTransformInput(FeatureMap input, const TileBlock& block) {
  HWY_DYNAMIC_DISPATCH(TransformInput)(input, block);
}

void WinogradTransformOutput(const TileBlock& block, const float* bias, TileEnd end,
                             FeatureMap output) {
  HWY_DYNAMIC_DISPATCH(TransformOutput)(block, bias, end, output);
}

}  // namespace likeness
#endif
