#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "likeness/v1/training.pb.h"
#include "services/embedding/training/learner.h"

namespace likeness::embedding {

// Starts the source of such a model.
inline constexpr std::string_view kFineTuned = "fine-tuned ";

// The request's model with other weights, in a folder of the same layout. Its configuration, if it
// has one, names the classes as its library does.
absl::StatusOr<v1::Model> StoreTrainedModel(const v1::FineTuneRequest& request,
                                            const Blueprint& blueprint, const Tensors& tensors,
                                            const std::vector<std::string>& classes,
                                            Context& context);

// Refuses to go on with a head that an earlier fine-tuning has recorded other classes for.
absl::Status CheckSameClasses(const v1::FineTuneRequest& request, const Blueprint& blueprint,
                              const std::vector<std::string>& classes, Context& context);

}  // namespace likeness::embedding
