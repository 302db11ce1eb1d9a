// Models that the store fetches by name. Nothing else in Likeness reaches the network.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/data.pb.h"

namespace likeness::store {

// The id that an alias stands for, or `name` itself if it has the form of a Hugging Face id.
// Anything else is NOT_FOUND, with a message that lists the aliases, and suggests the nearest of
// those and the `stored` names.
absl::StatusOr<std::string> PublishedModelId(std::string_view name,
                                             std::vector<std::string> stored = {});

// The model, which has no files, if the hub has nothing for this id that is needed.
std::optional<v1::Model> BuiltInModel(std::string_view id, bool with_weights = true);

// Copies the model's files into the project's chunks. Takes an id from PublishedModelId.
// `afford` is asked before a file of that size is downloaded.
using Afford = absl::FunctionRef<absl::Status(int64_t bytes)>;
absl::StatusOr<v1::Model> PullModel(const std::string& id, Afford afford, Context& context,
                                    bool with_weights = true);

// True if a pull would find the model's weights in the Hugging Face cache. It asks no hub.
bool WeightsAreCached(const std::string& id);

}  // namespace likeness::store
