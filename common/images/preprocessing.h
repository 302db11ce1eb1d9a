#pragma once

#include <array>
#include <span>
#include <string>

#include "common/images/resize.h"

namespace likeness {

// From an image to a network's input: resize, crop the centre, scale, and standardise.
struct Preprocessing {
  // Either the shorter side is resized to this, and the longer in proportion (rounded down)...
  int64_t shorter_side = 0;
  // ...or the image is stretched to this.
  Size stretched;
  const Filter* filter = &Bicubic();
  // The width is resized first, as in torchvision and up to Pillow 12. Pillow 13, and so timm,
  // starts with the height if that loses over twice as many pixels.
  bool tall_images_height_first = false;
  // The network's input. No larger than any resized image.
  Size crop;
  // An odd margin is halved: transformers rounds it down, and timm to the even number.
  bool round_margin_to_even = false;
  double scale = 1;
  std::array<double, 3> mean = {0, 0, 0};
  std::array<double, 3> deviation = {1, 1, 1};
};

// Fills `out`, which is [crop.height, crop.width, 3]. Thread-safe.
void Preprocess(const Image& image, const Preprocessing& steps, std::span<float> out);

// For a methods section, after "Images were".
std::string Describe(const Preprocessing& steps);

}  // namespace likeness
