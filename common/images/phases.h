// Phase scrambling. Thread-safe.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/compute/random.h"
#include "common/images/image.h"

namespace likeness {

// Which pixels are scrambled, row by row.
using Mask = std::vector<bool>;

Mask Ellipse(Size size);
// Where an upright image is at least half white.
Mask LightPixels(const Image& image);

struct Scrambled {
  Image image;
  double clipped;  // The share of the scrambled samples that fell outside 0 to 255.
};

// What ScramblePhases holds at once, for each pixel.
inline constexpr int kScramblingBytesPerPixel = 48;

// Turns each frequency by a random angle, the same in all three colours. Within the mask, which may
// not be empty, each colour keeps its mean and variance. The image must be upright.
Scrambled ScramblePhases(const Image& image, const Mask& mask, std::optional<Rgb> outside,
                         RandomStream random);

}  // namespace likeness
