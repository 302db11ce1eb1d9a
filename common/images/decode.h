// Image files to 8-bit RGB and back, on the calling thread. A file's first bytes tell its format.
// Colour profiles are not applied, as they were not when the networks were trained. Thread-safe.
#pragma once

#include <string>
#include <string_view>

#include "common/errors/status.h"
#include "common/images/image.h"

namespace likeness {

struct ImageHeader {
  Size upright_size;
  // More than one in an animation or a multi-page file, of which the first is decoded.
  int frames = 1;
  bool has_alpha = false;
};

// Refuses an image with too many pixels, or whose samples have no meaning as colours.
absl::StatusOr<ImageHeader> ReadImageHeader(std::string_view file);

// Fails unless every pixel could be decoded. `background` shows through transparent ones.
absl::StatusOr<Image> DecodeImage(std::string_view file, Rgb background);

// These take an upright image, after another has been decoded.
absl::StatusOr<std::string> EncodeJpeg(const Image& image);
absl::StatusOr<std::string> EncodePng(const Image& image);

// Takes "white", "grey", "black" or "#RRGGBB".
absl::StatusOr<Rgb> ParseColour(std::string_view text);

}  // namespace likeness
