#include "common/images/image.h"

#include <algorithm>
#include <cstring>

namespace likeness {

Image Upright(Image image) {
  const auto [mirror_x, mirror_y, swap_axes] = image.orientation();
  if (!mirror_x && !mirror_y && !swap_axes) return image;
  const auto [width, height] = image.size();
  const uint8_t* const corner =
      image.row(mirror_y ? height - 1 : 0) + (mirror_x ? width - 1 : 0) * 3;
  int64_t across = mirror_x ? -3 : 3;
  int64_t down = (mirror_y ? -3 : 3) * width;
  if (swap_axes) std::swap(across, down);

  Image out(image.orientation().Upright(image.size()));
  // In strips, whose source rows stay in the cache.
  const int64_t strip = swap_axes ? 64 : width;
  for (int64_t left = 0; left < out.size().width; left += strip) {
    const int64_t right = std::min(left + strip, out.size().width);
    for (int64_t y = 0; y < out.size().height; ++y) {
      uint8_t* const to = out.row(y);
      for (int64_t x = left; x < right; ++x) {
        std::memcpy(to + 3 * x, corner + y * down + x * across, 3);
      }
    }
  }
  return out;
}

Image Crop(const Image& image, Window window) {
  Image out(window.size);
  for (int64_t y = 0; y < window.size.height; ++y) {
    std::memcpy(out.row(y), image.row(window.top + y) + 3 * window.left, 3 * window.size.width);
  }
  return out;
}

}  // namespace likeness
