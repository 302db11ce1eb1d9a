// The transforms that let a convolution of 3 × 3 and stride 2 take fewer multiplications.
//
// Along an axis, four outputs read nine inputs: the middle tap reads the four odd ones, and the
// outer taps are a filter of two over the five even ones, which Winograd's F(4, 2) does with five
// products. So a tile of 4 × 4 outputs takes products at 81 points in place of 144.
#pragma once

#include <cstdint>

namespace likeness::faces {

// Along an axis. The last four points all have the middle tap as their weight.
inline constexpr int64_t kHalvingTile = 4;
inline constexpr int64_t kHalvingPoints = 9;
inline constexpr int64_t kHalvingWeights = 6;

// All the tiles of a map of this side, as [point, tile, channel]. Channels are a multiple of 16.
struct HalvingTiles {
  int64_t across() const { return side / (2 * kHalvingTile); }

  int64_t side;
  int64_t channels;
  float* points;
  int64_t point_stride;
};

// From [3, 3, count] to [kHalvingWeights, kHalvingWeights, count].
void TransformHalvingTaps(const float* taps, int64_t count, float* weights);
// Maps are [y, x, channel].
void TransformHalvingInput(const float* map, const HalvingTiles& tiles);
void TransformHalvingOutput(const HalvingTiles& products, const float* bias, float* halved);

}  // namespace likeness::faces
