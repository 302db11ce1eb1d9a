#pragma once

#include <vector>

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "common/images/image.h"
#include "services/embedding/faces/face.h"

namespace likeness::embedding {

struct Candidate : Face {
  Box shift;  // How far each side should move, as a share of the box's size.
};

enum class Overlap {
  kOfUnion,    // The intersection over the union.
  kOfSmaller,  // Over the smaller box, where a box includes its last row and column.
};

// Greedy non-maximum suppression: from the most probable down (the earlier of equals first), keeps
// each candidate that overlaps no kept one by more than `most`. They lie in or near `image`.
absl::Status SuppressOverlaps(std::vector<Candidate>& candidates, Overlap overlap, float most,
                              Size image, Context& context);

}  // namespace likeness::embedding
