// What a model's networks are like, for the jobs that check it or list its layers.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "services/embedding/networks/load.h"

namespace likeness::embedding {

using Outlines = std::map<Modality, Network::Outline>;
using BuildNetwork = absl::FunctionRef<absl::StatusOr<std::shared_ptr<const Network>>(Modality)>;

bool IsPixelModel(const v1::Model& model);

// Builds each of the model's networks, one at a time. MTCNN has none.
absl::StatusOr<Outlines> OutlinesOf(const v1::Model& model, BuildNetwork build, Context& context);

// How each of the networks takes its stimuli.
std::string Preparation(const Outlines& outlines);

// Names the model in an error, and ties that to the field `model`.
absl::Status AboutModel(const v1::Input& input, const absl::Status& status);

}  // namespace likeness::embedding
