#include "services/embedding/faces/alignment.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

#include "common/images/resize.h"

namespace likeness::embedding {
namespace {

// x + iy, where pixels' centres are whole numbers. A similarity transform is then a z + b.
using Place = std::complex<double>;

// Where InsightFace puts the landmarks for ArcFace (Deng, Guo, Xue & Zafeiriou 2019).
constexpr double kTemplateSide = 112;
constexpr Place kTemplate[] = {{38.2946, 51.6963},
                               {73.5318, 51.5014},
                               {56.0252, 71.7366},
                               {41.5493, 92.3655},
                               {70.7299, 92.2041}};

struct Similarity {
  Place factor;
  Place offset;
};

// From the aligned image back to the original.
Similarity InverseFit(const Landmarks& landmarks, FaceFrame frame) {
  const auto found = [&](int i) { return Place(landmarks[i].x, landmarks[i].y); };
  const auto wanted = [&](int i) {
    return kTemplate[i] * ((frame.side - frame.margin) / kTemplateSide) +
           Place(1, 1) * (frame.margin / 2.0);
  };
  Place found_mean, wanted_mean, covariance;
  double variance = 0;
  for (int i = 0; i < 5; ++i) {
    found_mean += found(i) / 5.0;
    wanted_mean += wanted(i) / 5.0;
  }
  for (int i = 0; i < 5; ++i) {
    covariance += std::conj(found(i) - found_mean) * (wanted(i) - wanted_mean);
    variance += std::norm(found(i) - found_mean);
  }
  const Place factor = covariance == 0.0 ? 0.0 : variance / covariance;
  return {factor, found_mean - factor * wanted_mean};
}

// A triangular filter along one axis. Its weights within the image are all that it keeps.
struct Tent {
  void Pitch(double centre, double radius, int64_t length) {
    weights.clear();
    first = std::max<int64_t>(std::ceil(centre - radius), 0);
    if (first >= length || centre + radius < 0) return;
    double total = 0;
    for (int64_t i = std::ceil(centre - radius); i <= centre + radius; ++i) {
      const double weight = 1 - std::abs(i - centre) / radius;
      total += weight;
      if (i >= 0 && i < length) weights.push_back(weight);
    }
    for (double& weight : weights) weight /= total;
  }

  int64_t first = 0;
  std::vector<double> weights;
};

}  // namespace

absl::StatusOr<Image> CropToBox(const Image& image, const Box& box, FaceFrame frame) {
  const auto widened = [&](double low, double high, double length) {
    const double margin = frame.margin * (high - low) / (frame.side - frame.margin);
    return std::pair<int64_t, int64_t>(std::max(low - margin / 2, 0.0),
                                       std::min(high + margin / 2, length));
  };
  const auto [left, right] = widened(box.left, box.right, image.size().width);
  const auto [top, bottom] = widened(box.top, box.bottom, image.size().height);
  if (right <= left || bottom <= top) {
    return BadInput("The box of its face holds no pixel. Raise the detector's thresholds.");
  }
  const Size square = {frame.side, frame.side};
  return Resize(Crop(image, {left, top, {right - left, bottom - top}}), square, {.size = square},
                Bilinear(), false);
}

Image WarpToTemplate(const Image& image, const Landmarks& landmarks, FaceFrame frame,
                     Rgb background) {
  const auto [factor, offset] = InverseFit(landmarks, frame);
  const double radius = std::max(std::abs(factor), 1.0);
  Image aligned({frame.side, frame.side});
  uint8_t* out = aligned.row(0);
  Tent across, down;
  for (int64_t y = 0; y < frame.side; ++y) {
    for (int64_t x = 0; x < frame.side; ++x) {
      const Place source = factor * Place(x, y) + offset;
      across.Pitch(source.real(), radius, image.size().width);
      down.Pitch(source.imag(), radius, image.size().height);
      double differences[3] = {};
      for (size_t row = 0; row < down.weights.size() && !across.weights.empty(); ++row) {
        const uint8_t* in = image.row(down.first + row) + 3 * across.first;
        for (const double weight : across.weights) {
          for (int channel = 0; channel < 3; ++channel) {
            differences[channel] += weight * down.weights[row] * (*in++ - background[channel]);
          }
        }
      }
      for (int channel = 0; channel < 3; ++channel) {
        *out++ = std::lround(background[channel] + differences[channel]);
      }
    }
  }
  return aligned;
}

}  // namespace likeness::embedding
