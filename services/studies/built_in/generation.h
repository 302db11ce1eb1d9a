// The built-in studies of face generation. Each runs its steps as jobs of their own.
#pragma once

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/generation.pb.h"
#include "likeness/v1/result.pb.h"

namespace likeness::studies {

// Inverts or samples faces, embeds them, and fits a mapper to the pairs.
absl::StatusOr<v1::Result> TrainMapper(const v1::TrainMapperRequest& request, Context& context);

// Embeds, maps and synthesises, from wherever the request starts.
absl::StatusOr<v1::Result> GenerateFaces(const v1::GenerateFacesRequest& request, Context& context);

// Generates faces from their features, embeds them again, and compares them with the originals.
absl::StatusOr<v1::Result> CheckMapper(const v1::CheckMapperRequest& request, Context& context);

}  // namespace likeness::studies
