// Where the features and the latents of `faces-train` come from.
#pragma once

#include "likeness/v1/generation.pb.h"
#include "likeness/v1/mapper.pb.h"
#include "services/studies/built_in/face_steps.h"

namespace likeness::studies {

// Refuses a request that gives too little for pairs, or options that its sources have no use for.
absl::Status CheckSourcesOfPairs(const v1::TrainMapperRequest& request);

// Fills in the features and the latents of `fit`. With `shuffled`, the latents have their value.
absl::Status MakePairs(const v1::TrainMapperRequest& request, v1::EmbedRequest embed,
                       FaceSteps& steps, v1::FitMapperRequest& fit);

}  // namespace likeness::studies
