#pragma once

#include <array>

namespace likeness::embedding {

// In pixels of the upright image, from its top left corner. It may reach beyond the image.
struct Box {
  float width() const { return right - left; }
  float height() const { return bottom - top; }
  float area() const { return width() * height(); }

  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;
};

struct Point {
  float x = 0;
  float y = 0;
};

// The eyes, the nose and the corners of the mouth. Each pair starts on the image's left.
using Landmarks = std::array<Point, 5>;
inline constexpr std::array kLandmarkNames = {"left_eye", "right_eye", "nose", "left_mouth",
                                              "right_mouth"};

struct Face {
  Box box;
  float probability = 0;
  Landmarks landmarks;
};

}  // namespace likeness::embedding
