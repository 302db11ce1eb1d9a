// Whether features and latents are of the kinds that a mapper knows.
#pragma once

#include <string>

#include "common/errors/status.h"
#include "likeness/v1/mapper.pb.h"
#include "likeness/v1/result.pb.h"

namespace likeness::faces {

// What a request says of features that do not record their origin.
struct StatedOrigin {
  std::string model;
  std::string layer;
};

// Their own origin, or else the stated one, which has no fingerprint. Fails if the two disagree.
absl::StatusOr<v1::Origin> OriginOfFeatures(const v1::Input& features, const StatedOrigin& stated);

// Their own origin, or else that of the request's generator.
absl::StatusOr<v1::Origin> OriginOfLatents(const v1::FitMapperRequest& request);

// Like DescribeOrigin, for one that may be only stated.
std::string NameOrigin(const v1::Origin& origin);

// Refuses features of another shape, width, network or layer than the mapper's. Notes what could
// not be checked.
absl::Status CheckFeaturesFor(const v1::MapperRecord& mapper, const v1::Input& features,
                              const StatedOrigin& stated, v1::Result& result);

// The same of latents, whose shape has been checked, and their generator.
absl::Status CheckLatentsFor(const v1::MapperRecord& mapper, const v1::Input& latents);

// Refuses pairs that name another network, layer or generator than a checkpoint records.
absl::Status CheckSameOrigins(const v1::MapperRecord& checkpoint, const v1::MapperRecord& pairs);

}  // namespace likeness::faces
