#include "common/images/preprocessing.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace likeness {

void Preprocess(const Image& image, const Preprocessing& steps, std::span<float> out) {
  const auto [width, height] = image.orientation().Upright(image.size());
  Size resized = steps.stretched;
  if (steps.shorter_side > 0) {
    const int64_t shorter = std::min(width, height);
    resized = {steps.shorter_side * width / shorter, steps.shorter_side * height / shorter};
  }
  const auto half = [&](int64_t margin) -> int64_t {
    return steps.round_margin_to_even ? std::lrint(margin / 2.0) : margin / 2;
  };
  const Window centre{half(resized.width - steps.crop.width),
                      half(resized.height - steps.crop.height), steps.crop};
  const bool tall = height - resized.height > std::max<int64_t>(2 * (width - resized.width), 0);
  const Image cropped =
      Resize(image, resized, centre, *steps.filter, tall && steps.tall_images_height_first);

  float values[3][256];
  for (int channel = 0; channel < 3; ++channel) {
    for (int level = 0; level < 256; ++level) {
      values[channel][level] =
          (level * steps.scale - steps.mean[channel]) / steps.deviation[channel];
    }
  }
  const uint8_t* levels = cropped.row(0);
  for (size_t i = 0; i < out.size(); i += 3) {
    for (int channel = 0; channel < 3; ++channel) {
      out[i + channel] = values[channel][levels[i + channel]];
    }
  }
}

std::string Describe(const Preprocessing& steps) {
  const auto pixels = [](Size size) {
    return absl::StrCat(size.width, " × ", size.height, " pixels");
  };
  std::string text = absl::StrCat(
      "resized to ",
      steps.shorter_side > 0 ? absl::StrCat(steps.shorter_side, " pixels on the shorter side")
                             : pixels(steps.stretched),
      " (", steps.filter->name, ", antialiased)");
  if (steps.crop != steps.stretched) {
    absl::StrAppend(&text, ", cropped to the central ", pixels(steps.crop));
  }
  if (steps.scale != 1) absl::StrAppend(&text, ", divided by ", 1 / steps.scale);
  if (steps.mean != Preprocessing().mean || steps.deviation != Preprocessing().deviation) {
    absl::StrAppend(&text, " and standardised (RGB means ", absl::StrJoin(steps.mean, ", "),
                    "; standard deviations ", absl::StrJoin(steps.deviation, ", "), ")");
  }
  return text;
}

}  // namespace likeness
