#include "services/faces/inversion/halving_tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "services/faces/inversion/halving_tiles.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace likeness::faces::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::CappedTag<float, 16> d;
using Vector = hn::Vec<decltype(d)>;
constexpr int64_t kLanes = hn::MaxLanes(d);

// Polynomials are evaluated at 0, 1, -1, 2 and infinity.
// clang-format off
constexpr float kFromTaps[kHalvingWeights][3] = {
    { 1.f / 2, 0,        0},
    {-1.f / 2, 0, -1.f / 2},
    {-1.f / 6, 0,  1.f / 6},
    { 1.f / 6, 0,  1.f / 3},
    {       0, 0,        1},
    {       0, 1,        0}};
constexpr float kFromInputs[kHalvingPoints][kHalvingPoints] = {
    {2, 0, -1, 0, -2, 0,  1, 0, 0},
    {0, 0, -2, 0, -1, 0,  1, 0, 0},
    {0, 0,  2, 0, -3, 0,  1, 0, 0},
    {0, 0, -1, 0,  0, 0,  1, 0, 0},
    {0, 0,  2, 0, -1, 0, -2, 0, 1},
    {0, 1,  0, 0,  0, 0,  0, 0, 0},
    {0, 0,  0, 1,  0, 0,  0, 0, 0},
    {0, 0,  0, 0,  0, 1,  0, 0, 0},
    {0, 0,  0, 0,  0, 0,  0, 1, 0}};
constexpr float kToOutputs[kHalvingTile][kHalvingPoints] = {
    {1, 1,  1, 1, 0, 1, 0, 0, 0},
    {0, 1, -1, 2, 0, 0, 1, 0, 0},
    {0, 1,  1, 4, 0, 0, 0, 1, 0},
    {0, 1, -1, 8, 1, 0, 0, 0, 1}};
// clang-format on

// Once it is unrolled, the zeros cost nothing.
template <int kIn>
HWY_INLINE Vector Dot(const float (&factors)[kIn], const Vector* values) {
  Vector sum = hn::Zero(d);
  HWY_UNROLL(9)
  for (int i = 0; i < kIn; ++i) {
    if (factors[i] != 0) sum = hn::MulAdd(hn::Set(d, factors[i]), values[i], sum);
  }
  return sum;
}

// M X Mᵀ, where load(y, x) gives the elements of X and store(y, x, value) takes the result's.
template <int kOut, int kIn, typename Load, typename Store>
HWY_INLINE void Transform(const float (&matrix)[kOut][kIn], Load load, Store store) {
  Vector half[kOut][kIn];
  for (int x = 0; x < kIn; ++x) {
    Vector column[kIn];
    HWY_UNROLL(9)
    for (int y = 0; y < kIn; ++y) column[y] = load(y, x);
    HWY_UNROLL(9)
    for (int y = 0; y < kOut; ++y) half[y][x] = Dot(matrix[y], column);
  }
  for (int y = 0; y < kOut; ++y) {
    HWY_UNROLL(9)
    for (int x = 0; x < kOut; ++x) store(y, x, Dot(matrix[x], half[y]));
  }
}

float* PointOf(const HalvingTiles& tiles, int64_t tile, int y, int x) {
  return tiles.points + (y * kHalvingPoints + x) * tiles.point_stride + tile * tiles.channels;
}

void Taps(const float* taps, int64_t count, float* weights) {
  for (int64_t i = 0; i < count; i += kLanes) {
    Transform(
        kFromTaps,
        [&](int y, int x) HWY_ATTR { return hn::LoadU(d, taps + (3 * y + x) * count + i); },
        [&](int y, int x, Vector value)
            HWY_ATTR { hn::StoreU(value, d, weights + (y * kHalvingWeights + x) * count + i); });
  }
}

void Input(const float* map, HalvingTiles tiles) {
  for (int64_t tile = 0; tile < tiles.across() * tiles.across(); ++tile) {
    const int64_t top = tile / tiles.across() * 2 * kHalvingTile - 1;
    const int64_t left = tile % tiles.across() * 2 * kHalvingTile - 1;
    for (int64_t c = 0; c < tiles.channels; c += kLanes) {
      Transform(
          kFromInputs,
          [&](int y, int x) HWY_ATTR {
            if (top + y < 0 || left + x < 0) return hn::Zero(d);
            return hn::LoadU(d, map + ((top + y) * tiles.side + left + x) * tiles.channels + c);
          },
          [&](int y, int x, Vector value)
              HWY_ATTR { hn::StoreU(value, d, PointOf(tiles, tile, y, x) + c); });
    }
  }
}

void Output(HalvingTiles tiles, const float* bias, float* halved) {
  for (int64_t tile = 0; tile < tiles.across() * tiles.across(); ++tile) {
    const int64_t top = tile / tiles.across() * kHalvingTile;
    const int64_t left = tile % tiles.across() * kHalvingTile;
    for (int64_t c = 0; c < tiles.channels; c += kLanes) {
      Transform(
          kToOutputs,
          [&](int y, int x) HWY_ATTR { return hn::LoadU(d, PointOf(tiles, tile, y, x) + c); },
          [&](int y, int x, Vector value) HWY_ATTR {
            const int64_t pixel = (top + y) * (tiles.side / 2) + left + x;
            hn::StoreU(value + hn::LoadU(d, bias + c), d, halved + pixel * tiles.channels + c);
          });
    }
  }
}

}  // namespace
}  // namespace likeness::faces::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace likeness::faces {

HWY_EXPORT(Taps);
HWY_EXPORT(Input);
HWY_EXPORT(Output);

void TransformHalvingTaps(const float* taps, int64_t count, float* weights) {
  HWY_DYNAMIC_DISPATCH(Taps)(taps, count, weights);
}

void TransformHalvingInput(const float* map, const HalvingTiles& tiles) {
  HWY_DYNAMIC_DISPATCH(Input)(map, tiles);
}

void TransformHalvingOutput(const HalvingTiles& products, const float* bias, float* halved) {
  HWY_DYNAMIC_DISPATCH(Output)(products, bias, halved);
}

}  // namespace likeness::faces
#endif
