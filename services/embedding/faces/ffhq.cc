#include "services/embedding/faces/ffhq.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <optional>

#include "common/images/resize.h"
#include "services/embedding/faces/soft_padding.h"

namespace likeness::embedding {
namespace {

// x + iy, where pixels' centres are whole numbers.
using Place = std::complex<double>;
constexpr Place kQuarterTurn(0, 1);

// The square is sampled this much finer than the result, up to FFHQ's own size.
constexpr int64_t kOversampling = 4;
constexpr int64_t kMostSamples = 4096;

struct Square {
  double side() const { return 2 * std::abs(across); }
  // How far it reaches from its centre, along either of the image's axes.
  double reach() const { return std::abs(across.real()) + std::abs(across.imag()); }
  // The whole pixels that it touches, and `border` more on each side.
  Window Bounds(int64_t border) const {
    const auto low = [&](double at) { return static_cast<int64_t>(std::floor(at - reach())); };
    const auto high = [&](double at) { return static_cast<int64_t>(std::ceil(at + reach())); };
    const int64_t left = low(centre.real()) - border, top = low(centre.imag()) - border;
    return {left, top, {high(centre.real()) + border - left, high(centre.imag()) + border - top}};
  }

  Place centre;
  Place across;  // From the centre to the middle of its right side.
};

Square SquareAround(const Landmarks& landmarks) {
  const auto at = [&](int i) { return Place(landmarks[i].x, landmarks[i].y); };
  const Place eyes = (at(0) + at(1)) / 2.0;
  const Place eye_to_eye = at(1) - at(0);
  const Place eyes_to_mouth = (at(3) + at(4)) / 2.0 - eyes;
  const Place direction = eye_to_eye - kQuarterTurn * eyes_to_mouth;
  const double half_side = std::max(2 * std::abs(eye_to_eye), 1.8 * std::abs(eyes_to_mouth));
  return {eyes + 0.1 * eyes_to_mouth, direction / std::abs(direction) * half_side};
}

int64_t Nearest(double value) { return std::lrint(value); }  // Halves go to the even number.

Image ScaledTo(const Image& image, Size size) {
  const Filter& lanczos = *std::ranges::find(Filters(), "lanczos", &Filter::name);
  return Resize(image, size, {.size = size}, lanczos, false);
}

Window Overlap(Window window, Size image) {
  const int64_t left = std::max<int64_t>(window.left, 0), top = std::max<int64_t>(window.top, 0);
  return {left,
          top,
          {std::min(window.left + window.size.width, image.width) - left,
           std::min(window.top + window.size.height, image.height) - top}};
}

// As Pillow's bilinear transform: values are rounded down, and all beyond the image is black.
Image Sample(const Image& image, const Square& square, int64_t side) {
  const auto [width, height] = image.size();
  const Place right = square.across * (2.0 / side), down = kQuarterTurn * right;
  const Place first = square.centre - (right + down) * ((side - 1) / 2.0);
  Image sampled({side, side});
  uint8_t* out = sampled.row(0);
  for (int64_t row = 0; row < side; ++row) {
    const Place start = first + down * static_cast<double>(row);
    for (int64_t column = 0; column < side; ++column, out += 3) {
      const Place place = start + right * static_cast<double>(column);
      if (place.real() < -0.5 || place.real() >= width - 0.5 || place.imag() < -0.5 ||
          place.imag() >= height - 0.5) {
        std::fill_n(out, 3, 0);
        continue;
      }
      const double x = std::max(place.real(), 0.0), y = std::max(place.imag(), 0.0);
      const auto left = static_cast<int64_t>(x), top = static_cast<int64_t>(y);
      const uint8_t* const above = image.row(top) + 3 * left;
      const uint8_t* const below = top + 1 < height ? above + 3 * width : above;
      const int next = left + 1 < width ? 3 : 0;
      for (int channel = 0; channel < 3; ++channel) {
        const auto between = [&](const uint8_t* pixel) {
          return pixel[channel] + (pixel[next + channel] - pixel[channel]) * (x - left);
        };
        out[channel] = between(above) + (between(below) - between(above)) * (y - top);
      }
    }
  }
  return sampled;
}

}  // namespace

absl::StatusOr<Image> FrameAsFfhq(const Image& image, const Landmarks& landmarks, int64_t side,
                                  Context& context) {
  const auto senseless = [] {
    return BadInput("Its landmarks do not frame a face within it. Are they this image's?");
  };
  Square square = SquareAround(landmarks);
  if (!(square.side() >= 1)) return senseless();  // Also if it is NaN.

  std::optional<Image> shrunk;
  if (const double factor = std::floor(square.side() / side / 2); factor > 1) {
    const Size size = {Nearest(image.size().width / factor), Nearest(image.size().height / factor)};
    if (size.area() == 0) return senseless();
    shrunk = ScaledTo(image, size);
    square = {square.centre / factor, square.across / factor};
  }
  const Image& whole = shrunk ? *shrunk : image;

  const int64_t border = std::max<int64_t>(Nearest(0.1 * square.side()), 3);
  const Window wanted = square.Bounds(border), kept = Overlap(wanted, whole.size());
  if (kept.size.width <= 0 || kept.size.height <= 0) return senseless();
  Image part = Crop(whole, kept);
  shrunk.reset();
  square.centre -= Place(kept.left, kept.top);

  // What the image lacks on the left, top, right and bottom.
  const int64_t left = kept.left - wanted.left, top = kept.top - wanted.top;
  Margins margins = {left, top, wanted.size.width - kept.size.width - left,
                     wanted.size.height - kept.size.height - top};
  if (std::ranges::max(margins) > border - 4) {
    const int64_t least = std::max<int64_t>(Nearest(0.3 * square.side()), 1);
    for (int64_t& margin : margins) margin = std::max(margin, least);
    ASSIGN_OR_RETURN(part, PadSoftly(part, margins, 0.02 * square.side(), context));
    square.centre += Place(margins[0], margins[1]);
  }
  const int64_t samples = std::min(kOversampling * side, kMostSamples);
  return ScaledTo(Sample(part, square, samples), {side, side});
}

}  // namespace likeness::embedding
