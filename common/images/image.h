#pragma once

#include <array>
#include <cstdint>
#include <memory>

namespace likeness {

using Rgb = std::array<uint8_t, 3>;

struct Size {
  int64_t width = 0;
  int64_t height = 0;

  int64_t area() const { return width * height; }
  bool operator==(const Size&) const = default;
};

// A part of an upright image.
struct Window {
  int64_t left = 0;
  int64_t top = 0;
  Size size;
};

// How stored pixels are put upright: first mirror their axes, then swap them.
struct Orientation {
  bool mirror_x = false;
  bool mirror_y = false;
  bool swap_axes = false;

  Size Upright(Size stored) const { return swap_axes ? Size{stored.height, stored.width} : stored; }
};

// 8-bit RGB, row by row, as the file stores it. Turning a photo costs as much as decoding it, so
// that waits until it has been resized.
class Image {
 public:
  // Vector loads and stores may run this far past the last pixel.
  static constexpr int kSlackBytes = 256;

  explicit Image(Size size, Orientation orientation = {})
      : size_(size),
        orientation_(orientation),
        bytes_(std::make_unique_for_overwrite<uint8_t[]>(size.area() * 3 + kSlackBytes)) {}

  Size size() const { return size_; }
  Orientation orientation() const { return orientation_; }
  void set_orientation(Orientation orientation) { orientation_ = orientation; }
  uint8_t* row(int64_t y) { return bytes_.get() + y * size_.width * 3; }
  const uint8_t* row(int64_t y) const { return bytes_.get() + y * size_.width * 3; }

 private:
  Size size_;
  Orientation orientation_;
  std::unique_ptr<uint8_t[]> bytes_;
};

// With its pixels stored as they are shown.
Image Upright(Image image);

// The window must lie within the image, which must be upright.
Image Crop(const Image& image, Window window);

}  // namespace likeness
