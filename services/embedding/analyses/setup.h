#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "likeness/v1/embedding.pb.h"
#include "likeness/v1/result.pb.h"
#include "services/embedding/serving/model_cache.h"
#include "services/embedding/stimuli/stimuli.h"

namespace likeness::embedding {

// A request's network and stimuli, ready to run. The request must outlive it.
struct Setup {
  std::shared_ptr<const Network> network;
  std::string model;  // In the words of a methods section.
  std::unique_ptr<Stimuli> stimuli;
  // Once they have run: adds the notes, and a sentence on how they were prepared to the methods.
  std::function<void(v1::Result&)> report;
};

absl::StatusOr<Setup> SetUpImages(const v1::EmbedRequest& request, ModelCache& models,
                                  Context& context);
absl::StatusOr<Setup> SetUpTexts(const v1::EmbedRequest& request, ModelCache& models,
                                 Context& context);

// A setup that has only its network, and the words for it.
absl::StatusOr<Setup> SetUpNetwork(const v1::EmbedRequest& request, Modality modality,
                                   ModelCache& models, Context& context);

// The request's layers, each once, from the input onwards.
absl::StatusOr<std::vector<Layer>> ChooseLayers(const v1::EmbedRequest& request,
                                                const Network::Outline& outline);

// What goes before each text: the request's prefix, or else the one that its model was trained
// with.
std::string PrefixOf(const v1::EmbedRequest& request);

}  // namespace likeness::embedding
