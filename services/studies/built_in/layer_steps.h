// What the built-in studies of a network's layers share.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/api/commands.h"
#include "common/compute/context.h"
#include "likeness/v1/result.pb.h"
#include "likeness/v1/statistics.pb.h"

namespace likeness::studies {

// Gives `step` the options that it and the request both have, other than inputs.
absl::Status CopyOptions(const Message& request, Message& step);

// Refuses the distances that need a model of noise.
absl::Status CheckDistance(v1::Distance distance);

absl::StatusOr<v1::Result> RunStep(const Message& step, std::string_view name, Context& context);

struct LayerResult {
  std::string layer;
  v1::Result result;
};

// Runs `embed` with the request's stimuli, model and options, and then `step` on each layer
// (`at_once` at a time), which it puts in `features`, a field of the step. `combined` gets embed's
// methods and all the notes.
absl::StatusOr<std::vector<LayerResult>> RunOnLayers(const Message& request,
                                                     const v1::Input& stimuli,
                                                     const v1::Input& model, const Message& step,
                                                     v1::Input& features, int at_once,
                                                     Context& context, v1::Result& combined);

// If the layers have the table "components", adds their rows as one such table.
void AddComponents(std::span<const LayerResult> layers, v1::Result& combined);

}  // namespace likeness::studies
