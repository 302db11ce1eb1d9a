#pragma once

#include "common/checkpoints/stylegan_layout.h"

namespace likeness::faces {

// Whether two generators have the same weights for synthesis, in whichever precision they were
// stored. Their noise and their mean may differ.
bool AreSameGenerator(const StyleGan& one, const StyleGan& other);

}  // namespace likeness::faces
