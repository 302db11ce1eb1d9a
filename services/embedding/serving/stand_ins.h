// What takes the place of networks and their features in a rehearsal.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "common/jobs/rehearsal.h"
#include "services/embedding/networks/load.h"
#include "services/embedding/stimuli/stimuli.h"

namespace likeness::embedding {

// A network that serves only for its outline. It reads no weights, and needs none that the real
// run would pull.
absl::StatusOr<std::shared_ptr<const Network>> LoadOutline(const v1::Model& model,
                                                           LoadOptions options,
                                                           Rehearsal& rehearsal, Context& context);

// Each layer's [stimulus, unit]. Fails, naming them all, if images do not decode.
absl::StatusOr<std::vector<v1::Array>> StandInFeatures(const std::vector<Layer>& layers,
                                                       Stimuli& stimuli, std::string_view recipe,
                                                       Rehearsal& rehearsal, Context& context);

}  // namespace likeness::embedding
