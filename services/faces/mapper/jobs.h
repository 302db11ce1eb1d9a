// The jobs of MapperService.
#pragma once

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/mapper.pb.h"
#include "likeness/v1/result.pb.h"

namespace likeness::faces {

absl::StatusOr<v1::Result> FitMapper(const v1::FitMapperRequest& request, Context& context);
absl::StatusOr<v1::Result> MapFeatures(const v1::MapFeaturesRequest& request, Context& context);
absl::StatusOr<v1::Result> ScoreLatents(const v1::ScoreLatentsRequest& request, Context& context);

}  // namespace likeness::faces
