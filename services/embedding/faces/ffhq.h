// The alignment of the FFHQ photos (Karras, Laine & Aila 2019), on which the public face generators
// and their encoders were trained. Thread-safe.
#pragma once

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "common/images/image.h"
#include "services/embedding/faces/face.h"

namespace likeness::embedding {

// Cuts out a turned square that the eyes and the corners of the mouth define, and scales it to
// `side`. Where it reaches beyond the upright image, that is mirrored, blurred and faded.
absl::StatusOr<Image> FrameAsFfhq(const Image& image, const Landmarks& landmarks, int64_t side,
                                  Context& context);

}  // namespace likeness::embedding
