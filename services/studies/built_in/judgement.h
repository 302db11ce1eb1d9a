// How alike one network finds the generated and the original faces.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "likeness/v1/generation.pb.h"
#include "likeness/v1/result.pb.h"
#include "services/studies/built_in/retrieval.h"

namespace likeness::studies {

struct Judgement {
  std::string network;
  Retrieval retrieval;
  std::vector<std::string> nearest;  // The original that is nearest each generated face.
  v1::Result agreement;              // Of `compare`. Empty with too few faces for it.
};

// Takes the two results of `embed`. The generated faces have the `ids` of the originals or of
// their groups, and the judgement follows that order.
absl::StatusOr<Judgement> Judge(const v1::CheckMapperRequest& request, const v1::Output& generated,
                                const v1::Output& originals, std::span<const std::string> ids,
                                Context& context);

}  // namespace likeness::studies
