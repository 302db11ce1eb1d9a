// The transforms of Winograd's F(4×4, 3×3) and F(2×2, 5×5) (Lavin & Gray 2016). A tile of a
// convolution is Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A, for the kernel g and the 6 × 6 inputs d: 36 products for
// each pair of channels, in place of 144 or 100. Summed over channels, they are a matrix product at
// each of 36 points. Thread-safe.
#pragma once

#include <cstdint>

namespace likeness {

inline constexpr int64_t kWinogradPoints = 36;
// Channels must come in multiples of this.
inline constexpr int64_t kWinogradChannelStep = 16;

// How the output of a kernel of size 3 or 5, padded by half that, is cut into tiles.
struct Tiling {
  Tiling(int64_t kernel, int64_t height, int64_t width)
      : kernel(kernel),
        side(7 - kernel),
        down((height + side - 1) / side),
        across((width + side - 1) / side) {}

  int64_t per_image() const { return down * across; }

  int64_t kernel, side, down, across;
};

// [image, y, x, channel].
struct FeatureMap {
  float* values;
  int64_t height;
  int64_t width;
  int64_t channels;
};

// A run of tiles, which are numbered row by row through all images, as [point, tile, channel].
struct TileBlock {
  Tiling tiling;
  int64_t first;
  int64_t count;
  float* points;
  int64_t point_stride;
};

// What is done with a tile besides adding the bias and, but for the last, applying ReLU.
enum class TileEnd {
  kStored,
  kAdded,   // Before ReLU, to what the output holds.
  kPooled,  // To the largest of each 2 × 2, in an output of half the size.
  kLinear,
};

// From [kernel, kernel, count] to [point, count], with points `point_stride` apart.
void WinogradTransformKernels(int64_t kernel, const float* taps, int64_t count, float* points,
                              int64_t point_stride);
void WinogradTransformInput(FeatureMap input, const TileBlock& block);
void WinogradTransformOutput(const TileBlock& block, const float* bias, TileEnd end,
                             FeatureMap output);

}  // namespace likeness
