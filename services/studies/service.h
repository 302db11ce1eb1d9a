#pragma once

#include <vector>

#include "common/jobs/analysis.h"
#include "likeness/v1/studies.pb.h"

namespace likeness::studies {

// The jobs of StudiesService.
std::vector<Analysis> Analyses();

absl::StatusOr<v1::CheckStudyResponse> CheckStudy(const v1::CheckStudyRequest& request);

}  // namespace likeness::studies
