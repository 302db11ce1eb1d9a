#include "common/images/phases.h"

#include <algorithm>
#include <cmath>

#include "common/numerics/fourier.h"

namespace likeness {
namespace {

// The phases of white noise are uniform, and have the symmetry that keeps an image real.
Fourier::Spectrum RandomTurns(const Fourier& fourier, RandomStream& random) {
  Buffer<double> noise(fourier.signal_size());
  for (double& sample : noise) sample = random.Fraction() - 0.5;
  Fourier::Spectrum turns(fourier.spectrum_size());
  fourier.Forward(noise, turns);
  for (auto& turn : turns) turn = turn == 0.0 ? 1 : turn / std::sqrt(std::norm(turn));
  return turns;
}

// Leaves the deviations from the mask's mean within it, and zero outside, so that the surround
// lends the copy no edge.
struct Moments {
  double mean, squares;
};
Moments CentreWithin(const Mask& mask, int64_t inside, Buffer<double>& plane) {
  double sum = 0, squares = 0;
  for (size_t i = 0; i < plane.size(); ++i) sum += mask[i] ? plane[i] : 0;
  const double mean = sum / static_cast<double>(inside);
  for (size_t i = 0; i < plane.size(); ++i) {
    plane[i] = mask[i] ? plane[i] - mean : 0;
    squares += plane[i] * plane[i];
  }
  return {mean, squares};
}

}  // namespace

Mask Ellipse(Size size) {
  const auto from_middle = [](int64_t at, int64_t length) { return (2.0 * at + 1) / length - 1; };
  Mask mask(size.area());
  for (int64_t i = 0; i < size.area(); ++i) {
    const double x = from_middle(i % size.width, size.width);
    const double y = from_middle(i / size.width, size.height);
    mask[i] = x * x + y * y <= 1;
  }
  return mask;
}

Mask LightPixels(const Image& image) {
  Mask mask(image.size().area());
  const uint8_t* rgb = image.row(0);
  for (size_t i = 0; i < mask.size(); ++i, rgb += 3) mask[i] = rgb[0] + rgb[1] + rgb[2] >= 3 * 128;
  return mask;
}

Scrambled ScramblePhases(const Image& image, const Mask& mask, std::optional<Rgb> outside,
                         RandomStream random) {
  const Size size = image.size();
  const Fourier fourier({static_cast<int>(size.height), static_cast<int>(size.width)});
  const Fourier::Spectrum turns = RandomTurns(fourier, random);
  const int64_t inside = std::count(mask.begin(), mask.end(), true);
  Buffer<double> plane(size.area());
  Fourier::Spectrum spectrum(turns.size());
  Image copy(size);
  int64_t clipped = 0;
  for (int colour = 0; colour < 3; ++colour) {
    const uint8_t* in = image.row(0) + colour;
    for (int64_t i = 0; i < size.area(); ++i) plane[i] = in[3 * i];
    const Moments before = CentreWithin(mask, inside, plane);
    fourier.Forward(plane, spectrum);
    for (size_t i = 0; i < turns.size(); ++i) spectrum[i] *= turns[i];
    fourier.Backward(spectrum, plane);
    // Scrambling spreads the mask's contrast over the whole image.
    const Moments after = CentreWithin(mask, inside, plane);
    const double gain = after.squares > 0 ? std::sqrt(before.squares / after.squares) : 0;
    uint8_t* out = copy.row(0) + colour;
    for (int64_t i = 0; i < size.area(); ++i) {
      if (!mask[i]) {
        out[3 * i] = outside ? (*outside)[colour] : in[3 * i];
        continue;
      }
      const int64_t level = std::lrint(before.mean + gain * plane[i]);
      out[3 * i] = static_cast<uint8_t>(std::clamp<int64_t>(level, 0, 255));
      clipped += out[3 * i] != level;
    }
  }
  return {std::move(copy), static_cast<double>(clipped) / static_cast<double>(3 * inside)};
}

}  // namespace likeness
