#pragma once

#include <ATen/core/Tensor.h>

#include <span>
#include <string>
#include <vector>

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/mapper.pb.h"

namespace likeness::faces {

// The faces that a mapper is fitted to: first those that it is trained on, and then the held-out
// ones. Their order is random but for an identity's faces, which stand together, and it does not
// depend on the order of the inputs.
struct Pairs {
  int64_t size() const { return features.size(0); }
  int64_t held_out() const { return size() - training; }
  std::span<const int> training_groups() const { return std::span(groups).first(training); }

  at::Tensor features;  // [face, unit]
  at::Tensor latents;   // [face, flow, unit]
  int64_t training = 0;
  std::vector<std::string> ids;         // Empty if there are none.
  std::vector<std::string> identities;  // Likewise.
  std::vector<int> groups;              // Counts up the identities or, without any, the faces.
  std::vector<std::string> notes;
};

absl::StatusOr<Pairs> ReadPairs(const v1::FitMapperRequest& request, Context& context);

// Fills in what a record says of its pairs: their origins, sizes, digest, ids and identities.
absl::Status RecordPairs(const v1::FitMapperRequest& request, const Pairs& pairs,
                         v1::MapperRecord& record, Context& context);

}  // namespace likeness::faces
