#pragma once

#include "common/jobs/analysis.h"

namespace likeness::faces {

// Synthesises faces, inverts photos, and maps embeddings to a generator's latents.
Service MakeService();

}  // namespace likeness::faces
