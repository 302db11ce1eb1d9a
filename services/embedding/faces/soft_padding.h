#pragma once

#include <array>

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "common/images/image.h"

namespace likeness::embedding {

// Pixels on the left, top, right and bottom, each at least one.
using Margins = std::array<int64_t, 4>;

// Surrounds an upright image with its mirror images, as FFHQ does. They are blurred by a Gaussian
// of this deviation, which sets in a third of a margin within the image, and they fade outwards to
// the median colour. Thread-safe.
absl::StatusOr<Image> PadSoftly(const Image& image, const Margins& margins, double deviation,
                                Context& context);

}  // namespace likeness::embedding
