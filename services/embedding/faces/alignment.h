// From a face in an upright image to a square image of it. Thread-safe.
#pragma once

#include "common/errors/status.h"
#include "common/images/image.h"
#include "services/embedding/faces/face.h"

namespace likeness::embedding {

// In pixels of the aligned image. The face takes its side less the margin, which must be smaller.
struct FaceFrame {
  int64_t side;
  int64_t margin;
};

// As facenet-pytorch's extract_face: the box and its margin are cut to whole pixels within the
// image, and stretched (bilinear, antialiased). Fails if that leaves nothing.
absl::StatusOr<Image> CropToBox(const Image& image, const Box& box, FaceFrame frame);

// Turns, scales and shifts the image so that the landmarks come closest, by least squares, to
// ArcFace's template. Bilinear, and antialiased where it shrinks. `background` lies around it.
Image WarpToTemplate(const Image& image, const Landmarks& landmarks, FaceFrame frame,
                     Rgb background);

}  // namespace likeness::embedding
