// The transforms of Winograd's F(4×4, 3×3) (Lavin & Gray 2016). A 4 × 4 tile of a 3 × 3 convolution
// is Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A, for the kernel g and the 6 × 6 inputs d: 36 products for each pair
// of channels, in place of 144. Summed over channels, they are a matrix product at each of 36
// points. Thread-safe.
#pragma once

#include <cstdint>

namespace likeness::embedding {

inline constexpr int64_t kWinogradPoints = 36;
// Channels must come in multiples of this.
inline constexpr int64_t kWinogradChannelStep = 16;

constexpr int64_t WinogradTiles(int64_t side) { return (side + 3) / 4; }

// [image, y, x, channel].
struct FeatureMap {
  float* values;
  int64_t height;
  int64_t width;
  int64_t channels;
};

// A run of tiles, which are numbered row by row through all images, as [point, tile, channel].
struct TileBlock {
  int64_t first;
  int64_t count;
  float* points;
  int64_t point_stride;
};

// From [3, 3, count] to [point, count].
void WinogradTransformKernels(const float* taps, int64_t count, float* points);
// The input is padded by one pixel of zeros.
void WinogradTransformInput(FeatureMap input, TileBlock block);
// Adds the bias, and what `output` holds if asked to, then applies ReLU.
void WinogradTransformOutput(TileBlock block, const float* bias, bool adds_residual,
                             FeatureMap output);

}  // namespace likeness::embedding
