// What a gradient meets between the convolutions, on its way back through tuned synthesis. Channels
// are last, and padded.
#pragma once

#include <cstdint>

namespace likeness::faces {

// Each pointer is to a value for each channel.
struct LayerEnd {
  int64_t channels;
  const float* gain;
  const float* bias;
  const float* next_style;
  const float* over_next_style;
  // Null unless the layer adds to the image.
  const float* colours;  // [3, channel].
  const float* colour_style;
};

// Pixels side by side. The two gradients are null if no layer follows, or this one adds no colour.
struct BackRun {
  int64_t count;
  const float* noise;
  const float* by_next_input;
  const float* by_image;
  float* activations;  // As they were recorded. They become the gradient by the convolution's sums.
};

// The gradients by these, in this order.
enum BackSum { kByNextStyle, kByColourStyle, kByLogGain, kBackSums };

// Adds the run's share to `sums`, [kBackSums, channel].
void BackThroughEnd(const LayerEnd& end, const BackRun& run, float* sums);

// From the gradient by a blurred map, [side, side, channel], to that by the transposed convolution
// before the blur, which is one pixel larger.
void BackThroughBlur(const float* blurred, int64_t side, int64_t channels, float* sharp);

}  // namespace likeness::faces
