#pragma once

#include <vector>

#include "common/jobs/analysis.h"

namespace likeness::statistics {

// The jobs of StatisticsService.
std::vector<Analysis> Analyses();

}  // namespace likeness::statistics
