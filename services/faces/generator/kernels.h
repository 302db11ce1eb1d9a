// What tuned synthesis does between its matrix products. Channels are last, and padded.
#pragma once

#include <cstdint>

namespace likeness::faces {

// How a layer's sums become one face's activations: by demodulation, noise, bias and a leaky ReLU.
// Each pointer is to a value for each channel.
struct Ending {
  int64_t channels;
  const float* gain;
  const float* bias;
  const float* next_style;  // What the activations are stored times. Null after the last layer.
  const float* colours;     // [3, channel]: what they add to the image, if they do.
};

// Pixels side by side, in the layer's noise, its activations and the image.
struct PixelRun {
  int64_t count;
  const float* noise;
  float* activations;
  float* image;
};

// Ends a run of a layer that adds to the image.
void EndPixels(const float* sums, const Ending& ending, const PixelRun& run);

// A transposed convolution of stride 2 and its blur are, along each axis, a fixed blend of what
// each pixel and its two neighbours give by each of three taps.

// From one row's products [x, tap y, tap x, channel] to [tap y, 2 x, channel].
void SpreadAcross(const float* products, int64_t width, int64_t channels, float* spread);

// Three such rows, of which the outer ones are zeros beyond the image.
struct SpreadRows {
  const float* above;
  const float* own;
  const float* below;
};
// Ends the two rows that `own` becomes. `run` is the upper one.
void SpreadDownAndEnd(const SpreadRows& rows, const Ending& ending, const PixelRun& run);

// Row y of the image [side, side, 3] at twice its size, plus `bias`.
void DoubleImageRow(const float* image, int64_t side, int64_t y, const float* bias, float* row);

// From -1..1 to 0..255, for a multiple of 16 values. False if one is not finite.
bool ToBytes(const float* values, int64_t count, uint8_t* bytes);

}  // namespace likeness::faces
