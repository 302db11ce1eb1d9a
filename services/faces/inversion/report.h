// What a result says of the latents that were found.
#pragma once

#include <span>
#include <string>

#include "common/checkpoints/e4e_layout.h"
#include "likeness/v1/inversion.pb.h"
#include "likeness/v1/result.pb.h"
#include "services/faces/inversion/refinement.h"

namespace likeness::faces {

struct Projection {
  const v1::ProjectFacesRequest& request;
  const EncoderLayout* encoder;  // Null if there was none.
  RefinementOptions options;
  int64_t compared_side;
  std::span<const std::string> ids;
  std::span<const Fit> fits;
};

// Adds the output "errors", the finding, the methods and the notes.
void Report(const Projection& projection, v1::Result& result);

}  // namespace likeness::faces
