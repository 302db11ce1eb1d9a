// Antialiased resizing in the arithmetic of Pillow, on which the networks were trained and tested:
// weights with 22 fractional bits, and rounding to 8 bits after each of its two
// passes. Deep features notice even one grey level. Thread-safe.
#pragma once

#include <span>
#include <string_view>

#include "common/images/image.h"

namespace likeness {

struct Filter {
  std::string_view name;  // As timm has it.
  int pillow_code;        // As transformers has it.
  double radius;
  double (*weight)(double distance);
};

std::span<const Filter> Filters();
const Filter& Bicubic();
const Filter& Bilinear();

// Puts the image upright, resizes it to `resized`, and returns `window`, which must lie within.
// Only the pixels of the window are computed. Rounding makes the order of the passes matter.
Image Resize(const Image& image, Size resized, Window window, const Filter& filter,
             bool height_first);

}  // namespace likeness
