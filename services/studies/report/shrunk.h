#pragma once

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/data.pb.h"
#include "services/studies/figures/thumbnails.h"

namespace likeness::studies {

// Runs a job of the embedding service. Empty if there are no images, or too many to show.
absl::StatusOr<Thumbnails> Shrunk(const v1::StimulusSet& stimuli, Context& context);

}  // namespace likeness::studies
