#include "services/embedding/ops/winograd.h"

#include <algorithm>
#include <array>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "services/embedding/ops/winograd.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace likeness::embedding::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::CappedTag<float, kWinogradChannelStep> d;
using Vector = hn::Vec<decltype(d)>;

HWY_INLINE Vector Times(float factor, Vector x) { return hn::Mul(hn::Set(d, factor), x); }
HWY_INLINE Vector TimesPlus(float factor, Vector x, Vector y) {
  return hn::MulAdd(hn::Set(d, factor), x, y);
}

// Each multiplies a column by its matrix, and writes the result `step` apart.
HWY_INLINE void ApplyG(const Vector* g, Vector* out, int step) {
  const Vector ends = g[0] + g[2];
  const Vector weighted = TimesPlus(4, g[2], g[0]);
  out[0] = Times(1.0f / 4, g[0]);
  out[step] = Times(-1.0f / 6, ends + g[1]);
  out[2 * step] = Times(-1.0f / 6, ends - g[1]);
  out[3 * step] = Times(1.0f / 24, TimesPlus(2, g[1], weighted));
  out[4 * step] = Times(1.0f / 24, TimesPlus(-2, g[1], weighted));
  out[5 * step] = g[2];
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

HWY_INLINE void ApplyATransposed(const Vector* m, Vector* out, int step) {
  out[0] = m[0] + (m[1] + m[2]) + (m[3] + m[4]);
  out[step] = TimesPlus(2, m[3] - m[4], m[1] - m[2]);
  out[2 * step] = TimesPlus(4, m[3] + m[4], m[1] + m[2]);
  out[3 * step] = TimesPlus(8, m[3] - m[4], m[1] - m[2]) + m[5];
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

// The pixels of a tile with its margin. Those beyond the edge are `outside`.
template <int kMargin>
auto PixelsOf(const FeatureMap& map, int64_t tile, float* outside) {
  constexpr int kSide = 4 + 2 * kMargin;
  const int64_t across = WinogradTiles(map.width);
  const int64_t down = WinogradTiles(map.height);
  float* const image = map.values + tile / (across * down) * map.height * map.width * map.channels;
  const int64_t top = tile / across % down * 4 - kMargin;
  const int64_t left = tile % across * 4 - kMargin;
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

void TransformKernels(const float* taps, int64_t count, float* points) {
  for (int64_t k = 0; k < count; k += hn::Lanes(d)) {
    TransformTile<3, 6, ApplyG>([=](int i) HWY_ATTR { return hn::LoadU(d, taps + i * count + k); },
                                [=](int i, Vector value)
                                    HWY_ATTR { hn::StoreU(value, d, points + i * count + k); });
  }
}

void TransformInput(FeatureMap input, TileBlock block) {
  std::vector<float> zeros(input.channels);
  for (int64_t tile = 0; tile < block.count; ++tile) {
    const auto pixels = PixelsOf<1>(input, block.first + tile, zeros.data());
    float* const points = block.points + tile * input.channels;
    for (int64_t c = 0; c < input.channels; c += hn::Lanes(d)) {
      TransformTile<6, 6, ApplyBTransposed>(
          [&](int i) HWY_ATTR { return hn::LoadU(d, pixels[i] + c); },
          [&](int i, Vector value)
              HWY_ATTR { hn::StoreU(value, d, points + i * block.point_stride + c); });
    }
  }
}

void TransformOutput(TileBlock block, const float* bias, bool adds_residual, FeatureMap output) {
  std::vector<float> discarded(output.channels);
  for (int64_t tile = 0; tile < block.count; ++tile) {
    const auto pixels = PixelsOf<0>(output, block.first + tile, discarded.data());
    const float* const points = block.points + tile * output.channels;
    for (int64_t c = 0; c < output.channels; c += hn::Lanes(d)) {
      const Vector offset = hn::LoadU(d, bias + c);
      TransformTile<6, 4, ApplyATransposed>(
          [&](int i) HWY_ATTR { return hn::LoadU(d, points + i * block.point_stride + c); },
          [&](int i, Vector value) HWY_ATTR {
            value += offset;
            if (adds_residual) value += hn::LoadU(d, pixels[i] + c);
            hn::StoreU(hn::ZeroIfNegative(value), d, pixels[i] + c);
          });
    }
  }
}

}  // namespace
}  // namespace likeness::embedding::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace likeness::embedding {

HWY_EXPORT(TransformKernels);
HWY_EXPORT(TransformInput);
HWY_EXPORT(TransformOutput);

void WinogradTransformKernels(const float* taps, int64_t count, float* points) {
  HWY_DYNAMIC_DISPATCH(TransformKernels)(taps, count, points);
}

void WinogradTransformInput(FeatureMap input, TileBlock block) {
  HWY_DYNAMIC_DISPATCH(TransformInput)(input, block);
}

void WinogradTransformOutput(TileBlock block, const float* bias, bool adds_residual,
                             FeatureMap output) {
  HWY_DYNAMIC_DISPATCH(TransformOutput)(block, bias, adds_residual, output);
}

}  // namespace likeness::embedding
#endif
