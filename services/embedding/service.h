#pragma once

#include <vector>

#include "common/jobs/analysis.h"

namespace likeness::embedding {

// The jobs of EmbeddingService.
std::vector<Analysis> Analyses();

}  // namespace likeness::embedding
